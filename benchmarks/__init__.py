"""thnn beside PyTorch and beside the machine's limits. Run `python -m benchmarks --help`."""
