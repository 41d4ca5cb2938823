"""Reads block features directly from JPEG entropy-coded data, without an inverse DCT."""

# Lazy, so that importing `markers` or `thumbnail` does not import Numba.
lazy from sammi.jpeg.features import Features, read_features
lazy from sammi.jpeg.turbojpeg_adapter import thumbnail

__all__ = ["Features", "read_features", "thumbnail"]
