"""Finds the colour order and scaling that a model was trained with."""
