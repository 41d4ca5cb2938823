"""Method `zhu`: transform-domain segmentation with one Gaussian per block feature."""
