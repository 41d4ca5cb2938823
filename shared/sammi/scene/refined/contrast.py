"""Measures the scene's contrast, by which thresholds and network inputs are scaled in haze, snow or dim light."""

import numpy as np

from sammi.jit.decorators import inline_kernel
from sammi.jit.simd_float import extract_lane, make_vector, reduce_sum
from sammi.scene.constants import AC_MASK, ZERO_FEATURES
from sammi.scene.modes import Modes, get_clipped_value
from sammi.scene.sampling import get_sample_index

_SAMPLE_COUNT = 128  # background blocks
_TEXTURE_WEIGHT = 2  # of the mean AC magnitude, relative to the standard deviation of the luma DC
_FULL_CONTRAST = 300  # DC units; a scene with less contrast is analysed with proportionally higher sensitivity
_MIN_CONTRAST_RATIO = 0.35  # limits that sensitivity in a featureless scene


@inline_kernel
def estimate_contrast_ratio(modes: Modes) -> float:
    """Return the background's contrast as a fraction of a clear scene's, from `_MIN_CONTRAST_RATIO` to 1."""
    magnitude_sums = make_vector(ZERO_FEATURES)
    luma_sum = luma_square_sum = 0.0
    for sample in range(_SAMPLE_COUNT):
        background = get_clipped_value(modes, 0, get_sample_index(sample, len(modes.mode_count)))
        magnitude_sums += abs(background)
        luma_sum += extract_lane(background, 0)
        luma_square_sum += extract_lane(background, 0) ** 2
    luma_deviation = np.sqrt(max(luma_square_sum / _SAMPLE_COUNT - (luma_sum / _SAMPLE_COUNT) ** 2, 0))
    texture = reduce_sum(magnitude_sums * make_vector(AC_MASK)) / _SAMPLE_COUNT
    return min(max((luma_deviation + _TEXTURE_WEIGHT * texture) / _FULL_CONTRAST, _MIN_CONTRAST_RATIO), 1.0)
