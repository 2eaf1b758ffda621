"""What every protocol is built from."""
