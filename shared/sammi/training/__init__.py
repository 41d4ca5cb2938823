"""Fits method parameters to labelled data."""
