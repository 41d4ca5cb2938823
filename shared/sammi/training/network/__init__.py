"""Trains the segmentation network of method `refined`."""
