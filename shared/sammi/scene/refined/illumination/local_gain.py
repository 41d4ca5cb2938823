"""Compensates a spatially varying gain, such as that of a switched light, or of daylight on a stationary object."""

import numpy as np

from sammi.jit.decorators import inline_kernel
from sammi.jit.nonzero import list_nonzero
from sammi.jit.simd_float import extract_lane, load_vector, make_vector, reduce_sum
from sammi.scene.constants import AC_MASK, FEATURE_COUNT, TICKS_PER_SECOND, ZERO_FEATURES
from sammi.scene.modes import Modes, get_mode_value, set_mode_value
from sammi.scene.refined.block_statistics import BlockStatistics, compute_distance
from sammi.scene.refined.illumination.transform import (
    BRIGHTER_GAIN,
    DARKER_GAIN,
    ILLUMINATION_SAMPLES,
    LUMA_OFFSET,
    NOISE_TOLERANCE_FACTOR,
    apply_gain,
    estimate_gain,
    has_same_texture,
    is_block_stationary,
    is_clipped,
    transform_modes,
)
from sammi.scene.sampling import get_sample_index

_LATTICE_SIDE = 4  # Neighbouring gains are sampled on a square lattice with this many points per side.
_LATTICE_SIZE = _LATTICE_SIDE * _LATTICE_SIDE
_MIN_SAMPLES = 6  # With fewer valid gains, the lattice spacing is doubled.

_HALF_WEIGHT_TEXTURE = 30  # AC norm, in DC units, at which a sample has half weight in the texture correlation
_MIN_TEXTURE_CORRELATION = 0.55  # A sudden change with a lower correlation is attributed to an object.
_MIN_LUMINANCE = 80  # DC units above black; a darker block has no measurable gain
_BACKGROUND_TOLERANCE = 30  # distance within which a block matches its uncompensated background
_COLUMNS_PER_STRIDE = 40  # The initial lattice stride is one block per this many grid columns.
_OWN_GAIN_WEIGHT = 1.5  # weight of the block's own gain in the median, relative to one lattice sample
_MIN_GAIN_CHANGE = 0.03  # A smaller |gain − 1| is not applied.
_MAX_STRIDE_DIVISOR = 4  # The stride stops doubling at about the grid width divided by this.
_MAX_DRIFT_PER_TICK = 0.1 / TICKS_PER_SECOND  # largest gain change that is followed on a confirmed object
_DRIFT_TOLERANCE = 100  # A confirmed object's block that is further from its mode is occluded.


@inline_kernel
def compensate_object_drift(
    modes: Modes,
    statistics: BlockStatistics,
    blocks: np.ndarray,
    elapsed_ticks: int,
    flags: np.ndarray,
    indices: np.ndarray,
) -> None:
    """Apply the gradual gain change on each confirmed object to all modes of its blocks, including the background.

    `flags` and `indices` are scratch buffers with one item per block.
    """
    for block in range(len(blocks)):
        flags[block] = (modes.current_slot[block] > 0) & (
            statistics.confirmed_mode_time[block] == modes.current_created_at[block]
        )
    max_drift = _MAX_DRIFT_PER_TICK * elapsed_ticks
    for block in indices[: list_nonzero(flags, indices)]:
        observed = load_vector(blocks, (block, 0), FEATURE_COUNT)
        previous = get_mode_value(modes, modes.current_slot[block], block)
        tolerance = _DRIFT_TOLERANCE + NOISE_TOLERANCE_FACTOR * statistics.noise_level[block]
        if statistics.confirmed_mode_time[block] and compute_distance(observed - previous) < tolerance:
            gain = min(max(estimate_gain(observed, previous), 1 - max_drift), 1 + max_drift)
            for slot in range(modes.mode_count[block]):
                set_mode_value(modes, slot, block, apply_gain(get_mode_value(modes, slot, block), gain))


@inline_kernel
def is_texture_preserved(statistics: BlockStatistics, blocks: np.ndarray, is_brighter: bool) -> bool:
    """Return whether the samples that suddenly became brighter (or darker) retain texture, unlike occluded ones."""
    ac_mask = make_vector(AC_MASK)
    correlation_sum = weight_sum = 0.0
    for sample in range(ILLUMINATION_SAMPLES):
        block = get_sample_index(sample, len(blocks))
        observed = load_vector(blocks, (block, 0), FEATURE_COUNT)
        previous = load_vector(statistics.previous_frame, (block, 0), FEATURE_COUNT)
        frame_gain = estimate_gain(observed, previous)
        if (
            frame_gain > BRIGHTER_GAIN if is_brighter else frame_gain < DARKER_GAIN
        ) and not statistics.foreground_probability[block]:
            observed_norm = np.sqrt(reduce_sum(observed * observed * ac_mask)) + 1
            previous_norm = np.sqrt(reduce_sum(previous * previous * ac_mask)) + 1
            weight = max(observed_norm, previous_norm) / (max(observed_norm, previous_norm) + _HALF_WEIGHT_TEXTURE)
            correlation_sum = correlation_sum + weight * reduce_sum(observed * previous * ac_mask) / (
                observed_norm * previous_norm
            )
            weight_sum = weight_sum + weight
    return correlation_sum > _MIN_TEXTURE_CORRELATION * weight_sum


@inline_kernel
def compensate_local_gain(
    modes: Modes, statistics: BlockStatistics, blocks: np.ndarray, columns: int, default_gain: float, gains: np.ndarray
) -> None:
    """Apply the median gain of each block's neighbourhood to its modes, or `default_gain` where none is measurable.

    `gains` is a scratch buffer of at least `len(blocks) + _LATTICE_SIZE` items.
    """
    for block in range(len(blocks)):
        gains[block] = _measure_block_gain(modes, statistics, blocks, block)
    zero_tint = make_vector(ZERO_FEATURES)
    for block in range(len(blocks)):
        gain = _compute_median_gain(gains[: len(blocks)], columns, block, default_gain, gains[len(blocks) :])
        if gain != 1:
            observed = load_vector(blocks, (block, 0), FEATURE_COUNT)
            transform_modes(
                modes, statistics, observed, block, gain, LUMA_OFFSET * (gain - 1), zero_tint, zero_tint + 1
            )


@inline_kernel
def _measure_block_gain(modes: Modes, statistics: BlockStatistics, blocks: np.ndarray, block: int) -> float:
    """Return the gain of `block` relative to its current mode, or 0 if it is not measurable."""
    observed = load_vector(blocks, (block, 0), FEATURE_COUNT)
    previous = get_mode_value(modes, modes.current_slot[block], block)
    if (
        extract_lane(observed, 0) + LUMA_OFFSET < _MIN_LUMINANCE
        or is_clipped(observed)
        or is_clipped(previous)
        or not is_block_stationary(modes, statistics, block)
    ):
        return 0.0
    if (
        modes.current_slot[block]
        and compute_distance(observed - get_mode_value(modes, 0, block))
        < _BACKGROUND_TOLERANCE + NOISE_TOLERANCE_FACTOR * statistics.noise_level[block]
    ):
        return 1.0  # The illumination has returned to that of the background mode.
    return (
        estimate_gain(observed, previous)
        if has_same_texture(observed, previous, statistics.noise_level[block])
        else 0.0
    )


@inline_kernel
def _compute_median_gain(
    gains: np.ndarray, columns: int, block: int, default_gain: float, samples: np.ndarray
) -> float:
    """Return the weighted median of the valid `gains` around `block`. A median preserves the edges of a lit region."""
    rows, (row, column) = len(gains) // columns, divmod(block, columns)
    count, stride = 0, max(columns // _COLUMNS_PER_STRIDE, 1)
    while count < _MIN_SAMPLES and stride < columns // _MAX_STRIDE_DIVISOR + 2:
        count = 0
        for dy in range(1 - _LATTICE_SIDE, _LATTICE_SIDE, 2):
            for dx in range(1 - _LATTICE_SIDE, _LATTICE_SIDE, 2):
                y, x = row + dy * stride, column + dx * stride
                samples[count] = gains[min(max(y, 0), rows - 1) * columns + min(max(x, 0), columns - 1)]
                count += samples[count] > 0
        stride *= 2
    samples[count:_LATTICE_SIZE] = 0
    sample_vector, block_gain = load_vector(samples, (0,), _LATTICE_SIZE), gains[block]
    valid_mask = min(sample_vector * 1e6, 1)
    median, min_cost = default_gain, np.inf
    for candidate in samples[:count]:
        cost = reduce_sum(abs(sample_vector - candidate) * valid_mask) + _OWN_GAIN_WEIGHT * abs(
            block_gain - candidate
        ) * (block_gain > 0)
        if cost < min_cost:
            median, min_cost = candidate, cost
    return median if abs(median - 1) > _MIN_GAIN_CHANGE else 1.0
