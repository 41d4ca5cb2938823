"""The `sammi` command."""
