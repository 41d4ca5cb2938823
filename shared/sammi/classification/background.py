"""Reads from a scene model what was visible before a blob appeared."""

import numpy as np

from sammi.jit.decorators import entry_kernel
from sammi.result import BLOCK_SIZE, Box
from sammi.scene.blobs import UNCOVERED_SECONDS
from sammi.scene.constants import FEATURE_COUNT, TICKS_PER_SECOND
from sammi.scene.mode_model import ModeModel
from sammi.scene.modes import VALUE_SCALE, Modes, get_matched_ticks, get_mode_index, get_occluded_slot

_UNCOVERED_TICKS = UNCOVERED_SECONDS * TICKS_PER_SECOND


def get_background_blocks(model: ModeModel, box: Box, is_uncovered: bool) -> np.ndarray:
    """Return the background as `Features.blocks` with six luma coefficients.

    If `is_uncovered`, `box` and a margin of one block have the previous background, which the model has replaced.
    """
    blocks = np.empty((*model.shape, FEATURE_COUNT), np.int16)
    _read_modes(model.modes, *box, is_uncovered, blocks)
    return blocks


@entry_kernel
def _read_modes(modes: Modes, x: int, y: int, width: int, height: int, is_uncovered: bool, blocks: np.ndarray) -> None:
    rows, columns, _ = blocks.shape
    source, target = modes.values.reshape(-1), blocks.reshape(-1)
    for index in range(len(target)):
        target[index] = source[index] // VALUE_SCALE
    if not is_uncovered:
        return
    for row in range(max(y // BLOCK_SIZE - 1, 0), min((y + height) // BLOCK_SIZE + 1, rows)):
        for column in range(max(x // BLOCK_SIZE - 1, 0), min((x + width) // BLOCK_SIZE + 1, columns)):
            block = row * columns + column
            is_recent = get_matched_ticks(modes, modes.current_slot[block], block) < _UNCOVERED_TICKS
            if is_recent and modes.current_created_at[block] > 0:
                index = get_mode_index(modes, get_occluded_slot(modes, block), block)
                for feature in range(FEATURE_COUNT):
                    blocks[row, column, feature] = modes.values[index, feature] // VALUE_SCALE
