"""The events service: converts results to events, analytics and evidence records."""
