"""One file for each family of face detectors, listed in `kinds`."""
