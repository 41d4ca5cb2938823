"""The control plane with thousands of cameras and hundreds of workers."""
