"""Detection of obstruction, defocus and camera movement."""
