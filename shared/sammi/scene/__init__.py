"""Segmentation methods: block features to blobs, block ages and masks."""
