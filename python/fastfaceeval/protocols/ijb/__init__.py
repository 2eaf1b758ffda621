"""IJB-B and IJB-C."""
