"""The services: transport and ownership around the `sammi` library."""
