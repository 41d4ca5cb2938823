"""Corrects a track's prediction by the foreground: an assumed-density filter over a lattice of boxes.

A box's log-likelihood is the sum of its silhouette's gains, less a penalty for background. The posterior's mean and
variance update the Kalman filter. Where a track is hidden the likelihood is flat, so it keeps its predicted motion,
and its variance grows until it is seen again.
"""

import math

import numpy as np

from sammi.jit.decorators import inline_kernel, no_alloc_kernel
from sammi.jit.simd_float import Vector, extract_lane, load_vector, make_vector, reduce_sum, store_vector
from sammi.tracking.appearance import measure_appearance
from sammi.tracking.estimate import BAND_COUNT, POSITION, POSITION_VARIANCE, Record, correct_axis, is_upright
from sammi.tracking.parameters import TrackerParameters
from sammi.tracking.perspective import estimate_height
from sammi.tracking.silhouette import BAND_ROWS, COLUMNS, ROWS, UPRIGHT_FILL, get_band_width
from sammi.tracking.window import (
    BACKGROUND,
    LANE_INDICES,
    LANES,
    Window,
    compute_gains,
    make_window,
    rate_rivals,
    sample_window,
)
from sammi.tracking.workspace import MAX_GROWTH, MAX_REACH_X, MAX_REACH_Y, Workspace

SEARCH_DEVIATIONS = 2.5  # standard deviations of the prediction that are searched
MIN_VARIANCE = 0.3  # in squared samples; the lattice cannot represent a narrower prior
QUANTIZATION_VARIANCE = 1 / 12
MIN_HEIGHT = 2.0  # cells
MAX_MOTION_PENALTY = 6.0  # a box whose log prior is lower by this much is skipped
OUTLIER_DEVIATIONS = 2.5  # from the perspective, beyond which a height's penalty grows only logarithmically
BAND_PENALTIES = (0.7, 1.0, 1.0, 1.0)  # factors of the penalty; a head fills less of its band


@no_alloc_kernel
def _integrate_bands(
    estimate: Record, window: Window, samples: np.ndarray, integrals: np.ndarray, parameters: TrackerParameters
) -> None:
    """Fill `integrals[band, row, shift]` with the band's gain at that horizontal shift, summed down to that row."""
    for band in range(BAND_COUNT):
        penalty = BAND_PENALTIES[band] * (
            parameters.leg_penalty if band == BAND_COUNT - 1 else parameters.background_penalty
        )
        first_row, end_row = BAND_ROWS[band], BAND_ROWS[band + 1] + window.row_count - ROWS  # those that it can reach
        for column in range(0, window.column_count, LANES):
            totals = make_vector(LANE_INDICES) * 0
            store_vector(integrals, (band, first_row, column), totals)
            for row in range(first_row, end_row):
                totals += compute_gains(estimate, band, samples, row, column, parameters)
                totals -= load_vector(samples, (row, BACKGROUND, column), LANES) * penalty
                store_vector(integrals, (band, row + 1, column), totals)
        inset = round(COLUMNS * (1 - get_band_width(estimate, band)) / 2)
        for row in range(first_row + 1, end_row + 1):
            for column in range(0, window.column_count - COLUMNS, LANES):
                totals = make_vector(LANE_INDICES) * 0
                for offset in range(inset, COLUMNS - inset):
                    totals += load_vector(integrals, (band, row, column + offset), LANES)
                store_vector(integrals, (band, row, column), totals)


@inline_kernel
def _sum_bands(integrals: np.ndarray, top: int, growth: int, column: int) -> Vector:
    """Return the total gains of `LANES` silhouettes that start at row `top` and have `growth` extra rows."""
    middle = top + int(growth / 2)
    limits = top, top + BAND_ROWS[1], middle + BAND_ROWS[2], middle + BAND_ROWS[3], top + ROWS + growth
    gains = make_vector(LANE_INDICES) * 0
    for band in range(BAND_COUNT):
        gains += load_vector(integrals, (band, limits[band + 1], column), LANES)
        gains -= load_vector(integrals, (band, limits[band], column), LANES)
    return gains


@inline_kernel
def _approximate_exp(values: Vector) -> Vector:
    """Return (1 + `values` / 32) ** 32, which is near the exponential for the values that matter, from -5 to 0."""
    powers = max(values * (1 / 32) + 1, 0.25)
    for _ in range(5):
        powers = powers * powers
    return powers


@inline_kernel
def _find_peak(boxes: np.ndarray, count: int, peaks: Vector) -> tuple[float, float, float]:
    """Return the highest log posterior in `boxes`, and its shifts along x and y. `peaks` has each lane's highest."""
    lane = 0
    for other_lane in range(1, LANES):
        lane = other_lane if extract_lane(peaks, other_lane) > extract_lane(peaks, lane) else lane
    box = 0
    while box < count - 1 and boxes[box, lane] != extract_lane(peaks, lane):
        box += 1
    return boxes[box, lane], boxes[box, LANES] + lane, boxes[box, LANES + 1]


@no_alloc_kernel
def _compute_posterior(
    estimate: Record,
    window: Window,
    perspective: Record,
    integrals: np.ndarray,
    boxes: np.ndarray,
    parameters: TrackerParameters,
) -> tuple[float, float, float, float, float, float]:
    """Return the posterior means, then variances, of the shifts along x and y and of the growth, in samples."""
    shift_count, margin_y = window.column_count - COLUMNS, (window.row_count - ROWS) // 2
    precision_x = 0.5 / max(estimate.x[POSITION_VARIANCE] / window.step_x**2, MIN_VARIANCE)
    precision_y = 0.5 / max(estimate.y[POSITION_VARIANCE] / window.step_y**2, MIN_VARIANCE)
    precision_growth = 0.5 / max(estimate.height_variance / window.step_y**2, MIN_VARIANCE)
    expected_height, variance = estimate_height(
        perspective, estimate.x[POSITION], estimate.y[POSITION], estimate.component_height
    )
    outlier_variance = OUTLIER_DEVIATIONS**2 * (variance + (parameters.height_spread * expected_height) ** 2)
    tall_variance = variance + (parameters.tall_spread * expected_height) ** 2
    slope = perspective.slopes[1] if is_upright(estimate) else 0.0
    peaks, count = make_vector(LANE_INDICES) * 0 - 1e9, 0
    for dy in range(MAX_GROWTH - margin_y, margin_y - MAX_GROWTH + 1):
        for growth in range(-MAX_GROWTH, MAX_GROWTH + 1):
            penalty = dy**2 * precision_y + (growth - slope * dy) ** 2 * precision_growth
            if penalty > MAX_MOTION_PENALTY:
                continue
            if is_upright(estimate):
                error = estimate.height + (growth - slope * dy) * window.step_y - expected_height
                # Many things make a person shorter, and few taller.
                if error > 0:
                    penalty += error**2 / (2 * tall_variance)
                else:
                    penalty += OUTLIER_DEVIATIONS**2 / 2 * math.log(1 + error**2 / outlier_variance)
            for column in range(0, shift_count, LANES):
                shifts = make_vector(LANE_INDICES) + (column - (shift_count - 1) / 2)
                scores = _sum_bands(integrals, margin_y + dy - growth, growth, column) * (
                    1 / (ROWS * COLUMNS * UPRIGHT_FILL)
                )
                # Below a score of 0 the object is taken to be hidden by scenery, and all boxes are equally likely.
                logs = max(scores, 0) * parameters.sharpness - shifts * shifts * precision_x - penalty
                store_vector(boxes, (count, 0), logs)
                boxes[count, LANES], boxes[count, LANES + 1], boxes[count, LANES + 2] = (
                    extract_lane(shifts, 0),
                    dy,
                    growth,
                )
                peaks, count = max(peaks, logs), count + 1
    peak, peak_x, peak_y = _find_peak(boxes, count, peaks)
    totals = sums_x = sums_y = sums_growth = squares_x = squares_y = squares_growth = make_vector(LANE_INDICES) * 0
    for box in range(count):
        shifts = make_vector(LANE_INDICES) + boxes[box, LANES]
        shift_y, change = boxes[box, LANES + 1], boxes[box, LANES + 2]
        # The mean of two objects' modes is on neither, so only the boxes that overlap the best one count.
        if abs(shift_y - peak_y) > ROWS / 2:
            continue
        weights = _approximate_exp(load_vector(boxes, (box, 0), LANES) - peak)
        weights *= min(max(COLUMNS + 1 - abs(shifts - peak_x), 0), 1)
        totals += weights
        sums_x, squares_x = sums_x + weights * shifts, squares_x + weights * shifts * shifts
        sums_y, squares_y = sums_y + weights * shift_y, squares_y + weights * (shift_y * shift_y)
        sums_growth, squares_growth = sums_growth + weights * change, squares_growth + weights * (change * change)
    scale = 1.0 / reduce_sum(totals)
    mean_x, mean_y, mean_growth = (
        reduce_sum(sums_x) * scale,
        reduce_sum(sums_y) * scale,
        reduce_sum(sums_growth) * scale,
    )
    return (
        mean_x,
        mean_y,
        mean_growth,
        reduce_sum(squares_x) * scale - mean_x**2 + QUANTIZATION_VARIANCE,
        reduce_sum(squares_y) * scale - mean_y**2 + QUANTIZATION_VARIANCE,
        reduce_sum(squares_growth) * scale - mean_growth**2 + QUANTIZATION_VARIANCE,
    )


@no_alloc_kernel
def fit_estimate(
    estimates: np.ndarray,
    index: int,
    elapsed: float,
    perspective: Record,
    workspace: Workspace,
    parameters: TrackerParameters,
) -> None:
    """Move and resize estimate `index` to its posterior, given the other `estimates`, and measure its appearance."""
    estimate, samples = estimates[index], workspace.samples
    reach_x = (
        SEARCH_DEVIATIONS * math.sqrt(estimate.x[POSITION_VARIANCE]) * COLUMNS / (estimate.aspect * estimate.height)
    )
    reach_y = SEARCH_DEVIATIONS * math.sqrt(estimate.y[POSITION_VARIANCE]) * ROWS / estimate.height
    shift_count = LANES * max(math.ceil(2 * min(reach_x, MAX_REACH_X) / LANES), 1)
    margin_y = max(math.ceil(min(reach_y, MAX_REACH_Y)), 2) + MAX_GROWTH
    window = make_window(estimate, shift_count, margin_y)
    sample_window(window, workspace.coverage, workspace.colours, samples)
    rate_rivals(estimates, index, window, samples, parameters)
    _integrate_bands(estimate, window, samples, workspace.integrals, parameters)
    shift_x, shift_y, growth, variance_x, variance_y, variance_growth = _compute_posterior(
        estimate, window, perspective, workspace.integrals, workspace.boxes, parameters
    )
    correct_axis(estimate.x, shift_x * window.step_x, variance_x * window.step_x**2)
    correct_axis(estimate.y, shift_y * window.step_y, variance_y * window.step_y**2)
    estimate.height = max(estimate.height + growth * window.step_y, MIN_HEIGHT)
    estimate.height_variance = variance_growth * window.step_y**2
    top, left = margin_y + round(shift_y - growth / 2), round(shift_x + (shift_count - 1) / 2)
    measure_appearance(estimate, window, top, left, elapsed, samples, workspace.labels, parameters)
    component = workspace.components[int(estimate.component)]
    estimate.component_height = component.bottom - component.top if estimate.component else 0.0
