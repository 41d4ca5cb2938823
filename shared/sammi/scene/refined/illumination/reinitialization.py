"""Reinitialises mode values after a non-linear illumination change, such as night mode, and preserves their ages."""

import numpy as np

from sammi.jit.decorators import inline_kernel
from sammi.jit.nonzero import list_nonzero
from sammi.jit.simd_float import load_vector, make_vector
from sammi.result import STATIONARY_AFTER_SECONDS
from sammi.scene.constants import CHROMA_MASK, FEATURE_COUNT, TICKS_PER_SECOND
from sammi.scene.modes import (
    Modes,
    get_clipped_value,
    get_created_at,
    get_matched_ticks,
    get_mode_value,
    remove_mode,
    set_mode_value,
)
from sammi.scene.refined.block_statistics import BlockStatistics, compute_distance
from sammi.scene.refined.illumination.transform import (
    ILLUMINATION_SAMPLES,
    NOISE_TOLERANCE_FACTOR,
    RELIT_TOLERANCE,
    has_same_texture,
    is_block_stationary,
)
from sammi.scene.sampling import get_sample_index

_UNEXPLAINED_DISTANCE = 60  # A background sample further than this from its compensated mode is unexplained.
# A mode matched for less time may be a moving object, and does not replace a stale background.
_MIN_MATCHED_TICKS = TICKS_PER_SECOND * 2 // 5
_STEADY_TICKS = TICKS_PER_SECOND * 7 // 5  # A mode matched for this long replaces it.
_WIDESPREAD_FRACTION = 1 / 16  # of the blocks must be stale for that; fewer may be under an object just put down
_STATIONARY_TICKS = STATIONARY_AFTER_SECONDS * TICKS_PER_SECOND
_MAX_DISTANCE_RATIO = 0.6  # of the stale mode's distance to its neighbours; raising it replaces more backgrounds
_CURRENT_MODE_TOLERANCE_FACTOR = 2  # of the tolerance, for a block to match its current mode
# Distance from grey above which a surface's brightness in night mode is unpredictable, so its texture is not compared.
_SATURATED_CHROMA = 300
_DC_MASK = (1, 0, 0, 0, 0, 0, 1, 1)  # the luma, I and Q DC


@inline_kernel
def count_unexplained_samples(modes: Modes, statistics: BlockStatistics, blocks: np.ndarray) -> int:
    """Return the number of samples that were background in the previous frame and no longer match slot 0."""
    count = 0
    for sample in range(ILLUMINATION_SAMPLES):
        block = get_sample_index(sample, len(blocks))
        distance = compute_distance(load_vector(blocks, (block, 0), FEATURE_COUNT) - get_clipped_value(modes, 0, block))
        count += (
            not statistics.foreground_probability[block]
            and distance > _UNEXPLAINED_DISTANCE + NOISE_TOLERANCE_FACTOR * statistics.noise_level[block]
        )
    return count


@inline_kernel
def reinitialize_visible_modes(
    modes: Modes, statistics: BlockStatistics, blocks: np.ndarray, is_mode_switch: bool
) -> None:
    """Set each stationary block's current mode to its observed value, and mark every other background as stale."""
    for block in range(len(blocks)):
        observed, slot = load_vector(blocks, (block, 0), FEATURE_COUNT), modes.current_slot[block]
        previous = load_vector(statistics.previous_frame, (block, 0), FEATURE_COUNT)
        chroma = compute_distance(max(abs(observed), abs(previous)) * make_vector(CHROMA_MASK))
        should_reinitialize = is_block_stationary(modes, statistics, block) and (
            (is_mode_switch and slot == 0 and chroma > _SATURATED_CHROMA)
            or has_same_texture(observed, get_mode_value(modes, slot, block), statistics.noise_level[block])
        )
        if should_reinitialize:
            set_mode_value(modes, slot, block, observed)
        statistics.is_stale[block] = slot != 0 or not should_reinitialize


@inline_kernel
def reinitialize_stale_backgrounds(
    modes: Modes, statistics: BlockStatistics, blocks: np.ndarray, columns: int, indices: np.ndarray
) -> None:
    """Reinitialise the stale backgrounds that have become visible. `indices` is scratch, with one item per block."""
    stale_count = list_nonzero(statistics.is_stale.view(np.int8), indices)
    is_widespread = stale_count >= _WIDESPREAD_FRACTION * len(blocks)
    for block in indices[:stale_count]:
        observed, slot = load_vector(blocks, (block, 0), FEATURE_COUNT), modes.current_slot[block]
        tolerance = RELIT_TOLERANCE + NOISE_TOLERANCE_FACTOR * statistics.noise_level[block]
        if compute_distance(observed - get_clipped_value(modes, 0, block)) < tolerance:
            statistics.is_stale[block] = False
        elif (
            slot
            and get_matched_ticks(modes, slot, block) >= _MIN_MATCHED_TICKS
            and compute_distance(observed - get_mode_value(modes, slot, block))
            < _CURRENT_MODE_TOLERANCE_FACTOR * tolerance
        ):
            # An older mode either predates the change or is handled by ghost suppression.
            matched_ticks = get_matched_ticks(modes, slot, block)
            if matched_ticks >= _STATIONARY_TICKS:
                continue
            # Infrared can change a surface's texture too, so with no object before it, a steady appearance is enough.
            is_steady = matched_ticks >= _STEADY_TICKS and not _is_near_motion(modes, columns, block)
            if is_widespread and is_steady and not _has_stationary_mode(modes, block):
                _replace_background(modes, statistics, block)
            elif _matches_neighbours_better(modes, statistics, blocks, columns, block):
                reinitialize_background(modes, statistics, block)


@inline_kernel
def _is_near_motion(modes: Modes, columns: int, block: int) -> bool:
    """Return whether a neighbour of `block` has just changed, as at the edge of a person who moves slowly."""
    count = 0
    for row_start in (block - columns - 1, block - 1, block + columns - 1):
        for neighbour in range(max(row_start, 0), min(row_start + 3, len(modes.mode_count))):
            count += get_matched_ticks(modes, modes.current_slot[neighbour], neighbour) < _MIN_MATCHED_TICKS
    return count > 0


@inline_kernel
def _has_stationary_mode(modes: Modes, block: int) -> bool:
    """Return whether `block` has a mode of a stationary object, visible or not."""
    count = 0
    for slot in range(1, modes.mode_count[block]):
        count += get_matched_ticks(modes, slot, block) >= _STATIONARY_TICKS
    return count > 0


@inline_kernel
def reinitialize_background(modes: Modes, statistics: BlockStatistics, block: int) -> bool:
    """Replace a stale background's value with the current mode if their textures match.

    Return whether it was replaced.
    """
    slot = modes.current_slot[block]
    current_value = get_mode_value(modes, slot, block)
    if not (
        statistics.is_stale[block]
        and slot
        and has_same_texture(current_value, get_clipped_value(modes, 0, block), statistics.noise_level[block])
    ):
        return False
    _replace_background(modes, statistics, block)
    return True


@inline_kernel
def _replace_background(modes: Modes, statistics: BlockStatistics, block: int) -> None:
    """Give slot 0 the value of the block's current mode, and remove that mode. The background keeps its age."""
    slot = modes.current_slot[block]
    set_mode_value(modes, 0, block, get_mode_value(modes, slot, block))
    remove_mode(modes, slot, block)
    modes.current_slot[block], modes.current_created_at[block] = 0, get_created_at(modes, 0, block)
    statistics.is_stale[block] = False


@inline_kernel
def _matches_neighbours_better(
    modes: Modes, statistics: BlockStatistics, blocks: np.ndarray, columns: int, block: int
) -> bool:
    """Return whether the observed block is much closer than its slot 0 to the valid background of its neighbours."""
    dc_mask = make_vector(_DC_MASK)
    observed = load_vector(blocks, (block, 0), FEATURE_COUNT)
    background = get_clipped_value(modes, 0, block)
    observed_distance = background_distance = 0.0
    for neighbour in (block - columns, block - 1, block + 1, block + columns):
        if 0 <= neighbour < len(blocks) and not statistics.is_stale[neighbour] and not modes.current_slot[neighbour]:
            neighbour_value = get_clipped_value(modes, 0, neighbour)
            observed_distance = observed_distance + compute_distance((observed - neighbour_value) * dc_mask)
            background_distance = background_distance + compute_distance((background - neighbour_value) * dc_mask)
    return observed_distance < _MAX_DISTANCE_RATIO * background_distance
