"""The multi-modal background model: up to `MAX_MODES` appearances per block, each with its timestamps.

A block's modes occupy its first `mode_count` slots, and slot 0 is the background. Times are in ticks of the model's
clock.

Most blocks have one mode. The arrays therefore start with slot 0 of every block, and a block allocates a page for its
other slots only while it needs them. `mode_pool.py` maintains the free pages.
"""

from typing import NamedTuple

import numpy as np

from sammi.jit.decorators import inline_kernel
from sammi.jit.simd_float import Vector, extract_lane, load_vector, make_vector, reduce_sum, store_vector
from sammi.scene.constants import FEATURE_COUNT, TICKS_PER_SECOND, WHITE_LEVEL

MAX_MODES = 5  # per block
VALUE_SCALE = 4  # Values are stored in quarter units, so that a median step can be less than 1.
NO_MATCH = MAX_MODES  # slot value that means no existing mode matches


class Modes(NamedTuple):
    values: np.ndarray  # int16 [mode, feature], multiplied by VALUE_SCALE
    created_at: np.ndarray  # uint32 [mode]
    last_seen_at: np.ndarray  # uint32 [mode]: tick of the last match
    matched_ticks: np.ndarray  # uint32 [mode]: total ticks matched
    mode_count: np.ndarray  # int8 [block]
    current_slot: np.ndarray  # int8 [block]: slot of the last match
    current_created_at: np.ndarray  # uint32 [block]: `created_at` of the mode in `current_slot`
    page_start: np.ndarray  # uint32 [block]: mode index of slot 1, valid if `mode_count` > 1
    free_list: np.ndarray  # uint32: the number of free pages, then their start indices


class FrameTiming(NamedTuple):
    """The time of one frame, and the settings derived from it."""

    now: int  # ticks
    elapsed_ticks: int  # since the previous frame
    median_step: float  # maximum change of a mode's feature in this frame, in DC units
    survival_ticks: int  # Cs in the paper: minimum lifetime of an unmatched mode
    retention_factor: float  # Cv in the paper: additional lifetime per matched tick


@inline_kernel
def get_mode_index(modes: Modes, slot: int, block: int) -> int:
    """Return a mode's index in the per-mode arrays. It is unsigned, so that Numba omits the negative-index check."""
    return np.uint64(modes.page_start[np.uint64(block)] + slot - 1 if slot else block)  # type: ignore[return-value]


@inline_kernel
def get_created_at(modes: Modes, slot: int, block: int) -> int:
    """Return the tick at which the mode was created."""
    return modes.created_at[get_mode_index(modes, slot, block)]


@inline_kernel
def get_last_seen_at(modes: Modes, slot: int, block: int) -> int:
    """Return the tick at which the mode was last matched."""
    return modes.last_seen_at[get_mode_index(modes, slot, block)]


@inline_kernel
def get_matched_ticks(modes: Modes, slot: int, block: int) -> int:
    """Return the total number of ticks for which the mode was matched."""
    return modes.matched_ticks[get_mode_index(modes, slot, block)]


@inline_kernel
def get_mode_value(modes: Modes, slot: int, block: int) -> Vector:
    """Return the mode's features in DC units."""
    return load_vector(modes.values, (get_mode_index(modes, slot, block), 0), FEATURE_COUNT) * (1 / VALUE_SCALE)


@inline_kernel
def clip_to_white(features: Vector) -> Vector:
    """Return `features` as a camera would record them.

    A mode may exceed white, so that it is valid after overexposure.
    """
    return features if extract_lane(features, 0) < WHITE_LEVEL else make_vector((WHITE_LEVEL, 0, 0, 0, 0, 0, 0, 0))


@inline_kernel
def get_clipped_value(modes: Modes, slot: int, block: int) -> Vector:
    """Return the mode's features in DC units, clipped to white."""
    return clip_to_white(get_mode_value(modes, slot, block))


@inline_kernel
def set_mode_value(modes: Modes, slot: int, block: int, features: Vector) -> None:
    """Store `features`, in DC units, as the mode's value."""
    store_vector(modes.values, (get_mode_index(modes, slot, block), 0), features * VALUE_SCALE)


@inline_kernel
def compute_weighted_distance(a: Vector, b: Vector, weights: Vector) -> float:
    """Return the weighted L1 distance between `a` and `b`: κ in the paper."""
    return reduce_sum(abs(a - b) * weights)


@inline_kernel
def update_median(modes: Modes, slot: int, block: int, features: Vector, max_step: float) -> None:
    """Apply the approximated median filter: move each of the mode's values toward `features` by at most `max_step`."""
    previous = get_mode_value(modes, slot, block)
    set_mode_value(modes, slot, block, previous + min(max(features - previous, -max_step), max_step))


@inline_kernel
def _get_matched_increment(matched_ticks: int, is_same_mode: bool, timing: FrameTiming) -> int:
    """Return the ticks to add to a matched mode.

    A gap counts in full only for an established mode on both sides of it.
    """
    return (
        timing.elapsed_ticks
        if is_same_mode & (matched_ticks >= TICKS_PER_SECOND)
        else min(timing.elapsed_ticks, TICKS_PER_SECOND)
    )


@inline_kernel
def match_mode(modes: Modes, slot: int, block: int, timing: FrameTiming) -> None:
    """Record that `block` matches the mode in `slot` in this frame."""
    index, is_same_mode = get_mode_index(modes, slot, block), modes.current_slot[block] == slot
    modes.matched_ticks[index] += _get_matched_increment(modes.matched_ticks[index], is_same_mode, timing)
    modes.last_seen_at[index] = timing.now
    if not is_same_mode:
        modes.current_slot[block] = slot
        modes.current_created_at[block] = modes.created_at[index]


@inline_kernel
def match_backgrounds(modes: Modes, skipped: np.ndarray, timing: FrameTiming) -> None:
    """Apply `match_mode` to slot 0 of each block whose current slot is 0, unless `skipped`.

    LLVM vectorises this loop.
    """
    for block in range(len(skipped)):
        selection_mask = np.uint32(0 if skipped[block] | modes.current_slot[block] else -1)  # all ones, or zero
        modes.matched_ticks[block] += (
            np.uint32(_get_matched_increment(modes.matched_ticks[block], True, timing)) & selection_mask
        )
        modes.last_seen_at[block] = max(modes.last_seen_at[block], np.uint32(timing.now) & selection_mask)


@inline_kernel
def get_expiry_time(modes: Modes, slot: int, block: int, timing: FrameTiming) -> float:
    """Return the tick after which the mode is removed, unless it is matched again."""
    return (
        get_last_seen_at(modes, slot, block)
        + timing.survival_ticks
        + timing.retention_factor * get_matched_ticks(modes, slot, block)
    )


@inline_kernel
def create_mode(modes: Modes, block: int, features: Vector, timing: FrameTiming, protected_count: int) -> None:
    """Add a mode and match it.

    A full block evicts the mode that expires first, except in the first `protected_count` slots.
    """
    slot = modes.mode_count[block]
    if slot == 1:
        modes.page_start[block] = modes.free_list[modes.free_list[0]]
        modes.free_list[0] -= 1
    if slot < MAX_MODES:
        modes.mode_count[block] += 1
    else:
        min_expiry_time = np.inf
        for candidate in range(protected_count, MAX_MODES):
            expiry_time = get_expiry_time(modes, candidate, block, timing)
            slot, min_expiry_time = (
                candidate if expiry_time < min_expiry_time else slot,
                min(expiry_time, min_expiry_time),
            )
    modes.current_slot[block] = slot
    set_mode_value(modes, slot, block, features)
    index = get_mode_index(modes, slot, block)
    modes.created_at[index] = modes.last_seen_at[index] = modes.current_created_at[block] = timing.now
    modes.matched_ticks[index] = 0


@inline_kernel
def expire_modes(modes: Modes, block: int, timing: FrameTiming, protected_count: int) -> None:
    """Remove the expired modes of `block`, except in the first `protected_count` slots."""
    for slot in range(modes.mode_count[block] - 1, protected_count - 1, -1):
        if get_expiry_time(modes, slot, block, timing) < timing.now:
            remove_mode(modes, slot, block)


@inline_kernel
def remove_mode(modes: Modes, slot: int, block: int) -> None:
    """Remove the mode in `slot` and shift later modes down.

    `block` must have another mode. After removing the current mode, the caller must match another.
    """
    modes.mode_count[block] -= 1
    for later_slot in range(slot, modes.mode_count[block]):
        target, source = get_mode_index(modes, later_slot, block), get_mode_index(modes, later_slot + 1, block)
        set_mode_value(modes, later_slot, block, get_mode_value(modes, later_slot + 1, block))
        modes.created_at[target] = modes.created_at[source]
        modes.last_seen_at[target] = modes.last_seen_at[source]
        modes.matched_ticks[target] = modes.matched_ticks[source]
    modes.current_slot[block] -= modes.current_slot[block] > slot
    if modes.mode_count[block] == 1:
        modes.free_list[0] += 1
        modes.free_list[modes.free_list[0]] = modes.page_start[block]


@inline_kernel
def promote_to_background(modes: Modes, block: int) -> None:
    """Swap the current mode of `block` with slot 0."""
    slot, modes.current_slot[block] = modes.current_slot[block], 0
    background, promoted = get_mode_value(modes, 0, block), get_mode_value(modes, slot, block)
    set_mode_value(modes, 0, block, promoted)
    set_mode_value(modes, slot, block, background)
    index = get_mode_index(modes, slot, block)
    modes.created_at[block], modes.created_at[index] = modes.created_at[index], modes.created_at[block]
    modes.last_seen_at[block], modes.last_seen_at[index] = modes.last_seen_at[index], modes.last_seen_at[block]
    modes.matched_ticks[block], modes.matched_ticks[index] = modes.matched_ticks[index], modes.matched_ticks[block]


@inline_kernel
def get_occluded_slot(modes: Modes, block: int) -> int:
    """Return the slot of the longest-matched mode other than the current one, or slot 0 if it is the only mode."""
    occluded, max_ticks = 0, -1
    for slot in range(modes.mode_count[np.uint64(block)]):
        # Selections, because a branch here is unpredictable.
        ticks = (get_matched_ticks(modes, slot, block) + 1) * (slot != modes.current_slot[np.uint64(block)]) - 1
        occluded, max_ticks = slot if ticks > max_ticks else occluded, max(ticks, max_ticks)
    return occluded
