"""FDDB: the discrete and the continuous ROC of a detector."""
