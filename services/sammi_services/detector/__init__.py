"""The detector service: converts each stored frame to a result."""
