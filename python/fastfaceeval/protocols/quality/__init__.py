"""How well a measure of face image quality foretells the errors of verification."""
