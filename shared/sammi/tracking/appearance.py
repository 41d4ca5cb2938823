"""Measures the foreground inside a fitted silhouette, and learns its colours."""

import numpy as np

from sammi.jit.decorators import no_alloc_kernel
from sammi.jit.simd_float import load_vector, make_vector, reduce_sum
from sammi.tracking.estimate import BAND_COUNT, Record
from sammi.tracking.parameters import TrackerParameters
from sammi.tracking.silhouette import BAND_ROWS, COLUMNS, ROWS, get_band_width
from sammi.tracking.window import (
    BACKGROUND,
    COVERED,
    FRONT_GAIN,
    IN_PHASE,
    LANE_INDICES,
    LUMA,
    QUADRATURE,
    STATIONARY,
    Window,
    compute_gains,
)

MIN_SCORED_FRACTION = 1 / 3  # of a silhouette; if less is inside the frame, the rest counts as background


@no_alloc_kernel
def measure_appearance(
    estimate: Record,
    window: Window,
    top: int,
    left: int,
    elapsed: float,
    samples: np.ndarray,
    labels: np.ndarray,
    parameters: TrackerParameters,
) -> None:
    """Update the colours and measurements of `estimate`, whose silhouette starts at sample (`top`, `left`)."""
    zeros = make_vector(LANE_INDICES) * 0
    totals = insides = gains = covereds = hiddens = stationaries = zeros
    for band in range(BAND_COUNT):
        half_width = COLUMNS * get_band_width(estimate, band) / 2
        mask = min(max(half_width + 0.5 - abs(make_vector(LANE_INDICES) - (COLUMNS - 1) / 2), 0), 1)
        visibles = lumas = in_phases = quadratures = zeros
        for row in range(top + BAND_ROWS[band], top + BAND_ROWS[band + 1]):
            covered = load_vector(samples, (row, COVERED, left), COLUMNS) * mask
            hidden = covered * min(load_vector(samples, (row, FRONT_GAIN, left), COLUMNS) * 4, 1)
            visible = covered - hidden
            totals += mask
            insides += covered + load_vector(samples, (row, BACKGROUND, left), COLUMNS) * mask
            gains += compute_gains(estimate, band, samples, row, left, parameters) * mask
            covereds, hiddens, visibles = covereds + covered, hiddens + hidden, visibles + visible
            stationaries += covered * load_vector(samples, (row, STATIONARY, left), COLUMNS)
            lumas += visible * load_vector(samples, (row, LUMA, left), COLUMNS)
            in_phases += visible * load_vector(samples, (row, IN_PHASE, left), COLUMNS)
            quadratures += visible * load_vector(samples, (row, QUADRATURE, left), COLUMNS)
        visible_count = reduce_sum(visibles)
        seconds = elapsed * visible_count / (COLUMNS * (BAND_ROWS[band + 1] - BAND_ROWS[band]))
        if seconds > 0:
            total_seconds = estimate.colour_weights[band] + seconds
            sums = reduce_sum(lumas), reduce_sum(in_phases), reduce_sum(quadratures)
            for channel in range(3):
                error = sums[channel] / visible_count - estimate.colours[band, channel]
                estimate.colours[band, channel] += error * seconds / total_seconds
            estimate.colour_weights[band] = min(total_seconds, parameters.colour_seconds)
    total_count, inside_count, covered_count = reduce_sum(totals), reduce_sum(insides), reduce_sum(covereds)
    estimate.score = reduce_sum(gains) / max(inside_count, MIN_SCORED_FRACTION * total_count)
    estimate.inside_fraction = inside_count / total_count
    estimate.hidden_fraction = reduce_sum(hiddens) / max(inside_count, 1)
    estimate.moving_fraction = 1 - reduce_sum(stationaries) / max(covered_count, 1e-9)
    estimate.area = covered_count * window.step_x * window.step_y
    estimate.component = _vote_component(window, top, left, samples, labels)


@no_alloc_kernel
def _vote_component(window: Window, top: int, left: int, samples: np.ndarray, labels: np.ndarray) -> int:
    """Return the commonest label along the middle of a silhouette, by Boyer and Moore's majority vote, or 0."""
    label = vote_count = 0
    for row in range(top, top + ROWS):
        column = left + COLUMNS // 2 - 2 + row % 4
        if samples[row, COVERED, column]:
            sample_label = labels[int(window.top + row * window.step_y), int(window.left + column * window.step_x)]
            if sample_label:
                label = label if vote_count else sample_label
                vote_count += 1 if sample_label == label else -1
    return label
