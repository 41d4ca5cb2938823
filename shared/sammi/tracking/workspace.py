"""Per-frame scratch buffers of the tracker's kernels."""

from typing import NamedTuple

import numpy as np

from sammi.foreground import CELLS_PER_BLOCK
from sammi.jit.thread_buffers import cache_per_thread
from sammi.tracking.estimate import BAND_COUNT, ESTIMATE_DTYPE, MAX_TRACKS
from sammi.tracking.silhouette import COLUMNS, ROWS

MAX_COMPONENTS = 1024
# The limits of one update's search, in samples. Higher ones follow faster objects, at more cost.
MAX_REACH_X, MAX_REACH_Y, MAX_GROWTH = 32, 32, 2
_PLANE_COUNT = 8
_REPORT_FIELD_COUNT = 15

_COMPONENT_DTYPE = np.dtype(
    [
        *((name, "f8") for name in ("left", "top", "right", "bottom", "area", "moving_area")),  # in cells
        ("top_x", "f8"),  # the column of a cell in its top row
        ("solidity", "f8"),  # area / area of the convex hull
        ("jaggedness", "f8"),  # gaps in the mean row, divided by width / height
        ("is_clipped", "?"),  # it touches the frame's border
        ("is_persistent", "?"),  # one of its tracks has been seen several times
        ("has_moved", "?"),  # one of its tracks has a new displacement
        ("is_excluded", "?"),  # it is too small, or in an ignored area
        ("track_count", "i8"),
        ("has_person", "?"),  # one of those tracks is established as upright
    ],
    align=True,
)


class Workspace(NamedTuple):
    estimates: np.ndarray  # `MAX_TRACKS` records
    packed_estimates: np.ndarray  # the same memory, as uint8
    reports: np.ndarray  # float64 [estimate]: the fields of `reports.Report`
    coverage: np.ndarray  # uint8 [cell row, cell column], up to `MAX_COVERAGE`
    labels: np.ndarray  # int16, of the same shape: an index of `components`, or 0
    residual_labels: np.ndarray  # likewise for `residuals`
    colours: np.ndarray  # float32 [block row, block column]: luma, I, Q, and 1 if stationary; valid where covered
    cells: np.ndarray  # int64 (row, column) of the foreground cells
    queue: np.ndarray  # likewise, for the flood fill
    components: np.ndarray
    residuals: np.ndarray  # components of the foreground that no track explains
    samples: np.ndarray  # float32 [window row, plane, window column]; see `window.py`
    integrals: np.ndarray  # float32 [band, window row, horizontal shift]
    boxes: np.ndarray  # float32 rows of eight boxes' log posteriors, then the first one's shifts and growth


@cache_per_thread
def get_workspace(rows: int, columns: int) -> Workspace:
    """Return this thread's buffers for a grid of `rows` × `columns` blocks."""
    shape = rows * CELLS_PER_BLOCK, columns * CELLS_PER_BLOCK
    window_rows, window_columns = ROWS + 2 * (MAX_REACH_Y + MAX_GROWTH), COLUMNS + 2 * MAX_REACH_X
    estimates = np.zeros(MAX_TRACKS, ESTIMATE_DTYPE)
    box_row_count = (2 * MAX_REACH_Y + 1) * (2 * MAX_GROWTH + 1) * 2 * MAX_REACH_X // COLUMNS
    return Workspace(
        estimates=estimates,
        packed_estimates=estimates.view(np.uint8),
        reports=np.zeros((MAX_TRACKS, _REPORT_FIELD_COUNT)),
        coverage=np.zeros(shape, np.uint8),
        labels=np.zeros(shape, np.int16),
        residual_labels=np.zeros(shape, np.int16),
        colours=np.zeros((rows, columns, 4), np.float32),
        cells=np.empty((shape[0] * shape[1], 2), np.int64),
        queue=np.empty((shape[0] * shape[1], 2), np.int64),
        components=np.zeros(MAX_COMPONENTS, _COMPONENT_DTYPE),
        residuals=np.zeros(MAX_COMPONENTS, _COMPONENT_DTYPE),
        samples=np.zeros((window_rows, _PLANE_COUNT, window_columns), np.float32),
        integrals=np.zeros((BAND_COUNT, window_rows + 1, window_columns), np.float32),
        boxes=np.zeros((box_row_count, COLUMNS + 3), np.float32),
    )
