"""Servers, builders and fault injection that tests and benchmarks share. It imports neither."""
