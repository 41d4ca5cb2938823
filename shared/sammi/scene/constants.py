"""Units, DCT levels and feature masks that the scene kernels share.

Levels are in DC units, the scale of a dequantised DC coefficient: 8 per grey level, with 0 at mid-grey.
"""

TICKS_PER_SECOND = 50  # resolution of the mode model's clock
DC_PER_GREY_LEVEL = 8
BLACK_LEVEL = -128 * DC_PER_GREY_LEVEL
WHITE_LEVEL = 127 * DC_PER_GREY_LEVEL
DARK_LEVEL = BLACK_LEVEL + 20 * DC_PER_GREY_LEVEL  # A darker block may be a black border, so statistics exclude it.
MONOCHROME_CHROMA = 4  # mean chroma magnitude, in DC units, below which the camera is in night mode

# A block's feature vector is six luma coefficients in zigzag order, then the I and Q DC.
LUMA_COUNT = 6
FEATURE_COUNT = LUMA_COUNT + 2
AC_MASK = (0, 1, 1, 1, 1, 1, 0, 0)
CHROMA_MASK = (0, 0, 0, 0, 0, 0, 1, 1)
ZERO_FEATURES = (0,) * FEATURE_COUNT
