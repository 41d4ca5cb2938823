"""The paper's DCT and spatial classifiers, which select each block's mode."""

import numpy as np

from sammi.jit.decorators import inline_kernel, no_alloc_kernel
from sammi.jit.simd_float import load_vector
from sammi.scene.constants import FEATURE_COUNT, TICKS_PER_SECOND
from sammi.scene.modes import (
    NO_MATCH,
    FrameTiming,
    Modes,
    compute_weighted_distance,
    create_mode,
    expire_modes,
    get_created_at,
    get_last_seen_at,
    get_mode_value,
    match_mode,
    update_median,
)

_SIMILAR_AGE_TICKS = TICKS_PER_SECOND  # t in the paper: modes created within this interval are temporally similar
_ACTIVE_TICKS = TICKS_PER_SECOND // 5  # A mode matched within this interval receives the active mode bonus.
_BLOCK, _CHOICE = 0, 1  # columns of `ambiguous`


@no_alloc_kernel
def classify_blocks(
    modes: Modes,
    blocks: np.ndarray,
    columns: int,
    timing: FrameTiming,
    weights: np.ndarray,
    threshold: float,
    spatial: np.ndarray,
    bonus: float,
    ambiguous: np.ndarray,
    costs: np.ndarray,
) -> None:
    """Match every block to an existing or new mode, and update `modes`. `spatial` has one row of λ per iteration.

    A block whose choice no λ can change is updated immediately, and the iterations visit only the remaining blocks.
    `ambiguous` and `costs` are scratch buffers.
    """
    weight_vector = load_vector(weights, (0,), FEATURE_COUNT)
    min_lambda = max_lambda = 0.0
    for iteration in range(len(spatial)):
        for similar_count in range(spatial.shape[1]):
            min_lambda = min(min_lambda, spatial[iteration, similar_count])
            max_lambda = max(max_lambda, spatial[iteration, similar_count])
    ambiguous_count = 0
    for block in range(len(blocks)):
        features = load_vector(blocks, (block, 0), FEATURE_COUNT)
        if (
            modes.mode_count[block] == 1
            and compute_weighted_distance(features, get_mode_value(modes, 0, block), weight_vector) - bonus + max_lambda
            < threshold
        ):
            match_mode(modes, 0, block, timing)
            update_median(modes, 0, block, features, timing.median_step)
            continue
        choice, best_cost, second_cost = NO_MATCH, np.inf, np.inf
        for slot in range(modes.mode_count[block]):
            is_active = get_last_seen_at(modes, slot, block) >= timing.now - max(timing.elapsed_ticks, _ACTIVE_TICKS)
            cost = costs[ambiguous_count, slot] = (
                compute_weighted_distance(features, get_mode_value(modes, slot, block), weight_vector)
                - bonus * is_active
            )
            if cost < min(best_cost, threshold):
                choice = slot
            best_cost, second_cost = min(best_cost, cost), min(second_cost, max(best_cost, cost))
        if best_cost + max_lambda < min(threshold, second_cost + min_lambda) or best_cost + min_lambda >= threshold:
            _update_block(modes, block, choice, blocks, timing)
            continue
        ambiguous[ambiguous_count, _BLOCK], ambiguous[ambiguous_count, _CHOICE] = block, choice
        ambiguous_count += 1

    for iteration in range(len(spatial)):
        _publish_choices(modes, ambiguous[:ambiguous_count], timing.now)
        for index in range(ambiguous_count):
            block, choice, best_cost = ambiguous[index, _BLOCK], NO_MATCH, threshold
            for slot in range(modes.mode_count[block]):
                similar_count = _count_similar_neighbours(
                    modes.current_created_at, columns, block, get_created_at(modes, slot, block)
                )
                cost = costs[index, slot] + spatial[iteration, similar_count]
                if cost < best_cost:
                    choice, best_cost = slot, cost
            ambiguous[index, _CHOICE] = choice
    _publish_choices(modes, ambiguous[:ambiguous_count], timing.now)

    for index in range(ambiguous_count):
        _update_block(modes, ambiguous[index, _BLOCK], ambiguous[index, _CHOICE], blocks, timing)


@inline_kernel
def _update_block(modes: Modes, block: int, choice: int, blocks: np.ndarray, timing: FrameTiming) -> None:
    features = load_vector(blocks, (block, 0), FEATURE_COUNT)
    if choice == NO_MATCH:
        create_mode(modes, block, features, timing, 0)
    else:
        match_mode(modes, choice, block, timing)
        update_median(modes, choice, block, features, timing.median_step)
    expire_modes(modes, block, timing, 0)


@inline_kernel
def _publish_choices(modes: Modes, ambiguous: np.ndarray, now: int) -> None:
    """Make the choices visible to neighbours.

    It runs between iterations, so that the result is independent of block order.
    """
    for index in range(len(ambiguous)):
        block, choice = ambiguous[index, _BLOCK], ambiguous[index, _CHOICE]
        modes.current_created_at[block] = now if choice == NO_MATCH else get_created_at(modes, choice, block)


@inline_kernel
def _count_similar_neighbours(current_created_at: np.ndarray, columns: int, block: int, created_at: int) -> int:
    """Return A of the paper: the number of 4-neighbours whose current mode was created near tick `created_at`."""
    column = block % columns
    similar_count = 0
    for neighbour, exists in (
        (block - columns, block >= columns),
        (block + columns, block + columns < len(current_created_at)),
        (block - 1, column > 0),
        (block + 1, column + 1 < columns),
    ):
        similar_count += exists and abs(current_created_at[neighbour] - created_at) <= _SIMILAR_AGE_TICKS
    return similar_count
