"""Cross-validated pair verification."""
