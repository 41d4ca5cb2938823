"""Heat maps: the time for which each cell of a grid over the view was occupied.

There is a bucket per quarter-hour for recent days, and one per UTC day for the whole retention period. The open buckets
are part of the camera's checkpoint, and each commit overwrites them. A bucket's field is the time of its first sample,
so one that restarts after a lost checkpoint does not overwrite the earlier one.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from sammi.result import Box
from sammi.serialization import deserialize_state, serialize_state
from sammi_services.store.analytics.expiry import schedule_expiry
from sammi_services.store.analytics.settings import (
    DAY_MS,
    MINUTE_MS,
    QUARTER_HOUR_MS,
    AnalyticsSettings,
    get_analytics_settings,
)
from sammi_services.store.connection import Command, Store
from sammi_services.store.generations import get_history_key

VERSION = 1
ROWS, COLUMNS = 48, 64
TICK_MS = 250  # the unit of a cell's value
HASH_SPANS_MS = {QUARTER_HOUR_MS: DAY_MS, DAY_MS: 16 * DAY_MS}  # bucket duration -> the period in one hash
FOOTPRINT_FRACTION = 1 / 4  # the bottom fraction of a box that counts as its ground position

# The time in milliseconds, the duration in ticks, the frame size, and the box of each track.
PositionSample = tuple[int, int, tuple[int, int], list[Box]]


class HeatmapBucket(NamedTuple):
    start_time: int  # of its first sample, in milliseconds
    data: bytes  # the serialized grid of ticks


def _get_hash_key(history_id: str, step: int, time: int) -> str:
    """Hash: a bucket's start time -> its data."""
    return get_history_key(history_id, f"heat:{step // MINUTE_MS}:{(time - time % HASH_SPANS_MS[step]) // DAY_MS}")


class HeatmapWriter:
    """Accumulates one history's open buckets. `state` is from `get_state`, or None."""

    def __init__(self, history_id: str, state: Any, settings: AnalyticsSettings) -> None:
        self._history_id, self._settings = history_id, settings
        self._open_buckets = {step: HeatmapBucket(*bucket) for step, bucket in (state or {}).items()}
        self._grids: dict[int, np.ndarray] = {}  # the decoded open buckets, from their first write on

    def build_commands(self, samples: Sequence[PositionSample]) -> Iterator[Command]:
        """Yields the writes that add `samples`, which are in time order."""
        for _, group in groupby(samples, lambda sample: sample[0] // QUARTER_HOUR_MS):
            bucket_samples = list(group)
            yield from self.add_grid(bucket_samples[0][0], _accumulate_grid(bucket_samples))

    def add_grid(self, time: int, ticks: np.ndarray) -> Iterator[Command]:
        """Yields the writes that add a grid of ticks to the buckets that contain `time`, in milliseconds."""
        settings = self._settings
        for step, days in ((QUARTER_HOUR_MS, settings.fine_days), (DAY_MS, settings.analytics_days)):
            old, key = self._open_buckets.get(step), _get_hash_key(self._history_id, step, time)
            if old and old.start_time // step == time // step:
                old_grid = self._grids[step] if step in self._grids else deserialize_state("heat", VERSION, old.data)
                start_time, self._grids[step] = old.start_time, old_grid + ticks
            else:
                start_time, self._grids[step] = time, ticks
            new = HeatmapBucket(start_time, serialize_state("heat", VERSION, self._grids[step]))
            self._open_buckets[step] = new
            yield ("HSET", key, *new)
            yield from schedule_expiry(
                self._history_id, key, time - time % HASH_SPANS_MS[step] + HASH_SPANS_MS[step] + days * DAY_MS
            )

    def get_state(self) -> Any:
        """Returns the open buckets, for the checkpoint."""
        return dict(self._open_buckets)


def _accumulate_grid(samples: Sequence[PositionSample]) -> np.ndarray:
    table = np.array([(ticks, *size, *box) for _, ticks, size, boxes in samples for box in boxes])
    ticks, frame_width, frame_height, x, y, width, height = table.T
    top, bottom = _compute_cell_ranges(
        (y + height * (1 - FOOTPRINT_FRACTION)) / frame_height, (y + height) / frame_height, ROWS
    )
    left, right = _compute_cell_ranges(x / frame_width, (x + width) / frame_width, COLUMNS)
    # The two-dimensional prefix sum of signed values at a rectangle's corners fills the rectangle.
    corners = np.zeros((ROWS + 1, COLUMNS + 1), np.int64)
    for rows, columns, sign in ((top, left, 1), (top, right, -1), (bottom, left, -1), (bottom, right, 1)):
        np.add.at(corners, (rows, columns), sign * ticks)
    return corners.cumsum(0).cumsum(1)[:-1, :-1].astype(np.uint32)


def _compute_cell_ranges(low: np.ndarray, high: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the half-open cell ranges for fractions of the view. Each is non-empty and within the grid."""
    end = np.minimum(np.maximum(np.rint(high * count).astype(int), 1), count)  # several times faster than `clip`
    return np.minimum(np.maximum(np.rint(low * count).astype(int), 0), end - 1), end


def align_to_buckets(since: int, until: int, now: int) -> tuple[int, int]:
    """Returns the smallest range of complete buckets that contains `since` to `until`. Times are milliseconds."""
    fine_start = (now // DAY_MS - get_analytics_settings().fine_days) * DAY_MS
    since_step, until_step = (QUARTER_HOUR_MS if time >= fine_start else DAY_MS for time in (since, until))
    return since - since % since_step, until + -until % until_step


async def read_buckets(store: Store, history_id: str, since: int, until: int) -> list[bytes]:
    """Returns the serialized day and quarter-hour buckets of a range from `align_to_buckets`."""
    first_day = min(since + -since % DAY_MS, until)
    last_day = max(first_day, until - until % DAY_MS)
    parts = ((QUARTER_HOUR_MS, since, first_day), (DAY_MS, first_day, last_day), (QUARTER_HOUR_MS, last_day, until))
    reads = [
        (_get_hash_key(history_id, step, time), start, end)
        for step, start, end in parts
        if start < end
        for time in range(start - start % HASH_SPANS_MS[step], end, HASH_SPANS_MS[step])
    ]
    replies = await store.durable.run([("HGETALL", key) for key, _, _ in reads], timeout=10)
    return [
        bucket
        for (_, start, end), reply in zip(reads, replies, strict=True)
        for start_time, bucket in zip(reply[::2], reply[1::2], strict=True)
        if start <= int(start_time) < end
    ]


def sum_buckets(buckets: Sequence[bytes]) -> np.ndarray:
    """Returns the occupied seconds in each cell. Raises CheckpointError or NewerFormatError."""
    total = np.zeros((ROWS, COLUMNS))
    for bucket in buckets:
        total += deserialize_state("heat", VERSION, bucket)
    return total * TICK_MS / 1000
