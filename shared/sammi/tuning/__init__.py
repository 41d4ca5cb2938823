"""Explains the rules' decisions, and compares settings on stored results."""
