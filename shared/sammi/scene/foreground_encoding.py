"""Encodes a method's foreground as the records of `sammi.foreground`."""

import itertools

import numpy as np

from sammi.foreground import (
    CELLS_PER_BLOCK,
    CHROMA_LEVELS,
    CHROMA_PLANE,
    CHROMA_STEP,
    COVERAGE_BITS,
    COVERAGE_PLANE,
    LUMA_PLANE,
    LUMA_STEP,
    MAX_SKIP,
    PLANE_COUNT,
    SKIP_PLANE,
)
from sammi.jit.decorators import entry_kernel, inline_kernel
from sammi.jit.simd_float import load_vector, reduce_sum
from sammi.jit.thread_buffers import cache_per_thread
from sammi.scene.blob_features import STATIONARY
from sammi.scene.constants import DC_PER_GREY_LEVEL

_FULL_COVERAGE = 255
_CELL_COUNT = CELLS_PER_BLOCK**2
_LOGIT_COUNT = 4 * _CELL_COUNT
_CELL_COVERAGES = (0, 1, 2, 2, 3)  # by the number of the cell's four logits that are positive
# The sum of the positive logits' weights has one digit per cell, and indexes the table of coverage bytes.
_CELL_WEIGHTS = (len(_CELL_COVERAGES) ** np.arange(_CELL_COUNT)).reshape(CELLS_PER_BLOCK, -1)
_LOGIT_WEIGHTS = _CELL_WEIGHTS.repeat(2, axis=0).repeat(2, axis=1).ravel().astype(np.float32)
_COVERAGE_BYTES = np.array(
    [
        sum(coverage << COVERAGE_BITS * cell for cell, coverage in enumerate(reversed(coverages)))
        for coverages in itertools.product(_CELL_COVERAGES, repeat=_CELL_COUNT)
    ],
    np.uint8,
)


@cache_per_thread
def _get_buffers(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    return np.empty((rows, columns), np.uint8), np.empty((PLANE_COUNT, rows * columns), np.uint8)


def encode_block_mask(mask: np.ndarray, block_classes: np.ndarray | None, features: np.ndarray) -> bytes:
    """Return the records of the non-zero blocks of the grid `mask`.

    `block_classes` is a grid with a one-block margin, or None if no block is stationary. `features` is the frame's
    int16 [row, column, feature].
    """
    coverage, records = _get_buffers(*mask.shape)
    if block_classes is None:
        block_classes = np.zeros((mask.shape[0] + 2, mask.shape[1] + 2), np.int8)
    coverage[:] = (mask > 0) * _FULL_COVERAGE
    return records[:, : _write_records(coverage, block_classes, features, records)].tobytes()


def encode_logits(active: np.ndarray, logits: np.ndarray, block_classes: np.ndarray, features: np.ndarray) -> bytes:
    """Return the records of the blocks at the (row, column) pairs `active`, from their 4×4 `logits`."""
    coverage, records = _get_buffers(*features.shape[:2])
    _measure_coverage(active, logits, coverage)
    return records[:, : _write_records(coverage, block_classes, features, records)].tobytes()


@entry_kernel
def _measure_coverage(active: np.ndarray, logits: np.ndarray, coverage: np.ndarray) -> None:
    coverage.reshape(-1)[:] = 0
    weights = load_vector(_LOGIT_WEIGHTS, (0,), _LOGIT_COUNT)
    for index in range(len(active)):
        is_positive = min(max(load_vector(logits, (index, 0), _LOGIT_COUNT), 0), 1)
        coverage[active[index, 0], active[index, 1]] = _COVERAGE_BYTES[np.uint32(reduce_sum(is_positive * weights))]


@entry_kernel
def _write_records(coverage: np.ndarray, block_classes: np.ndarray, features: np.ndarray, records: np.ndarray) -> int:
    """Fill the planes of `records`, and return the number of records up to the last one with any coverage."""
    count = covered_count = skip = 0
    for row in range(coverage.shape[0]):
        for column in range(coverage.shape[1]):
            if coverage[row, column] or skip == MAX_SKIP:
                luma = min(max(features[row, column, 0] // DC_PER_GREY_LEVEL + 128, 0), 255) // LUMA_STEP
                in_phase, quadrature = (
                    _quantize_chroma(features[row, column, -2]),
                    _quantize_chroma(features[row, column, -1]),
                )
                records[SKIP_PLANE, count], records[COVERAGE_PLANE, count] = skip, coverage[row, column]
                records[LUMA_PLANE, count] = 2 * luma + (block_classes[row + 1, column + 1] == STATIONARY)
                records[CHROMA_PLANE, count] = in_phase * CHROMA_LEVELS + quadrature
                count, skip = count + 1, 0
                covered_count = count if coverage[row, column] else covered_count
            skip += 1
    return covered_count


@inline_kernel
def _quantize_chroma(value: int) -> int:
    step = DC_PER_GREY_LEVEL * CHROMA_STEP
    return min(max(value + step // 2 + CHROMA_LEVELS // 2 * step, 0) // step, CHROMA_LEVELS - 1)
