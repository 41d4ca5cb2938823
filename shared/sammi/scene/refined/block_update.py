"""Updates the modes of one block that has been classified as foreground or as background."""

from typing import NamedTuple

from sammi.jit.decorators import inline_kernel
from sammi.jit.simd_float import Vector, make_vector
from sammi.scene.constants import AC_MASK, TICKS_PER_SECOND
from sammi.scene.modes import (
    FrameTiming,
    Modes,
    create_mode,
    expire_modes,
    get_clipped_value,
    get_created_at,
    get_last_seen_at,
    get_matched_ticks,
    match_mode,
    promote_to_background,
    remove_mode,
    update_median,
)
from sammi.scene.refined.block_statistics import BlockStatistics, LearningRates, compute_distance, update_noise
from sammi.scene.refined.illumination.transform import apply_gain, estimate_gain

_PROMOTION_TICKS = 3 * TICKS_PER_SECOND  # A mode classified as background for this long replaces slot 0.
# A slot 0 that was matched for less time may be an object that moved in the first frames. Raising this hides objects
# that are put down just after the start.
_MAX_GHOST_BACKGROUND_TICKS = TICKS_PER_SECOND // 2
# A foreground mode replaces such a slot 0 once it has been matched for this long, plus this multiple of slot 0's time.
_GHOST_TICKS, _GHOST_TICKS_RATIO = TICKS_PER_SECOND, 2
_EDGE_TOLERANCE = 0.1  # added to the mode tolerance per unit of AC magnitude
_MIN_REVERSION_TICKS = 10 * TICKS_PER_SECOND  # minimum matched time before an earlier background replaces slot 0 again
# Slot 0 must be matched for longer before shadows are tested against it.
_MIN_SHADOW_BACKGROUND_TICKS = TICKS_PER_SECOND // 2
_SHADOW_TOLERANCE_FRACTION = 0.7  # of the mode tolerance, for a match after gain compensation
# A mode must exceed the matched time of a recent slot 0 by this to replace it.
_PROMOTION_MARGIN_TICKS = TICKS_PER_SECOND // 10
_MIN_MILD_GAIN, _MAX_MILD_GAIN = 0.6, 1.6  # gain range accepted as a shadow or highlight


class Observation(NamedTuple):
    """An active block in the current frame."""

    block: int
    features: Vector
    nearest_slot: int  # the output of `find_nearest_mode`
    nearest_distance: float
    change_threshold: float  # distance from slot 0 above which the block has changed
    tolerance: float  # distance within which it matches a mode


@inline_kernel
def match_or_create_mode(modes: Modes, observation: Observation, timing: FrameTiming) -> int:
    """Match the nearest mode other than slot 0, or create one if it is beyond the tolerance. Return its slot."""
    block, features, slot, distance, _, tolerance = observation
    # Small jitter changes a block with a strong edge considerably, so the tolerance increases with texture.
    if distance < tolerance + _EDGE_TOLERANCE * compute_distance(features * make_vector(AC_MASK)) and slot > 0:
        match_mode(modes, slot, block, timing)
        update_median(modes, slot, block, features, timing.median_step)
    else:
        create_mode(modes, block, features, timing, 1)
    return modes.current_slot[block]


@inline_kernel
def update_foreground(modes: Modes, observation: Observation, timing: FrameTiming, absorb_ticks: int) -> bool:
    """Match a foreground block's mode, and absorb it into the background after `absorb_ticks`.

    Return whether it is moving.
    """
    block = observation.block
    previous_created_at = modes.current_created_at[block]
    slot = match_or_create_mode(modes, observation, timing)
    matched_ticks = get_matched_ticks(modes, slot, block)
    is_same_mode = modes.current_created_at[block] == previous_created_at
    if get_created_at(modes, slot, block) > get_created_at(modes, 0, block):
        is_absorbed = timing.now - get_created_at(modes, slot, block) >= absorb_ticks or (
            matched_ticks > _GHOST_TICKS and _is_initial_ghost(get_matched_ticks(modes, 0, block), matched_ticks)
        )
    else:  # An earlier background has reappeared, for example after an absorbed car leaves.
        is_absorbed = is_same_mode and matched_ticks > max(get_matched_ticks(modes, 0, block), _MIN_REVERSION_TICKS)
    if is_absorbed:
        promote_to_background(modes, block)
    return matched_ticks < TICKS_PER_SECOND or not is_same_mode


@inline_kernel
def _is_initial_ghost(background_ticks: int, matched_ticks: int) -> bool:
    """Return whether a mode matched for `matched_ticks` is the true background behind a briefly matched slot 0."""
    return (
        background_ticks < _MAX_GHOST_BACKGROUND_TICKS
        and matched_ticks > _GHOST_TICKS + _GHOST_TICKS_RATIO * background_ticks
    )


@inline_kernel
def update_background(modes: Modes, observation: Observation, timing: FrameTiming) -> None:
    """Match a background block to slot 0, directly or in shadow, or else to another mode that may replace slot 0."""
    block, features, tolerance = observation.block, observation.features, observation.tolerance
    background = get_clipped_value(modes, 0, block)
    gain = estimate_gain(features, background)
    if compute_distance(features - background) < tolerance or (
        _MIN_MILD_GAIN < gain < _MAX_MILD_GAIN
        and get_matched_ticks(modes, 0, block) > _MIN_SHADOW_BACKGROUND_TICKS
        and compute_distance(features - apply_gain(background, gain)) < tolerance * _SHADOW_TOLERANCE_FRACTION
    ):
        match_mode(modes, 0, block, timing)
        return
    slot = match_or_create_mode(modes, observation, timing)
    unmatched_ticks = timing.now - get_last_seen_at(modes, 0, block)
    if min(get_matched_ticks(modes, slot, block), unmatched_ticks) > min(
        get_matched_ticks(modes, 0, block) + _PROMOTION_MARGIN_TICKS, _PROMOTION_TICKS
    ):
        promote_to_background(modes, block)


@inline_kernel
def update_background_statistics(
    modes: Modes, statistics: BlockStatistics, block: int, features: Vector, rates: LearningRates
) -> None:
    """Update the noise estimate and the median of a background block."""
    # A persistent new appearance is not noise. Counting it as noise would reduce sensitivity where a ghost was.
    slot = modes.current_slot[block]
    is_persistent = (
        slot > 0
        and get_matched_ticks(modes, slot, block) > 0
        and get_last_seen_at(modes, 0, block) <= get_created_at(modes, slot, block)
    )
    update_noise(
        statistics, block, features - get_clipped_value(modes, slot if is_persistent else 0, block), rates.noise_rate
    )
    if not is_persistent:
        update_median(modes, 0, block, features, rates.median_step)


@inline_kernel
def clear_confirmation(modes: Modes, statistics: BlockStatistics, block: int, timing: FrameTiming) -> None:
    """Remove a departed object's modes and its confirmation, once another mode of `block` is established."""
    if (
        get_matched_ticks(modes, modes.current_slot[block], block) >= _PROMOTION_TICKS
        and modes.current_created_at[block] != statistics.confirmed_mode_time[block]
    ):
        remove_departed_modes(modes, block, timing)
        if modes.mode_count[block] == 1 + (modes.current_slot[block] > 0):
            statistics.confirmed_mode_time[block] = 0


@inline_kernel
def remove_departed_modes(modes: Modes, block: int, timing: FrameTiming) -> None:
    """Remove unmatched modes newer than slot 0. The background is visible, so their objects have left."""
    for slot in range(modes.mode_count[block] - 1, 0, -1):
        is_newer = get_created_at(modes, slot, block) > get_created_at(modes, 0, block)
        if (
            is_newer
            and slot != modes.current_slot[block]
            and get_last_seen_at(modes, slot, block) + timing.survival_ticks < timing.now
        ):
            remove_mode(modes, slot, block)
    expire_modes(modes, block, timing, 1)
