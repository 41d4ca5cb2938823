"""Builds the network's input features for each active block."""

import numpy as np

from sammi.jit.decorators import inline_kernel
from sammi.jit.simd_float import Vector, load_vector, make_vector, store_vector
from sammi.jit.simd_lanes import concatenate_vectors, sum_each_vector
from sammi.scene.constants import AC_MASK, FEATURE_COUNT, TICKS_PER_SECOND, ZERO_FEATURES
from sammi.scene.modes import FrameTiming, Modes, get_clipped_value, get_created_at, get_last_seen_at, get_matched_ticks
from sammi.scene.refined.block_statistics import (
    ACTIVITY_SCALE,
    DISTANCE_WEIGHTS,
    NOISE_SCALE,
    PREFETCH_DISTANCE,
    PROBABILITY_SCALE,
    BlockStatistics,
    get_noise,
    get_quantisation_noise,
    prefetch_block,
)
from sammi.scene.refined.illumination.transform import apply_gain, estimate_gain
from sammi.scene.refined.nearest_mode import find_nearest_mode
from sammi.scene.refined.weights import INPUT_COUNT, INPUT_SCALE
from sammi.scene.refined.workspace import Workspace, get_neighbours

# The inputs are five pairs of groups of eight, and the first pair is the difference from the background. Trained
# weights depend on this layout and on the scales below.
_GAIN_RESIDUAL_OFFSET, _NEIGHBOUR_OFFSET, _VALUE_OFFSET, _SUMMARY_OFFSET = range(
    2 * FEATURE_COUNT, INPUT_COUNT, 2 * FEATURE_COUNT
)
BACKGROUND_DISTANCE_INPUT = _SUMMARY_OFFSET  # index of the input that holds the distance from slot 0

# A scale is the magnitude, in the input's own unit, that `_store_groups` maps to 0.5.
_CHANGE_SCALES = (96, 40, 40, 32, 32, 32, 32, 32)  # a distinct change of each feature
_VALUE_SCALES = (700, 100, 100, 70, 70, 70, 120, 80)  # a typical value of each feature
_SUMMARY_SCALES = (250, 150, 150, 400, 400, 100, 150, 60)  # in the order of `summary`
_HISTORY_SCALES = (
    PROBABILITY_SCALE,  # foreground probability in the previous frame
    ACTIVITY_SCALE / 10,  # activity ratio
    TICKS_PER_SECOND / 2,  # matched time of the nearest mode
    TICKS_PER_SECOND,  # its unmatched time
    TICKS_PER_SECOND,  # matched time of slot 0
    TICKS_PER_SECOND / 2,  # time since slot 0 was matched
    8,  # ticks since the previous frame
    100,  # highest noise level of the neighbours
)
_NEIGHBOUR_NOISE_MASK = (0, 0, 0, 0, 0, 0, 0, 1)
_NOISE_MULTIPLE = 4  # scale of the normalised difference, in multiples of the noise
_RESIDUAL_FRACTION = 0.6  # scale of the residuals, as a fraction of `_CHANGE_SCALES`
_NOISE_FRACTION = 0.4  # scale of the noise, as a fraction of `_CHANGE_SCALES`
_MIN_NOISE = 1.5  # DC units added to the quantisation noise, so that the normalised difference is bounded
_GAIN_TO_DC = 150  # DC units per unit of gain, for the input that holds the gain
_LUMA_DC_MASK = (1, 0, 0, 0, 0, 0, 0, 0)
_COLOUR_WEIGHTS = (0.5, 0, 0, 0, 0, 0, 1.5, 1.5)  # `DISTANCE_WEIGHTS` without the AC terms


@inline_kernel
def build_network_inputs(
    modes: Modes,
    statistics: BlockStatistics,
    blocks: np.ndarray,
    steps: np.ndarray,
    contrast_ratio: float,
    timing: FrameTiming,
    workspace: Workspace,
    row_count: int,
) -> None:
    """Fill rows 1 to `row_count` - 1 of `inputs`, `nearest_slots` and `nearest_distances` in `workspace`.

    The scales of differences and texture are multiplied by `contrast_ratio`.
    """
    inputs, ac_mask = workspace.inputs.reshape(-1), make_vector(AC_MASK)
    noise_floor = get_quantisation_noise(steps) + _MIN_NOISE
    change_scale = make_vector(_CHANGE_SCALES) * contrast_ratio
    residual_scale, noise_scale = change_scale * _RESIDUAL_FRACTION, change_scale * _NOISE_FRACTION
    value_scale = make_vector(_VALUE_SCALES) * max(make_vector(_LUMA_DC_MASK), contrast_ratio)
    summary_scale = make_vector(_SUMMARY_SCALES) * contrast_ratio
    history_scale = make_vector(_HISTORY_SCALES) * max(1 - make_vector(_NEIGHBOUR_NOISE_MASK), contrast_ratio)
    distance_weights, colour_weights = make_vector(DISTANCE_WEIGHTS), make_vector(_COLOUR_WEIGHTS)
    for index in range(1, row_count):
        block = workspace.indices[index - 1]
        prefetch_block(modes, statistics, workspace.indices[min(index + PREFETCH_DISTANCE, row_count - 2)])
        observed, background = load_vector(blocks, (block, 0), FEATURE_COUNT), get_clipped_value(modes, 0, block)
        difference, noise = observed - background, get_noise(statistics, block) + noise_floor
        neighbour_residual, contrast, background_contrast, neighbour_noise = _compare_with_neighbours(
            modes, statistics, blocks, workspace, index, observed, background
        )
        # A shadow or a local light changes only the gain.
        gain = estimate_gain(observed, background)
        gain_residual = abs(observed - apply_gain(background, gain))
        gain_residual += make_vector(_LUMA_DC_MASK) * (gain - 1) * _GAIN_TO_DC
        motion = abs(observed - load_vector(statistics.previous_frame, (block, 0), FEATURE_COUNT))
        slot, distance = find_nearest_mode(modes, block, observed)
        workspace.nearest_slots[index], workspace.nearest_distances[index] = slot, distance

        summary = sum_each_vector(
            (
                abs(difference) * distance_weights,
                abs(observed) * ac_mask,
                abs(background) * ac_mask,
                contrast * colour_weights,
                background_contrast * colour_weights,
                motion * distance_weights,
                make_vector(_LUMA_DC_MASK) * distance,
                make_vector(_LUMA_DC_MASK) * statistics.mean_frame_difference[block] * (1 / NOISE_SCALE),
            )
        )
        history = _get_history(modes, statistics, block, slot, timing, neighbour_noise)
        start = index * INPUT_COUNT
        _store_groups(inputs, start, (difference, abs(difference)), (change_scale, noise * _NOISE_MULTIPLE))
        _store_groups(inputs, start + _GAIN_RESIDUAL_OFFSET, (gain_residual, motion), (residual_scale, change_scale))
        _store_groups(inputs, start + _NEIGHBOUR_OFFSET, (neighbour_residual, noise), (residual_scale, noise_scale))
        _store_groups(inputs, start + _VALUE_OFFSET, (observed, background), (value_scale, value_scale))
        _store_groups(inputs, start + _SUMMARY_OFFSET, (summary, history), (summary_scale, history_scale))


@inline_kernel
def _compare_with_neighbours(
    modes: Modes,
    statistics: BlockStatistics,
    blocks: np.ndarray,
    workspace: Workspace,
    index: int,
    observed: Vector,
    background: Vector,
) -> tuple[Vector, Vector, Vector, int]:
    """Return how far `observed` is outside the range of the four neighbours' backgrounds, its contrast and that of
    `background` with the neighbours, and their highest noise level.

    Camera jitter and foliage move a neighbour's background into the block. A ghost has less contrast with its
    neighbours than the background had, and an object has more.
    """
    low = high = background
    contrast = background_contrast = make_vector(ZERO_FEATURES)
    noise_level = 0
    for neighbour in get_neighbours(workspace, index):
        neighbour_value = get_clipped_value(modes, 0, neighbour)
        low, high = min(low, neighbour_value), max(high, neighbour_value)
        noise_level = max(noise_level, statistics.noise_level[neighbour])
        contrast += abs(observed - load_vector(blocks, (neighbour, 0), FEATURE_COUNT))
        background_contrast += abs(background - neighbour_value)
    return abs(observed - min(max(observed, low), high)), contrast, background_contrast, noise_level


@inline_kernel
def _get_history(
    modes: Modes, statistics: BlockStatistics, block: int, nearest_slot: int, timing: FrameTiming, neighbour_noise: int
) -> Vector:
    """Return the block's past, in the order and the units of `_HISTORY_SCALES`."""
    nearest_ticks = get_matched_ticks(modes, nearest_slot, block)
    return make_vector(
        (
            statistics.foreground_probability[block],
            statistics.activity_ratio[block],
            nearest_ticks * (nearest_slot > 0),
            (timing.now - get_created_at(modes, nearest_slot, block) - nearest_ticks) * (nearest_slot > 0),
            get_matched_ticks(modes, 0, block),
            timing.now - get_last_seen_at(modes, 0, block),
            timing.elapsed_ticks,
            neighbour_noise,
        )
    )


@inline_kernel
def _store_groups(inputs: np.ndarray, start: int, groups: tuple[Vector, ...], scales: tuple[Vector, ...]) -> None:
    """Store `groups` compressed to (-1, 1) × `INPUT_SCALE`, with their `scales` mapped to 0.5.

    This softsign is cheaper than a logarithm.
    """
    values = concatenate_vectors(groups)
    store_vector(inputs, (start,), values * INPUT_SCALE / (abs(values) + concatenate_vectors(scales)))
