"""The quality of a clustering of faces."""
