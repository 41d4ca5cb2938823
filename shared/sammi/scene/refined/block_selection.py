"""Selects the active blocks: those that may contain foreground. The network evaluates no others."""

import numpy as np

from sammi.jit.decorators import inline_kernel
from sammi.jit.nonzero import list_nonzero
from sammi.jit.simd_float import load_vector, store_vector, sum_quads
from sammi.jit.simd_int import compute_pair_distances, load_int_vector, saturating_add
from sammi.scene.constants import FEATURE_COUNT
from sammi.scene.modes import VALUE_SCALE, Modes
from sammi.scene.refined.block_statistics import (
    DISTANCE_WEIGHTS,
    NOISE_MULTIPLIER,
    PROBABILITY_SCALE,
    BlockStatistics,
)
from sammi.scene.refined.weights import GRID_MARGIN
from sammi.scene.refined.workspace import Workspace

# A change level is the distance from slot 0 as an integer multiple of the change threshold. A weak change activates its
# block; a strong change also activates the four neighbours.
_WEAK_CHANGE, _STRONG_CHANGE = 1, 2
_STRONG_PROBABILITY = PROBABILITY_SCALE // 4  # A block with a higher foreground probability counts as strongly changed.
_CHUNK_BLOCKS = 16  # blocks per SIMD operation
_CHUNK_LANES = _CHUNK_BLOCKS * FEATURE_COUNT
# Doubled, to make them integers.
_CHUNK_WEIGHTS = np.array([2 * weight for weight in DISTANCE_WEIGHTS] * _CHUNK_BLOCKS, np.int16)


@inline_kernel
def select_active_blocks(
    modes: Modes, statistics: BlockStatistics, blocks: np.ndarray, noise_floor: float, workspace: Workspace
) -> int:
    """Fill `active`, `active_index` and `is_active` of `workspace`.

    Return the rows used, including the reserved row 0.
    """
    block_count, columns = len(blocks), workspace.foreground.shape[1]
    change_levels, is_active, active_index = workspace.change_levels, workspace.is_active, workspace.active_index
    change_levels[:] = 0
    active_index.reshape(-1)[:] = 0
    _compute_change_levels(modes, statistics, blocks, noise_floor, change_levels[columns : columns + block_count])
    above = change_levels
    left = change_levels[columns - 1 :]
    centre = change_levels[columns:]
    right = change_levels[columns + 1 :]
    below = change_levels[2 * columns :]
    for block in range(block_count):
        is_active[block] = (centre[block] >= _WEAK_CHANGE) | (
            (above[block] | left[block] | right[block] | below[block]) >= _STRONG_CHANGE
        )
    active = workspace.active[: 1 + list_nonzero(is_active, workspace.indices)]
    for index in range(1, len(active)):
        row, column = divmod(workspace.indices[index - 1], np.uint32(columns))
        active[index, 0], active[index, 1], active_index[row + GRID_MARGIN, column + GRID_MARGIN] = row, column, index
    return len(active)


@inline_kernel
def _compute_change_levels(
    modes: Modes, statistics: BlockStatistics, blocks: np.ndarray, noise_floor: float, change_levels: np.ndarray
) -> None:
    if len(blocks) < _CHUNK_BLOCKS:
        change_levels[:] = _STRONG_CHANGE
        return
    weights = load_int_vector(_CHUNK_WEIGHTS, (0,), _CHUNK_LANES)
    for start in range(0, len(blocks), _CHUNK_BLOCKS):
        first = min(start, len(blocks) - _CHUNK_BLOCKS)
        observed = load_int_vector(blocks, (first, 0), _CHUNK_LANES)
        background = load_int_vector(modes.values, (first, 0), _CHUNK_LANES)
        # Doubling twice multiplies by VALUE_SCALE, to match the mode values.
        doubled = saturating_add(observed, observed)
        distances = sum_quads(compute_pair_distances(saturating_add(doubled, doubled), background, weights)) * (
            0.5 / VALUE_SCALE
        )
        change = distances / (
            load_vector(statistics.noise_level, (first,), _CHUNK_BLOCKS) * NOISE_MULTIPLIER + noise_floor
        )
        store_vector(
            change_levels,
            (first,),
            max(
                change - 0.5,
                (load_vector(statistics.foreground_probability, (first,), _CHUNK_BLOCKS) - _STRONG_PROBABILITY)
                * _STRONG_CHANGE,
            ),
        )
