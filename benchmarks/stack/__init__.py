"""The whole stack under load: `python -m benchmarks.stack --help`."""
