"""Renders the heat map, which shows the duration of motion in each region of the frame."""

import numpy as np
from PIL import Image

# (fraction of the maximum, RGBA). The stops are quadratic, so that low-traffic regions remain visible.
COLOUR_SCALE = (
    (0.0, (40, 60, 220, 0)),
    (0.04, (40, 110, 240, 110)),
    (0.16, (30, 200, 190, 140)),
    (0.36, (250, 230, 60, 160)),
    (0.64, (255, 140, 30, 180)),
    (1.0, (225, 30, 40, 200)),
)


def render_heatmap(seconds: np.ndarray, size: tuple[int, int]) -> Image.Image:
    """Return a translucent overlay of `size` (width, height) pixels for `seconds`, a grid that spans the frame."""
    fractions = (seconds / (seconds.max() or 1)).astype(np.float32)
    resized = Image.fromarray(fractions).resize(size, Image.Resampling.BICUBIC)
    levels = Image.fromarray((np.sqrt(np.asarray(resized).clip(0, 1)) * 255).round().astype(np.uint8))
    stops = np.sqrt([fraction for fraction, _ in COLOUR_SCALE]) * 255
    channels = zip(*(colour for _, colour in COLOUR_SCALE), strict=True)
    palette = np.stack([np.interp(range(256), stops, channel) for channel in channels], axis=-1)
    levels.putpalette(palette.round().astype(np.uint8).tobytes(), "RGBA")
    return levels
