"""Many models on many benchmarks."""
