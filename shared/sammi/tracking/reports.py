"""What the kernels tell the tracker about each estimate, in the camera's pixels."""

from typing import NamedTuple

import numpy as np

from sammi.foreground import CELLS_PER_BLOCK
from sammi.jit.decorators import inline_kernel
from sammi.result import BLOCK_SIZE
from sammi.tracking.estimate import POSITION, VELOCITY, Record
from sammi.tracking.parameters import TrackerParameters

BOX_WIDTH_RATIO = 1.15  # of a person's box to their silhouette, for the arms and the stride
MAX_STATIONARY_MOVING_FRACTION = 0.5  # of a stationary track's foreground
MIN_STATIONARY_SECONDS = 1.0  # since its last displacement
_ANALYSIS_CELL_SIZE = BLOCK_SIZE // CELLS_PER_BLOCK  # pixels


class Report(NamedTuple):
    """Every field is a float, and those named as predicates are 0 or 1."""

    x: float  # the box, which has whole pixels and is inside the frame
    y: float
    width: float
    height: float
    vx: float  # per second
    vy: float
    area: float
    is_alive: float
    is_seen: float
    confirming_count: float  # its `seen_count`, if it is seen now and has moved; otherwise 0
    is_displaced: float  # in this update
    is_stationary: float
    uprightness: float  # seconds
    parent: float
    person_area: float  # of a person at its position, or 0 if that is unknown


@inline_kernel
def _convert_edge(cells: float, cell_size: float) -> float:
    """Return `cells` in the camera's pixels, rounded at the analysis scale, so that no event depends on it."""
    return np.rint(np.rint(cells * _ANALYSIS_CELL_SIZE) * cell_size / _ANALYSIS_CELL_SIZE)


@inline_kernel
def write_report(
    estimate: Record,
    person_area: float,
    frame: tuple[float, float, float],
    parameters: TrackerParameters,
    report: np.ndarray,
) -> None:
    """Fill `report` with the fields of `Report`. `frame` is the frame's width, its height and a cell's side."""
    frame_width, frame_height, cell_size = frame
    half_width = estimate.aspect * estimate.height / 2 * (BOX_WIDTH_RATIO if estimate.uprightness > 0 else 1.0)
    x, y = estimate.x[POSITION], estimate.y[POSITION]
    left, right = _convert_edge(x - half_width, cell_size), _convert_edge(x + half_width, cell_size)
    top, bottom = _convert_edge(y - estimate.height, cell_size), _convert_edge(y, cell_size)
    report[0], report[1] = min(max(left, 0), frame_width - 1), min(max(top, 0), frame_height - 1)
    report[2] = max(min(right, frame_width) - report[0], 1)
    report[3] = max(min(bottom, frame_height) - report[1], 1)
    report[4], report[5] = estimate.x[VELOCITY] * cell_size, estimate.y[VELOCITY] * cell_size
    report[6], report[7] = estimate.area * cell_size**2, estimate.evidence >= 0
    is_seen = estimate.score >= parameters.seen_score and estimate.evidence >= parameters.min_evidence
    report[8] = is_seen
    report[9] = estimate.seen_count if is_seen and estimate.displacement_count > 0 else 0
    report[10] = estimate.displacement_count > 0 and estimate.displaced_age == estimate.age
    report[11] = (
        estimate.moving_fraction < MAX_STATIONARY_MOVING_FRACTION
        and estimate.age - estimate.displaced_age >= MIN_STATIONARY_SECONDS
    )
    report[12], report[13], report[14] = estimate.uprightness, estimate.parent, person_area * cell_size**2
