"""The blob level of method `zhu`: size, stationarity and temporal filters, and hole filling."""

from typing import NamedTuple

import numpy as np

from sammi.jit.decorators import inline_kernel, no_alloc_kernel
from sammi.scene.components import BOTTOM, LEFT, RIGHT, SIZE, TOP
from sammi.scene.zhu.block_model import AC_FEATURE, DC_FEATURE, Gaussians

BOOSTED_ALPHA = 0.5  # α_max in the slides, per frame
# A blob is stationary when this fraction of its blocks is; lowering it absorbs objects sooner.
_STATIONARY_FRACTION = 0.8


class FilterSettings(NamedTuple):
    min_blocks: int
    stationary_cutoff: float  # seconds; a block unchanged since this timestamp is stationary
    fill: bool
    history: int  # k in the slides, in frames
    search_radius: int  # maximum displacement of a blob between frames, in blocks
    noise_alpha: float  # α under blobs rejected as noise


@no_alloc_kernel
def filter_blobs(
    model: Gaussians,
    features: np.ndarray,
    labels: np.ndarray,
    table: np.ndarray,
    filters: FilterSettings,
    timestamp: float,
    links: np.ndarray,
    spans: np.ndarray,
    accepted: np.ndarray,
    ages: np.ndarray,
) -> None:
    """Flag the blocks of accepted blobs in `accepted`, and write each blob's age in seconds, or -1 if rejected, to
    `ages`.

    `links` (zero-initialised) and `spans` are scratch buffers.
    """
    columns = labels.shape[1]
    for index in range(len(table)):
        blob, label = table[index], index + 1
        stationary_count, age_sum = 0, 0.0
        for row in range(blob[TOP], blob[BOTTOM]):
            for column in range(blob[LEFT], blob[RIGHT]):
                if labels[row, column] == label:
                    stationary_count += model.changed_at[row * columns + column] <= filters.stationary_cutoff
                    age_sum += timestamp - model.changed_at[row * columns + column]
        is_large = blob[SIZE] >= filters.min_blocks
        is_stationary = stationary_count >= _STATIONARY_FRACTION * blob[SIZE]
        detection_bits = _inherit_history(model.history, labels.shape, blob, filters.search_radius) if is_large else 0
        detection_count = 0
        for frames_ago in range(1, filters.history + 1):
            detection_count += detection_bits >> frames_ago & 1
        is_accepted = is_large and not is_stationary and 2 * detection_count >= filters.history
        ages[index] = age_sum / blob[SIZE] if is_accepted else -1
        for row in range(blob[TOP], blob[BOTTOM]):
            for column in range(blob[LEFT], blob[RIGHT]):
                if labels[row, column] != label:
                    continue
                block = row * columns + column
                links[block] = detection_bits
                if is_accepted:
                    accepted[row, column] = 1
                elif is_stationary:
                    # Set the mean directly. Smoothing would treat the step as noise, and the larger σ would mask
                    # objects.
                    model.mean[DC_FEATURE, block] = features[DC_FEATURE, block]
                    model.mean[AC_FEATURE, block] = features[AC_FEATURE, block]
                    model.boosted_rate[block] = BOOSTED_ALPHA
                else:
                    model.boosted_rate[block] = max(model.boosted_rate[block], filters.noise_alpha)
        if is_accepted and filters.fill:
            blob[SIZE] += _fill_holes(labels, blob, label, spans, accepted)
    for block in range(len(links)):
        model.history[block] = (model.history[block] | links[block]) << 1


@inline_kernel
def _inherit_history(history: np.ndarray, shape: tuple[int, int], blob: np.ndarray, search_radius: int) -> int:
    """Return a bit mask of the frames in which `blob`, or a blob within `search_radius` of it, was detected."""
    rows, columns = shape
    detection_bits = 1
    for row in range(max(blob[TOP] - search_radius, 0), min(blob[BOTTOM] + search_radius, rows)):
        for column in range(max(blob[LEFT] - search_radius, 0), min(blob[RIGHT] + search_radius, columns)):
            detection_bits |= history[row * columns + column]
    return detection_bits


@inline_kernel
def _fill_holes(labels: np.ndarray, blob: np.ndarray, label: int, spans: np.ndarray, accepted: np.ndarray) -> int:
    """Accept the blocks that have a block of `blob` in all four directions, and return their count."""
    for column in range(blob[LEFT], blob[RIGHT]):
        top, bottom = blob[TOP], blob[BOTTOM] - 1
        while labels[top, column] != label:
            top += 1
        while labels[bottom, column] != label:
            bottom -= 1
        spans[column, 0], spans[column, 1] = top, bottom
    filled_count = 0
    for row in range(blob[TOP], blob[BOTTOM]):
        left, right = blob[LEFT], blob[RIGHT] - 1
        while labels[row, left] != label:
            left += 1
        while labels[row, right] != label:
            right -= 1
        for column in range(left, right):
            if labels[row, column] == 0 and spans[column, 0] < row < spans[column, 1]:
                accepted[row, column] = 1
                filled_count += 1
    return filled_count
