"""Multi-object tracking: blobs in, tracks with stable IDs out. Imports no rule."""
