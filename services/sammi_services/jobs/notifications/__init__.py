"""Notifications to e-mail, chat and phones."""
