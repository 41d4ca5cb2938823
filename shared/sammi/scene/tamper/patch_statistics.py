"""Compares a frame with a reference patch by patch, on sampled blocks, independently of each patch's illumination."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sammi.jit.decorators import inline_kernel, no_alloc_kernel
from sammi.jit.simd_float import Vector, extract_lane, load_vector, make_vector, reduce_sum
from sammi.scene.constants import (
    AC_MASK,
    BLACK_LEVEL,
    CHROMA_MASK,
    DARK_LEVEL,
    DC_PER_GREY_LEVEL,
    FEATURE_COUNT,
    ZERO_FEATURES,
)

_PATCH_SIDE = 4  # A patch is sampled at this many blocks per side.
_SAMPLES_PER_PATCH = _PATCH_SIDE * _PATCH_SIDE
_MAX_PATCH_GRID = (8, 10)  # rows and columns
_MAX_SHIFT_BLOCKS = 8  # search radius for a camera shift
_MIN_DETAIL_DEVIATION = 20.0  # standard deviation of the luma DC, in DC units, below which a patch has no detail
_RECOLOURED_DISTANCE = 64.0  # change of luma plus chroma, in DC units, above which a flat patch counts as recoloured
SAME_VIEW_CORRELATION = 0.8  # Luma DC correlation from which two frames show the same view.
_SAME_STRUCTURE_CORRELATION = 0.6  # Luma DC correlation above which two patches show the same structure.

_MIN_RELATIVE_GAIN = 0.1  # fraction of the global gain; a patch with less is not tested for blur
_BLURRED_RATIO = 0.48  # A patch is blurred below this fraction of its expected high-frequency amplitude.
_BLANK_RATIO = 0.3  # A patch is blank below this fraction of its expected standard deviation.
_MIN_EDGE_CORRELATION = 0.5  # A patch with a lower AC correlation is displaced.
_GLOBAL_SAMPLE_STRIDE = 3  # The whole-frame correlation uses every n-th sample.
_MAX_SHIFT_DIVISOR = 4  # A shift is also limited to the grid size divided by this.
_HIGH_FREQUENCY_MASK = (0, 0, 0, 1, 1, 1, 0, 0)  # the three second-order luma coefficients


class PatchStatistics(NamedTuple):
    """The result of comparing a frame with a reference. The counts are numbers of patches."""

    detailed_count: int  # have enough detail in the reference to be visible at the current gain
    flat_count: int  # the other patches, excluding a black border
    blank_count: int  # detailed patches that now have no detail
    sharp_count: int  # detailed patches that had high frequencies and still have the same structure
    blurred_count: int  # sharp patches that have lost their high frequencies
    displaced_count: int  # detailed patches whose edges do not correlate with the reference
    dissimilar_count: int  # displaced patches whose structure also differs
    recoloured_count: int  # flat patches that are now flat in another colour
    current_detailed_count: int  # have detail in the current frame
    global_correlation: float  # of the luma DC, from -1 to 1
    blank_grey_level: float  # mean over the blank patches, from 0 to 255
    mean_chroma: float  # of the current frame, in DC units


@lru_cache(maxsize=16)
def get_patch_indices(rows: int, columns: int) -> np.ndarray:
    """Return the flat indices of the sampled blocks of a `rows` × `columns` grid, as a [patch, sample] array."""
    patch_rows, patch_columns = (
        max(1, min(limit, size // _PATCH_SIDE)) for limit, size in zip(_MAX_PATCH_GRID, (rows, columns), strict=True)
    )
    y = ((np.arange(patch_rows * _PATCH_SIDE) + 0.5) * rows / (patch_rows * _PATCH_SIDE)).astype(np.intp)
    x = ((np.arange(patch_columns * _PATCH_SIDE) + 0.5) * columns / (patch_columns * _PATCH_SIDE)).astype(np.intp)
    indices = (y[:, None] * columns + x).reshape(patch_rows, _PATCH_SIDE, patch_columns, _PATCH_SIDE)
    return indices.transpose(0, 2, 1, 3).reshape(-1, _SAMPLES_PER_PATCH).copy()


def compare_patches(samples: np.ndarray, reference: np.ndarray, steps: np.ndarray) -> PatchStatistics:
    """Return the statistics of `samples` against `reference`, both float32 [patch, sample, feature] arrays."""
    return PatchStatistics(*_compute_statistics(samples, reference, steps))


@no_alloc_kernel
def _compute_statistics(samples: np.ndarray, reference: np.ndarray, steps: np.ndarray) -> tuple:
    global_correlation, gain = _correlate_frames(samples, reference)
    is_same_view = global_correlation >= SAME_VIEW_CORRELATION
    gain = gain if is_same_view else 1.0
    min_deviation, min_high_frequency = _MIN_DETAIL_DEVIATION + steps[0], steps[min(4, len(steps) - 1)] / 2
    ac_mask, high_frequency_mask = make_vector(AC_MASK), make_vector(_HIGH_FREQUENCY_MASK)
    chroma_mask = make_vector(CHROMA_MASK)
    detailed_count = flat_count = blank_count = sharp_count = blurred_count = displaced_count = dissimilar_count = (
        recoloured_count
    ) = current_detailed_count = 0
    blank_grey_level = mean_chroma = 0.0
    for patch in range(len(samples)):
        a, b, aa, bb, ab = _compute_patch_moments(samples, reference, patch)
        deviation, reference_deviation, correlation = _compute_correlation(
            extract_lane(a, 0), extract_lane(b, 0), extract_lane(aa, 0), extract_lane(bb, 0), extract_lane(ab, 0)
        )
        mean_chroma += np.sqrt(reduce_sum(aa * chroma_mask))
        current_detailed_count += deviation >= min_deviation
        if min(gain, 1.0) * reference_deviation < min_deviation:
            if extract_lane(b, 0) > DARK_LEVEL:
                flat_count += 1
                change = abs(extract_lane(a - b, 0)) + reduce_sum(abs(a - b) * chroma_mask)
                recoloured_count += not is_same_view and deviation < min_deviation and change > _RECOLOURED_DISTANCE
            continue
        detailed_count += 1
        local_gain = correlation * deviation / reference_deviation
        if correlation > _SAME_STRUCTURE_CORRELATION and local_gain > _MIN_RELATIVE_GAIN * gain:
            # Blur attenuates the highest frequencies first.
            expected = local_gain * np.sqrt(reduce_sum(bb * high_frequency_mask) / 3)
            if expected > min_high_frequency:
                sharp_count += 1
                blurred_count += np.sqrt(reduce_sum(aa * high_frequency_mask) / 3) < _BLURRED_RATIO * expected
        elif deviation < min(_BLANK_RATIO * gain * reference_deviation, min_deviation):
            blank_count += 1
            blank_grey_level += extract_lane(a, 0)
            continue
        if reduce_sum(ab * ac_mask) < _MIN_EDGE_CORRELATION * np.sqrt(
            reduce_sum(aa * ac_mask) * reduce_sum(bb * ac_mask)
        ):
            displaced_count += 1
            dissimilar_count += correlation < _SAME_STRUCTURE_CORRELATION
    blank_grey_level = (blank_grey_level / max(blank_count, 1) - BLACK_LEVEL) / DC_PER_GREY_LEVEL
    mean_chroma = mean_chroma / len(samples)
    return (
        detailed_count,
        flat_count,
        blank_count,
        sharp_count,
        blurred_count,
        displaced_count,
        dissimilar_count,
        recoloured_count,
        current_detailed_count,
        global_correlation,
        blank_grey_level,
        mean_chroma,
    )


@inline_kernel
def _correlate_frames(samples: np.ndarray, reference: np.ndarray) -> tuple[float, float]:
    """Return the luma correlation and the gain from `reference` to `samples`.

    Dark blocks are excluded as a possible border.
    """
    count = a = b = aa = bb = ab = 0.0
    for patch in range(len(samples)):
        for sample in range(0, _SAMPLES_PER_PATCH, _GLOBAL_SAMPLE_STRIDE):
            x, y = np.float64(samples[patch, sample, 0]), np.float64(reference[patch, sample, 0])
            if y > DARK_LEVEL:
                count, a, b, aa, bb, ab = count + 1, a + x, b + y, aa + x * x, bb + y * y, ab + x * y
    if count < _SAMPLES_PER_PATCH:
        return 0.0, 1.0
    deviation, reference_deviation, correlation = _compute_correlation(
        a / count, b / count, aa / count, bb / count, ab / count
    )
    return correlation, correlation * deviation / reference_deviation


@inline_kernel
def _compute_patch_moments(
    samples: np.ndarray, reference: np.ndarray, patch: int
) -> tuple[Vector, Vector, Vector, Vector, Vector]:
    """Return E[a], E[b], E[a²], E[b²] and E[ab] of each feature over `patch`, where a is `samples` and b is
    `reference`.
    """
    a = b = aa = bb = ab = make_vector(ZERO_FEATURES)
    for sample in range(_SAMPLES_PER_PATCH):
        x = load_vector(samples, (patch, sample, 0), FEATURE_COUNT)
        y = load_vector(reference, (patch, sample, 0), FEATURE_COUNT)
        a, b, aa, bb, ab = a + x, b + y, aa + x * x, bb + y * y, ab + x * y
    scale = 1 / _SAMPLES_PER_PATCH
    return a * scale, b * scale, aa * scale, bb * scale, ab * scale


@inline_kernel
def _compute_correlation(a: float, b: float, aa: float, bb: float, ab: float) -> tuple[float, float, float]:
    """Return both standard deviations and the correlation, given E[a], E[b], E[a²], E[b²] and E[ab]."""
    deviation, reference_deviation = np.sqrt(abs(aa - a * a) + 1), np.sqrt(abs(bb - b * b) + 1)
    return deviation, reference_deviation, (ab - a * b) / (deviation * reference_deviation)


@no_alloc_kernel
def compute_alignment_errors(
    blocks: np.ndarray, sample_rows: np.ndarray, sample_columns: np.ndarray, reference: np.ndarray
) -> tuple[float, float]:
    """Return the alignment error of `reference` against `blocks` with no shift, and the minimum over all non-zero
    shifts.

    The error is the sum of 1 − correlation over the detailed patches.
    """
    max_dy, max_dx = (
        min(_MAX_SHIFT_BLOCKS, blocks.shape[0] // _MAX_SHIFT_DIVISOR),
        min(_MAX_SHIFT_BLOCKS, blocks.shape[1] // _MAX_SHIFT_DIVISOR),
    )
    unshifted_error = min_shifted_error = np.inf
    for dy in range(-max_dy, max_dy + 1):
        for dx in range(-max_dx, max_dx + 1):
            error = 0.0
            for patch in range(len(reference)):
                error += _compute_alignment_error(blocks, sample_rows, sample_columns, reference, patch, dy, dx)
            if dy == 0 and dx == 0:
                unshifted_error = error
            else:
                min_shifted_error = min(min_shifted_error, error)
    return unshifted_error, min_shifted_error


@inline_kernel
def _compute_alignment_error(
    blocks: np.ndarray,
    sample_rows: np.ndarray,
    sample_columns: np.ndarray,
    reference: np.ndarray,
    patch: int,
    dy: int,
    dx: int,
) -> float:
    a = b = aa = bb = ab = 0.0
    for sample in range(_SAMPLES_PER_PATCH):
        row = min(max(sample_rows[patch, sample] + dy, 0), blocks.shape[0] - 1)
        column = min(max(sample_columns[patch, sample] + dx, 0), blocks.shape[1] - 1)
        x, y = np.float64(blocks[row, column, 0]), np.float64(reference[patch, sample, 0])
        a, b, aa, bb, ab = a + x, b + y, aa + x * x, bb + y * y, ab + x * y
    _, reference_deviation, correlation = _compute_correlation(
        a / _SAMPLES_PER_PATCH,
        b / _SAMPLES_PER_PATCH,
        aa / _SAMPLES_PER_PATCH,
        bb / _SAMPLES_PER_PATCH,
        ab / _SAMPLES_PER_PATCH,
    )
    return 1 - correlation if reference_deviation >= _MIN_DETAIL_DEVIATION else 0.0
