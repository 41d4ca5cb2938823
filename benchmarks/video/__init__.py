"""Measures compressed video against decoding alone. See `python -m benchmarks.video --help`."""
