"""Receives pushed frames, for the ingest service and the API."""
