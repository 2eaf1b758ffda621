"""MegaFace challenge 1."""
