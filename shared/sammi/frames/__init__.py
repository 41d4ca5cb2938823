"""Block features at the analysis scale, from a JPEG, a NumPy image or a PyAV frame."""
