"""Runs the tracker's kernels on one frame's foreground."""

from functools import lru_cache

import numpy as np

from sammi.foreground import CELLS_PER_BLOCK, COVERAGE_PLANE, LUMA_PLANE, MAX_SKIP, PLANE_COUNT, SKIP_PLANE
from sammi.result import Blob
from sammi.tracking.estimate import ESTIMATE_DTYPE, POSITION, POSITION_VARIANCE, VELOCITY_VARIANCE
from sammi.tracking.frame_context import FrameContext
from sammi.tracking.geometry import Point, PolygonIndex
from sammi.tracking.observation import Observation
from sammi.tracking.parameters import TrackerParameters
from sammi.tracking.perspective import PERSPECTIVE_DTYPE
from sammi.tracking.step import update_estimates
from sammi.tracking.track import Track
from sammi.tracking.workspace import get_workspace

_NO_SCENERY = np.zeros((0, 5))
_MAX_FRACTION = 1 - 1e-9  # The centre of a partial block can be outside the frame.
_RECORD_SIZE = ESTIMATE_DTYPE.itemsize


def run_estimator(
    estimates: bytearray,
    perspective: bytearray,
    observation: Observation,
    elapsed: float,
    context: FrameContext,
    parameters: TrackerParameters,
) -> list[list[float]]:
    """Advance the packed `estimates` and `perspective` by `elapsed` seconds, and return a report of each estimate.

    A report has the fields of `reports.Report`. The reports are in the order of the estimates, followed by new ones.
    Those that have ended are then removed from `estimates`. An empty `perspective` is initialized.
    """
    shape = -(-context.height // context.block_size), -(-context.width // context.block_size)
    workspace, cell_size = get_workspace(*shape), context.block_size / CELLS_PER_BLOCK
    if not perspective:
        perspective.extend(bytes(PERSPECTIVE_DTYPE.itemsize))
    packed = workspace.packed_estimates.data
    packed[: len(estimates)] = estimates
    blocks = observation.foreground
    if blocks is None:
        blocks = _rasterize_blobs(observation.blobs, shape, context.block_size)
    scenery = _NO_SCENERY
    if observation.scenery:
        scenery = np.array([(*box, age) for box, age in observation.scenery], float)
    report_count, count = update_estimates(
        len(estimates) // _RECORD_SIZE,
        np.frombuffer(perspective, PERSPECTIVE_DTYPE),
        np.frombuffer(blocks, np.uint8).reshape(PLANE_COUNT, -1),
        scenery,
        _rasterize_polygons(observation.ignore, shape, cell_size / context.width, cell_size / context.height),
        observation.min_area / cell_size**2,
        (float(context.width), float(context.height), cell_size),
        float(elapsed),
        workspace,
        parameters,
    )
    estimates[:] = packed[: count * _RECORD_SIZE]
    return workspace.reports[:report_count].tolist()


def reset_motion(estimates: bytearray, is_kept: list[bool]) -> None:
    """Forget the velocities in the packed `estimates`. Those that are not `is_kept` end unless they match at once."""
    records = np.frombuffer(estimates, ESTIMATE_DTYPE)
    records["x"][:, VELOCITY_VARIANCE] = 0
    records["evidence"] *= is_kept


def create_estimates(tracks: list[Track], context: FrameContext, parameters: TrackerParameters) -> bytearray:
    """Return packed estimates of confirmed `tracks` that have none, as in the checkpoints of earlier releases."""
    records = np.zeros(len(tracks), ESTIMATE_DTYPE)
    x, y, width, height = np.array([track.box for track in tracks]).T * CELLS_PER_BLOCK / context.block_size
    records["x"][:, POSITION], records["y"][:, POSITION] = x + width / 2, y + height
    records["x"][:, POSITION_VARIANCE] = records["y"][:, POSITION_VARIANCE] = records["height_variance"] = 1
    records["height"], records["aspect"] = height, width / height
    records["uprightness"] = [1 if track.is_upright else -1 for track in tracks]
    records["age"] = [context.timestamp - track.since for track in tracks]
    records["evidence"], records["score"], records["displacement_count"] = parameters.max_evidence, 1, 1
    return bytearray(records.tobytes())


@lru_cache(maxsize=4096)
def _rasterize_polygons(
    polygons: tuple[tuple[Point, ...], ...], shape: tuple[int, int], cell_width: float, cell_height: float
) -> np.ndarray:
    """Return whether each block of a grid of `shape` is centred in one of `polygons`. Lengths are frame fractions."""
    ignored = np.zeros(shape, bool)
    for index in map(PolygonIndex, polygons):
        for row, column in np.ndindex(shape):
            x, y = (column + 0.5) * CELLS_PER_BLOCK * cell_width, (row + 0.5) * CELLS_PER_BLOCK * cell_height
            ignored[row, column] |= index.contains(min(x, _MAX_FRACTION), min(y, _MAX_FRACTION))
    return ignored


def _rasterize_blobs(blobs: list[Blob], shape: tuple[int, int], block_size: int) -> bytes:
    """Return a grey foreground that fills the boxes of `blobs`, for a result that has none of its own."""
    cells = np.zeros((shape[0] * CELLS_PER_BLOCK, shape[1] * CELLS_PER_BLOCK), np.uint8)
    is_moving = np.zeros(shape, bool)
    for blob in blobs:
        x, y, width, height = blob.box
        left, top, right, bottom = (
            max(round(edge * CELLS_PER_BLOCK / block_size), 0) for edge in (x, y, x + width, y + height)
        )
        cells[top:bottom, left:right] = 3
        if not blob.settled:
            is_moving[top // 2 : (bottom + 1) // 2, left // 2 : (right + 1) // 2] = True
    coverage = (cells[::2, ::2] | cells[::2, 1::2] << 2 | cells[1::2, ::2] << 4 | cells[1::2, 1::2] << 6).ravel()
    is_listed = coverage > 0
    is_listed[::MAX_SKIP] = True
    indices = np.flatnonzero(is_listed)
    records = np.zeros((PLANE_COUNT, len(indices)), np.uint8)
    records[SKIP_PLANE], records[COVERAGE_PLANE] = np.diff(indices, prepend=0), coverage[indices]
    records[LUMA_PLANE] = ~is_moving.ravel()[indices]
    return records.tobytes()
