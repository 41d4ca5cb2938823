"""One module for each group of API routes."""
