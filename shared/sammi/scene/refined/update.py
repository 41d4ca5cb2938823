"""Updates the modes from the network's output, so that only background blocks update the background."""

import numpy as np

from sammi.jit.decorators import entry_kernel, inline_kernel
from sammi.jit.nonzero import list_nonzero
from sammi.jit.simd_float import Vector, load_vector, reduce_sum, store_vector
from sammi.scene.constants import FEATURE_COUNT, TICKS_PER_SECOND
from sammi.scene.modes import (
    FrameTiming,
    Modes,
    expire_modes,
    get_clipped_value,
    get_created_at,
    match_backgrounds,
    match_mode,
)
from sammi.scene.refined.block_statistics import (
    ACTIVITY_SCALE,
    PREFETCH_DISTANCE,
    PROBABILITY_SCALE,
    BlockStatistics,
    LearningRates,
    compute_distance,
    get_change_threshold,
    get_noise_floor,
    prefetch_page,
    update_activity,
    update_noise,
)
from sammi.scene.refined.block_update import (
    Observation,
    clear_confirmation,
    match_or_create_mode,
    remove_departed_modes,
    update_background,
    update_background_statistics,
    update_foreground,
)
from sammi.scene.refined.weights import ACTIVATION_SCALE, OUTPUT_COUNT
from sammi.scene.refined.workspace import Workspace, assert_row_lengths, get_neighbours

_FOREGROUND_PROBABILITY = PROBABILITY_SCALE * 3 // 8  # A block with a higher foreground probability is part of a blob.
# Distance beyond the change threshold within which a block matches a mode; raising it creates fewer modes.
_MODE_TOLERANCE = 70
_FREEZE_FACTOR = 8  # ticks of background-update freeze added per tick of stationary foreground
# Limits how long a changed background stays unlearned after an object is removed.
_MAX_FREEZE_TICKS = 120 * TICKS_PER_SECOND

_DYNAMIC_ACTIVITY_FRACTION = 0.85  # Above this activity ratio, foreground also updates the noise estimate.
_PROBABILITY_SLOPE = 0.2  # probability per logit unit in the piecewise-linear sigmoid
_CONFIRMED_DISTANCE_RATIO = 2  # A confirmed mode must be this many times closer than the background,
_CONFIRMED_THRESHOLD_RATIO = 1.5  # and the background this many change thresholds away.


@entry_kernel
def update_model(
    modes: Modes,
    statistics: BlockStatistics,
    blocks: np.ndarray,
    steps: np.ndarray,
    contrast_ratio: float,
    timing: FrameTiming,
    rates: LearningRates,
    absorb_ticks: int,
    workspace: Workspace,
    row_count: int,
) -> None:
    """Update every block and fill `workspace.foreground`, from the first `row_count` rows of `workspace.logits`."""
    assert_row_lengths(modes, statistics, blocks, workspace)
    noise_floor = get_noise_floor(steps, contrast_ratio)
    foreground = workspace.foreground.reshape(-1)
    statistics.foreground_probability[:] = 0
    foreground[:] = False
    for index in range(1, row_count):
        block, cells = workspace.indices[index - 1], load_vector(workspace.logits, (index, 0), OUTPUT_COUNT)
        probability = _compute_probability(cells)
        # A confirmed object remains foreground when the network's output for it fluctuates.
        is_confirmed = (
            statistics.confirmed_mode_time[block] > 0
            and probability <= _FOREGROUND_PROBABILITY
            and _matches_confirmed_object(
                modes, statistics, _observe_block(statistics, blocks, workspace, index, noise_floor, contrast_ratio)
            )
        )
        if is_confirmed:
            cells = cells - reduce_sum(cells) / OUTPUT_COUNT + ACTIVATION_SCALE
            store_vector(workspace.logits, (index, 0), cells)
            probability = _compute_probability(cells)
        statistics.foreground_probability[block] = probability
        foreground[block] = is_confirmed | (statistics.foreground_probability[block] > _FOREGROUND_PROBABILITY)

    for index in range(1, row_count):
        prefetch_page(modes, workspace.indices[min(index + PREFETCH_DISTANCE, row_count - 2)])
        observation = _observe_block(statistics, blocks, workspace, index, noise_floor, contrast_ratio)
        block, is_moving = observation.block, False
        above, below, left, right = get_neighbours(workspace, index)
        if foreground[block]:
            age_ticks = timing.now - get_created_at(modes, observation.nearest_slot, block)
            is_moving = _update_foreground_block(modes, statistics, observation, timing, rates, absorb_ticks)
            # A block absorbed for its age leaves its blob at once, since it would otherwise look like a new object.
            foreground[block] = modes.current_slot[block] > 0 or age_ticks < absorb_ticks
        elif foreground[above] | foreground[below] | foreground[left] | foreground[right]:
            _update_boundary_block(modes, observation, timing)
        else:
            _update_background_block(modes, statistics, observation, timing, rates)
        if rates.median_step:
            update_activity(statistics, block, observation.features, is_moving, rates)
            expire_modes(modes, block, timing, 1)
    _update_inactive_blocks(modes, statistics, blocks, timing, rates, workspace)


@inline_kernel
def _observe_block(
    statistics: BlockStatistics,
    blocks: np.ndarray,
    workspace: Workspace,
    index: int,
    noise_floor: float,
    contrast_ratio: float,
) -> Observation:
    block = workspace.indices[index - 1]
    threshold = get_change_threshold(statistics, block, noise_floor)
    return Observation(
        block,
        load_vector(blocks, (block, 0), FEATURE_COUNT),
        workspace.nearest_slots[index],
        workspace.nearest_distances[index],
        threshold,
        threshold + _MODE_TOLERANCE * contrast_ratio,
    )


@inline_kernel
def _compute_background_distance(modes: Modes, observation: Observation) -> float:
    return compute_distance(observation.features - get_clipped_value(modes, 0, observation.block))


@inline_kernel
def _update_foreground_block(
    modes: Modes,
    statistics: BlockStatistics,
    observation: Observation,
    timing: FrameTiming,
    rates: LearningRates,
    absorb_ticks: int,
) -> bool:
    """Return whether the block is moving."""
    block = observation.block
    is_moving = update_foreground(modes, observation, timing, absorb_ticks)
    if not is_moving:
        statistics.update_freeze_ticks[block] = min(
            statistics.update_freeze_ticks[block] + _FREEZE_FACTOR * timing.elapsed_ticks, _MAX_FREEZE_TICKS
        )
    # Motion that continues for minutes, such as an escalator, is dynamic background.
    if rates.median_step and statistics.activity_ratio[block] > _DYNAMIC_ACTIVITY_FRACTION * ACTIVITY_SCALE:
        update_noise(statistics, block, observation.features - get_clipped_value(modes, 0, block), rates.noise_rate)
    return is_moving


@inline_kernel
def _update_boundary_block(modes: Modes, observation: Observation, timing: FrameTiming) -> None:
    """Match a block that is adjacent to foreground. It may be partly covered, so it does not update the background."""
    if _compute_background_distance(modes, observation) < observation.tolerance:
        match_mode(modes, 0, observation.block, timing)
    else:
        match_or_create_mode(modes, observation, timing)


@inline_kernel
def _update_background_block(
    modes: Modes, statistics: BlockStatistics, observation: Observation, timing: FrameTiming, rates: LearningRates
) -> None:
    block = observation.block
    freeze_ticks = statistics.update_freeze_ticks[block]
    if freeze_ticks and _compute_background_distance(modes, observation) > observation.change_threshold:
        match_or_create_mode(modes, observation, timing)
        statistics.update_freeze_ticks[block] = max(freeze_ticks - timing.elapsed_ticks, 0)
    else:
        statistics.update_freeze_ticks[block] = 0
        update_background(modes, observation, timing)
        if rates.median_step:
            update_background_statistics(modes, statistics, block, observation.features, rates)
    # The background may differ after an object is removed. A new object must not inherit the old one's age.
    if rates.median_step and (freeze_ticks or statistics.confirmed_mode_time[block]):
        clear_confirmation(modes, statistics, block, timing)


@inline_kernel
def _update_inactive_blocks(
    modes: Modes,
    statistics: BlockStatistics,
    blocks: np.ndarray,
    timing: FrameTiming,
    rates: LearningRates,
    workspace: Workspace,
) -> None:
    is_active = workspace.is_active
    match_backgrounds(modes, is_active, timing)
    is_uncovered = workspace.change_levels[: len(blocks)]  # reuses a buffer that block selection no longer needs
    for block in range(len(blocks)):
        is_uncovered[block] = (is_active[block] == 0) & (modes.current_slot[block] > 0)
    for block in workspace.indices[: list_nonzero(is_uncovered, workspace.indices)]:
        match_mode(modes, 0, block, timing)
    for block in range(len(blocks) if rates.median_step else 0):
        if not is_active[block]:
            features = load_vector(blocks, (block, 0), FEATURE_COUNT)
            update_background_statistics(modes, statistics, block, features, rates)
            update_activity(statistics, block, features, False, rates)
            statistics.update_freeze_ticks[block] = 0
            if modes.mode_count[block] > 1:
                remove_departed_modes(modes, block, timing)


@inline_kernel
def _compute_probability(logits: Vector) -> float:
    return reduce_sum(min(max(logits * (_PROBABILITY_SLOPE / ACTIVATION_SCALE) + 0.5, 0), 1)) * (
        PROBABILITY_SCALE / OUTPUT_COUNT
    )


@inline_kernel
def _matches_confirmed_object(modes: Modes, statistics: BlockStatistics, observation: Observation) -> bool:
    block, _, slot, distance, threshold, tolerance = observation
    return (
        slot > 0
        and get_created_at(modes, slot, block) == statistics.confirmed_mode_time[block]
        and distance <= tolerance
        and _compute_background_distance(modes, observation)
        > max(_CONFIRMED_DISTANCE_RATIO * distance, _CONFIRMED_THRESHOLD_RATIO * threshold)
    )
