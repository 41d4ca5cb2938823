"""Renders the age map, in which each block's colour shows for how long its appearance has been unchanged."""

import numpy as np
from PIL import Image

BACKGROUND_COLOUR = (46, 125, 80)
# (seconds, RGB). As in the paper, black is new and green is old; the other colours distinguish stationary objects.
COLOUR_SCALE = (
    (0, (8, 8, 16)),
    (2, (88, 44, 160)),
    (10, (214, 58, 104)),
    (30, (255, 150, 40)),
    (300, (250, 236, 96)),
    (3600, BACKGROUND_COLOUR),
)
_MIN_BACKGROUND_AGE_RATIO = 0.95  # to the oldest block's age, so that a newly learned scene also shows as background


def render_age_map(ages: np.ndarray) -> Image.Image:
    """Return an RGB image with one pixel for each block of `ages`, a [row, column] array of seconds."""
    stops = np.log1p([seconds for seconds, _ in COLOUR_SCALE])
    channels = zip(*(colour for _, colour in COLOUR_SCALE), strict=True)
    pixels = np.stack([np.interp(np.log1p(ages), stops, channel) for channel in channels], axis=-1)
    pixels[ages >= _MIN_BACKGROUND_AGE_RATIO * ages.max()] = BACKGROUND_COLOUR
    return Image.fromarray(pixels.round().astype(np.uint8))
