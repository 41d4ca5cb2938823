"""Trains the crop classifier on labelled footage and on composited crops."""
