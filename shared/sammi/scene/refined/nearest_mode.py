"""Finds the mode that an observed block resembles most, other than the background."""

import numpy as np

from sammi.jit.decorators import inline_kernel
from sammi.jit.simd_float import Vector, extract_lane, load_vector, make_vector
from sammi.jit.simd_lanes import sum_each_vector
from sammi.scene.constants import TICKS_PER_SECOND
from sammi.scene.modes import MAX_MODES, Modes, get_clipped_value
from sammi.scene.refined.block_statistics import DISTANCE_WEIGHTS

_NO_MODE_DISTANCE = 4000  # distance reported when a block has no mode other than slot 0
_ESTABLISHED_DISCOUNT = 0.3  # fraction by which a current or established mode's distance is reduced
_ESTABLISHED_MODE_TICKS = 2 * TICKS_PER_SECOND  # matched time above which a mode is established
_PAGE_SIZE = MAX_MODES - 1  # `find_nearest_mode` is unrolled for four
# One lane per slot of a page.
_IS_CURRENT = np.eye(MAX_MODES, _PAGE_SIZE, -1, np.float32)  # by `current_slot`
_UNUSED_DISTANCES = np.triu(np.full((MAX_MODES + 1, _PAGE_SIZE), _NO_MODE_DISTANCE, np.float32), -1)  # by `mode_count`


@inline_kernel
def find_nearest_mode(modes: Modes, block: int, features: Vector) -> tuple[int, float]:
    """Return the slot of the nearest mode other than slot 0, and its distance; slot 0 if there is none.

    Current and established modes are favoured, so that a stationary object continues to match one mode.
    """
    nearest, min_distance = 0, np.float32(_NO_MODE_DISTANCE)
    if modes.mode_count[block] == 1:
        return nearest, min_distance  # type: ignore[return-value]
    # The whole page is compared, because a loop over the used slots would end in a mispredicted branch.
    weights = make_vector(DISTANCE_WEIGHTS)
    distances = sum_each_vector(
        (
            abs(features - get_clipped_value(modes, 1, block)) * weights,
            abs(features - get_clipped_value(modes, 2, block)) * weights,
            abs(features - get_clipped_value(modes, 3, block)) * weights,
            abs(features - get_clipped_value(modes, 4, block)) * weights,
        )
    )
    matched_ticks = load_vector(modes.matched_ticks, (modes.page_start[block],), _PAGE_SIZE)
    is_current = load_vector(_IS_CURRENT, (modes.current_slot[block], 0), _PAGE_SIZE)
    is_favoured = min(max(matched_ticks - _ESTABLISHED_MODE_TICKS, is_current), 1)
    distances *= 1 - is_favoured * _ESTABLISHED_DISCOUNT
    distances += load_vector(_UNUSED_DISTANCES, (modes.mode_count[block], 0), _PAGE_SIZE)
    for lane in range(_PAGE_SIZE):
        nearest = lane + 1 if extract_lane(distances, lane) < min_distance else nearest
        min_distance = min(min_distance, extract_lane(distances, lane))
    return nearest, min_distance  # type: ignore[return-value]
