"""Finds regions where an absorbed object has gone and the earlier background is visible again.

Both modes are background, so the change may produce no foreground blob.
"""

import numpy as np

from sammi.jit.decorators import entry_kernel
from sammi.result import STATIONARY_AFTER_SECONDS, Blob
from sammi.scene.blobs import UNCOVERED_SECONDS, find_blobs
from sammi.scene.constants import TICKS_PER_SECOND
from sammi.scene.method import get_grid_shape
from sammi.scene.modes import Modes, get_created_at, get_last_seen_at, get_matched_ticks

_MIN_ABSENCE_TICKS = round(STATIONARY_AFTER_SECONDS * TICKS_PER_SECOND)


def find_reverted_regions(modes: Modes, now: int, absorption_cutoff: int, width: int, height: int) -> list[Blob]:
    """Return each region as a blob of age 0, since the age of the earlier background does not date the change.

    `now` and `absorption_cutoff` are ticks: modes created up to `absorption_cutoff` are background.
    """
    reverted = np.zeros(len(modes.mode_count), np.bool_)
    if not _mark_reverted_blocks(modes, now, absorption_cutoff, reverted):
        return []
    blobs = find_blobs(modes, reverted.reshape(get_grid_shape(width, height)), now, width, height).blobs
    return [blob._replace(age=0.0) for blob in blobs]


@entry_kernel
def _mark_reverted_blocks(modes: Modes, now: int, absorption_cutoff: int, reverted: np.ndarray) -> bool:
    """Flag the blocks whose current mode predates an absorbed mode that was visible until recently."""
    has_reverted = False
    for block in range(len(reverted)):
        for slot in range(modes.mode_count[block]):
            is_absorbed_later = (
                modes.current_created_at[block] < get_created_at(modes, slot, block) <= absorption_cutoff
            )
            is_recent = (
                _MIN_ABSENCE_TICKS <= now - get_last_seen_at(modes, slot, block) < UNCOVERED_SECONDS * TICKS_PER_SECOND
            )
            if is_absorbed_later and is_recent and get_matched_ticks(modes, slot, block) >= _MIN_ABSENCE_TICKS:
                reverted[block] = has_reverted = True
    return has_reverted
