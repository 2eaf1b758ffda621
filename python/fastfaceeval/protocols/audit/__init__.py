"""Looks for wrong labels, duplicates and overlap in a labelled set."""
