"""The wire encoding of a frame's foreground blocks, from which the tracker reads outlines and colours.

It has one record for each block with any foreground, in row-major order. A record is one byte in each of four planes,
and the planes are stored one after another, which compresses well.
"""

TRACKING_RATE = 8  # at most this many frames per second carry their foreground, and update the tracker
_ROUNDING = 1e-3  # of an interval, so that a timestamp's rounding error does not postpone a frame

CELLS_PER_BLOCK = 2  # per side; a cell is the unit of the outline
COVERAGE_BITS = 2  # per cell, in row-major order from the lowest bit
MAX_COVERAGE = 2**COVERAGE_BITS - 1
MAX_SKIP = 255  # A longer run of background is bridged by records with no coverage.
LUMA_STEP, CHROMA_STEP = 8, 5  # grey levels
CHROMA_LEVELS = 16  # the middle one is grey

SKIP_PLANE = 0  # the block's index minus that of the previous record, or minus 0
COVERAGE_PLANE = 1
LUMA_PLANE = 2  # twice the luma level, plus 1 if the block is stationary
CHROMA_PLANE = 3  # the level of I times `CHROMA_LEVELS`, plus the level of Q
PLANE_COUNT = 4


def is_tracking_due(previous_timestamp: float, timestamp: float) -> bool:
    """Return whether the frame at `timestamp` is the first of its tracking interval. Both arguments are seconds."""
    return previous_timestamp * TRACKING_RATE + _ROUNDING < (timestamp * TRACKING_RATE + _ROUNDING) // 1
