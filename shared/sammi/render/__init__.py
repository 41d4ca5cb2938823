"""Rendering of images, video clips and the HTML report."""
