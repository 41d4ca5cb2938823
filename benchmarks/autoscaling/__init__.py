"""Autoscaling of local workers: `python -m benchmarks.autoscaling --help`."""
