"""The routes under /v1/analytics."""
