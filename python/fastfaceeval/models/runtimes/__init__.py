"""One file for each kind of model, listed in `kinds`."""
