"""Scores masks and events against labelled data."""
