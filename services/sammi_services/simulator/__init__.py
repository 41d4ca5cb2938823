"""Simulated MJPEG cameras, for demonstrations, load tests and fault runs."""
