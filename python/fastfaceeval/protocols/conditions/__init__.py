"""Error rates under degraded images."""
