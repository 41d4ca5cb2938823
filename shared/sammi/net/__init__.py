"""Outbound connections: address filtering, TLS, URL encoding and HTTP authentication."""
