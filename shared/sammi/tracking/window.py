"""Samples the foreground around a track, and rates how well other tracks explain each sample.

The lattice of samples scales with the track, so its cost does not depend on the track's size.
"""

import math
from typing import NamedTuple

import numpy as np

from sammi.foreground import CELLS_PER_BLOCK, MAX_COVERAGE
from sammi.jit.decorators import inline_kernel, no_alloc_kernel
from sammi.jit.simd_float import Vector, load_vector, make_vector, store_vector
from sammi.tracking.estimate import POSITION, Record
from sammi.tracking.parameters import TrackerParameters
from sammi.tracking.silhouette import COLUMNS, ROWS, get_span

LANES = 8
LANE_INDICES = tuple(range(LANES))
UNKNOWN_SIMILARITY = 0.6  # to a band whose colour has not been observed

# The planes of `Workspace.samples`. The first four are those of `Workspace.colours`.
LUMA, IN_PHASE, QUADRATURE, STATIONARY, COVERED, BACKGROUND, FRONT_GAIN, REAR_GAIN = range(8)


class Window(NamedTuple):
    left: float  # the position of the first sample, in cells
    top: float
    step_x: float  # cells between samples
    step_y: float
    column_count: int  # a multiple of `LANES`
    row_count: int


@inline_kernel
def make_window(estimate: Record, shift_count: int, margin_y: int) -> Window:
    """Return the window for `shift_count` horizontal positions of `estimate`, with `margin_y` rows above and below."""
    step_x, step_y = estimate.aspect * estimate.height / COLUMNS, estimate.height / ROWS
    left = estimate.x[POSITION] - (shift_count + COLUMNS - 2) / 2 * step_x
    top = estimate.y[POSITION] - (ROWS + margin_y - 0.5) * step_y
    return Window(left, top, step_x, step_y, shift_count + COLUMNS, ROWS + 2 * margin_y)


@no_alloc_kernel
def sample_window(window: Window, coverage: np.ndarray, colours: np.ndarray, samples: np.ndarray) -> None:
    """Fill `samples` with the cells of `window`, and no rival. A sample outside the frame is 0 in every plane."""
    zeros, ones = make_vector(LANE_INDICES) * 0, make_vector(LANE_INDICES) * 0 + 1
    first = max(math.ceil(-window.left / window.step_x), 0)
    end = min(math.ceil((coverage.shape[1] - window.left) / window.step_x - 1e-6), window.column_count)
    for row in range(window.row_count):
        y = window.top + row * window.step_y
        is_inside = 0 <= y < coverage.shape[0]
        for column in range(0, window.column_count, LANES):
            for plane in range(REAR_GAIN + 1):
                store_vector(samples, (row, plane, column), zeros)
            if is_inside:
                columns = make_vector(LANE_INDICES) + column
                store_vector(
                    samples, (row, BACKGROUND, column), max(min(min(columns + (1 - first), end - columns), ones), zeros)
                )
        cell_row = np.uint64(y if is_inside else 0)
        for column in range(first, end if is_inside else 0):
            cell_column = np.uint64(np.int64(window.left + column * window.step_x))
            covered = coverage[cell_row, cell_column]
            if covered:
                block_row, block_column = (
                    cell_row // np.uint64(CELLS_PER_BLOCK),
                    cell_column // np.uint64(CELLS_PER_BLOCK),
                )
                sample_row, sample_column = np.uint64(row), np.uint64(column)
                for plane in range(STATIONARY + 1):
                    samples[sample_row, plane, sample_column] = colours[block_row, block_column, plane]
                samples[sample_row, COVERED, sample_column] = covered * (1 / MAX_COVERAGE)
                samples[sample_row, BACKGROUND, sample_column] = 1 - covered * (1 / MAX_COVERAGE)


@inline_kernel
def rate_colours(
    estimate: Record, band: int, samples: np.ndarray, row: int, column: int, parameters: TrackerParameters
) -> Vector:
    """Return the gains, up to 1, of `LANES` samples as parts of `band`. Only those on foreground have a meaning."""
    luma = load_vector(samples, (row, LUMA, column), LANES) - estimate.colours[band, LUMA]
    if not estimate.colour_weights[band]:
        return luma * 0 + (1 - parameters.colour_weight * (1 - UNKNOWN_SIMILARITY))
    in_phase = load_vector(samples, (row, IN_PHASE, column), LANES) - estimate.colours[band, IN_PHASE]
    quadrature = load_vector(samples, (row, QUADRATURE, column), LANES) - estimate.colours[band, QUADRATURE]
    distance = luma * luma + (in_phase * in_phase + quadrature * quadrature) * parameters.chroma_gain**2
    return 1 - distance * parameters.colour_weight / (distance + parameters.colour_tolerance**2)


@no_alloc_kernel
def rate_rivals(
    estimates: np.ndarray, index: int, window: Window, samples: np.ndarray, parameters: TrackerParameters
) -> None:
    """Store each sample's best gain as a part of a track in front of estimate `index`, and of one behind it."""
    estimate, per_x, per_y = estimates[index], 1 / window.step_x, 1 / window.step_y
    for other_index in range(len(estimates)):
        other = estimates[other_index]
        centre, half_width = (other.x[POSITION] - window.left) * per_x, other.aspect * other.height / 2 * per_x
        if other_index == index or other.evidence < 0 or not -half_width < centre < window.column_count + half_width:
            continue
        # A track that has not moved yet is behind one that has, so that it takes no foreground from it.
        is_rear = other.y[POSITION] < estimate.y[POSITION]
        if (other.displacement_count > 0) != (estimate.displacement_count > 0):
            is_rear = not other.displacement_count
        plane, bottom = REAR_GAIN if is_rear else FRONT_GAIN, (other.y[POSITION] - window.top) * per_y
        first_column = max(int(centre - half_width), 0) // LANES * LANES
        end_column = min(int(centre + half_width) + 2, window.column_count)
        for row in range(max(math.ceil(bottom - other.height * per_y), 0), min(math.ceil(bottom), window.row_count)):
            band, band_half_width = get_span(other, window.top + row * window.step_y)
            for column in range(first_column, end_column, LANES):
                distances = abs(make_vector(LANE_INDICES) + (column - centre))
                overlaps = min(max(band_half_width * per_x + 0.5 - distances, 0), 1)
                gains = overlaps * rate_colours(other, band, samples, row, column, parameters)
                store_vector(
                    samples, (row, plane, column), max(load_vector(samples, (row, plane, column), LANES), gains)
                )


@inline_kernel
def compute_gains(
    estimate: Record, band: int, samples: np.ndarray, row: int, column: int, parameters: TrackerParameters
) -> Vector:
    """Return how much better `band` explains the foreground of `LANES` samples than the other tracks do.

    A track in front can hide it at no loss. It hides a track behind, so a worse colour than that one's is a loss.
    """
    own = rate_colours(estimate, band, samples, row, column, parameters)
    front = load_vector(samples, (row, FRONT_GAIN, column), LANES)
    rear = load_vector(samples, (row, REAR_GAIN, column), LANES)
    gains = own - max(front * parameters.front_discount, rear * parameters.rear_discount)
    return max(gains, min(front * 4, 1) - 1) * load_vector(samples, (row, COVERED, column), LANES)
