"""Tokens, webhooks and notification channels: the Apprise subprocess, and their declarations in the config file."""
