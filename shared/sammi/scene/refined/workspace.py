"""Per-frame scratch buffers of method `refined`."""

from typing import NamedTuple

import numpy as np

from sammi.jit.aligned import allocate_aligned
from sammi.jit.decorators import inline_kernel
from sammi.jit.row_length import assert_row_length
from sammi.jit.thread_buffers import cache_per_thread
from sammi.scene.constants import FEATURE_COUNT
from sammi.scene.modes import Modes
from sammi.scene.refined.block_statistics import BlockStatistics
from sammi.scene.refined.illumination.transform import ILLUMINATION_SAMPLES
from sammi.scene.refined.network import TILE_ROWS
from sammi.scene.refined.weights import CHANNEL_COUNT, GRID_MARGIN, INPUT_COUNT, OUTPUT_COUNT


class Workspace(NamedTuple):
    gains: np.ndarray  # float32, for illumination compensation
    change_levels: np.ndarray  # int8 [block], with a row of zeros at each end
    is_active: np.ndarray  # int8 [block]
    indices: np.ndarray  # uint32 output of `list_nonzero`; after block selection, each active block's flat index
    active_index: np.ndarray  # grid with GRID_MARGIN: an active block's row in the arrays below, otherwise 0
    foreground: np.ndarray  # boolean grid
    # These have one row per active block, from row 1.
    active: np.ndarray  # the block's grid row and column
    nearest_slots: np.ndarray  # the output of `find_nearest_mode`
    nearest_distances: np.ndarray
    inputs: np.ndarray
    hidden: np.ndarray
    filtered: np.ndarray
    logits: np.ndarray


@cache_per_thread
def get_workspace(rows: int, columns: int) -> Workspace:
    """Return this thread's buffers for a grid of `rows` × `columns` blocks."""
    block_count = rows * columns
    row_capacity = 1 + block_count + TILE_ROWS
    return Workspace(
        np.empty(block_count + ILLUMINATION_SAMPLES, np.float32),
        np.empty(block_count + 2 * columns, np.int8),
        np.empty(block_count, np.int8),
        np.empty(block_count, np.uint32),
        np.empty((rows + 2 * GRID_MARGIN, columns + 2 * GRID_MARGIN), np.int32),
        np.empty((rows, columns), bool),
        np.empty((row_capacity, 2), np.uint16),
        np.empty(row_capacity, np.uint8),
        np.empty(row_capacity, np.float32),
        *(allocate_aligned(row_capacity, width) for width in (INPUT_COUNT, CHANNEL_COUNT, CHANNEL_COUNT, OUTPUT_COUNT)),
    )


@inline_kernel
def assert_row_lengths(modes: Modes, statistics: BlockStatistics, blocks: np.ndarray, workspace: Workspace) -> None:
    """Apply `assert_row_length` to the arrays that a frame's kernels index by block."""
    assert_row_length(blocks, FEATURE_COUNT)
    assert_row_length(modes.values, FEATURE_COUNT)
    assert_row_length(statistics.previous_frame, FEATURE_COUNT)
    assert_row_length(statistics.noise, FEATURE_COUNT)
    assert_row_length(workspace.active, 2)
    assert_row_length(workspace.inputs, INPUT_COUNT)
    assert_row_length(workspace.hidden, CHANNEL_COUNT)
    assert_row_length(workspace.filtered, CHANNEL_COUNT)
    assert_row_length(workspace.logits, OUTPUT_COUNT)


@inline_kernel
def get_neighbours(workspace: Workspace, index: int) -> tuple[int, ...]:
    """Return the flat indices of the four neighbours of active block `index`; at a border, the block's own.

    They are unsigned, so that Numba omits the negative-index check.
    """
    rows, columns = workspace.foreground.shape
    block, row, column = workspace.indices[index - 1], workspace.active[index, 0], workspace.active[index, 1]
    return (  # type: ignore[return-value]
        np.uint32(block - columns * (row > 0)),
        np.uint32(block + columns * (row + 1 < rows)),
        np.uint32(block - (column > 0)),
        np.uint32(block + (column + 1 < columns)),
    )
