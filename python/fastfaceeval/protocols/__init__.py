"""Each protocol joins files and metrics into a Result."""
