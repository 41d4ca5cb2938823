"""The ingest service: reads cameras, and timestamps and stores their frames."""
