"""Fits the decision model of abandoned and removed objects to labelled clips."""
