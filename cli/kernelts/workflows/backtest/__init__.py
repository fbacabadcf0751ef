"""Out-of-sample comparison of a model with simple benchmarks."""
