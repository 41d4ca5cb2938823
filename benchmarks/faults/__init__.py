"""The seeded fault run: `python -m benchmarks.faults --help`."""
