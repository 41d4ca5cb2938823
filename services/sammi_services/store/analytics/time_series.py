"""Counts over time, for a line, a zone or a whole camera.

A series has two resolutions: a row per minute for recent days, and a row per quarter-hour for the whole retention
period. Every UTC offset is a multiple of 15 minutes, so any local hour, day or month is a sum of complete rows. Rows
are packed in Redis strings, the chunks, which a commit increments with BITFIELD and NumPy reads directly.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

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
from sammi_services.store.retention_clock import read_retention_time

VERSION = 1  # in the keys' names
ROWS_PER_CHUNK = 1440  # a day of minutes, or 15 days of quarter-hours

SeriesType = Literal["camera", "line", "zone"]

# Durations are milliseconds. A field named `max_...` stores the maximum of its inputs, and the others their sum.
LAYOUTS: dict[SeriesType, np.dtype] = {
    "camera": np.dtype([("observed", ">u4"), ("tracks", ">u2")]),
    "line": np.dtype([("observed", ">u4"), ("left", ">u2"), ("right", ">u2")]),
    "zone": np.dtype(
        [
            ("observed", ">u4"),
            ("presence", ">u4"),  # occupancy times its duration
            ("occupied", ">u4"),
            ("max_occupancy", ">u2"),
            ("visits", ">u2"),
            ("dwell", ">u4"),
            ("max_dwell", ">u4"),
        ]
    ),
}
# Series type -> field -> its BITFIELD type and its offset in bits.
_BITFIELDS = {
    series_type: {name: (f"u{8 * field[0].itemsize}", 8 * field[1]) for name, field in (layout.fields or {}).items()}
    for series_type, layout in LAYOUTS.items()
}


class Series(NamedTuple):
    series_type: SeriesType
    name: str = ""


class Chunk(NamedTuple):
    """ROWS_PER_CHUNK packed rows, from the time `start` in milliseconds."""

    start: int
    data: bytes


def _get_index_key(history_id: str) -> str:
    """Sorted set: "series_type:name", by the last minute that has a count."""
    return get_history_key(history_id, f"analytics:{VERSION}:series")


def get_chunk_key(history_id: str, series: Series, step: int, start: int) -> str:
    """Returns the key of the chunk that begins at `start`, with rows of `step`, both in milliseconds."""
    return get_history_key(
        history_id, f"analytics:{VERSION}:{step // MINUTE_MS}:{start // DAY_MS}:{series.series_type}:{series.name}"
    )


class SeriesWriter:
    """Builds the writes for one history's series."""

    def __init__(self, history_id: str, settings: AnalyticsSettings) -> None:
        self._history_id, self._settings = history_id, settings
        self._allocated: dict[tuple[Series, int], int] = {}  # the start of the last chunk that was allocated
        self._indexed: dict[Series, int] = {}

    def build_commands(self, counts: Mapping[tuple[Series, int], Mapping[str, int]]) -> Iterator[Command]:
        """Yields the writes that add `counts`, which are field values by series and minute start, in milliseconds."""
        settings, history_id = self._settings, self._history_id
        for (series, minute), fields in counts.items():
            row_bits = 8 * LAYOUTS[series.series_type].itemsize
            for step, days in ((MINUTE_MS, settings.fine_days), (QUARTER_HOUR_MS, settings.analytics_days)):
                start = minute - minute % (ROWS_PER_CHUNK * step)
                key, row_offset = get_chunk_key(history_id, series, step, start), (minute - start) // step * row_bits
                command: list[object] = ["BITFIELD", key, "OVERFLOW", "SAT"]
                for name, value in fields.items():
                    field_type, offset = _BITFIELDS[series.series_type][name]
                    if name.startswith("max_"):  # saturating at 0, max(stored - value, 0) + value is the maximum
                        command += ("INCRBY", field_type, row_offset + offset, -value)
                    command += ("INCRBY", field_type, row_offset + offset, value)
                if self._allocated.get((series, step)) == start:
                    yield tuple(command)
                else:
                    self._allocated[series, step] = start
                    # Writing the last bit allocates the exact size. Redis would otherwise double a growing string.
                    yield (*command, "INCRBY", "u1", ROWS_PER_CHUNK * row_bits - 1, 0)
                    yield from schedule_expiry(history_id, key, start + ROWS_PER_CHUNK * step + days * DAY_MS)
        if new_minutes := {
            series: minute for series, minute in sorted(counts) if minute > self._indexed.get(series, 0)
        }:
            self._indexed |= new_minutes
            latest, retention_ms = (
                max(new_minutes.values()),
                settings.analytics_days * DAY_MS + ROWS_PER_CHUNK * QUARTER_HOUR_MS,
            )
            members = (argument for series, minute in new_minutes.items() for argument in (minute, ":".join(series)))
            yield ("ZADD", _get_index_key(history_id), "GT", *members)
            yield from schedule_expiry(history_id, _get_index_key(history_id), latest + retention_ms)


async def read_series_names(store: Store, history_ids: Sequence[str], series_type: SeriesType) -> list[dict[str, int]]:
    """Returns, for each history, the last counted minute in milliseconds by series name."""
    min_time = (
        await read_retention_time(store)
        - get_analytics_settings().analytics_days * DAY_MS
        - ROWS_PER_CHUNK * QUARTER_HOUR_MS
    )
    replies = await store.durable.run(
        [("ZRANGEBYSCORE", _get_index_key(history_id), min_time, "+inf", "WITHSCORES") for history_id in history_ids]
    )
    prefix = f"{series_type}:".encode()
    return [
        {
            member[len(prefix) :].decode(): int(minute)
            for member, minute in zip(reply[::2], reply[1::2], strict=True)
            if member.startswith(prefix)
        }
        for reply in replies
    ]


def get_chunk_starts(step: int, since: int, until: int) -> range:
    """Returns the start times of the chunks that cover `since` to `until`. All values are milliseconds."""
    return range(since - since % (ROWS_PER_CHUNK * step), until, ROWS_PER_CHUNK * step)


async def read_chunks(store: Store, history_id: str, series: Series, step: int, since: int, until: int) -> list[Chunk]:
    """Returns the existing chunks that cover `since` to `until`, in order. All times are milliseconds."""
    starts = get_chunk_starts(step, since, until)
    if not starts:
        return []
    strings = await store.durable.call("MGET", *(get_chunk_key(history_id, series, step, start) for start in starts))
    return [Chunk(start, data) for start, data in zip(starts, strings, strict=True) if data]


def sum_chunks(chunks: Sequence[Chunk], series_type: SeriesType, step: int, edges: np.ndarray) -> dict[str, np.ndarray]:
    """Returns each field's sum or maximum between consecutive `edges`, which are increasing multiples of `step`."""
    layout, first = LAYOUTS[series_type], chunks[0].start if chunks else 0
    # An extra row of zeros represents all times after the last chunk.
    table = np.zeros((chunks[-1].start - first) // step + ROWS_PER_CHUNK + 1 if chunks else 1, layout)
    for start, data in chunks:
        offset = (start - first) // step * layout.itemsize
        table.view(np.uint8)[offset : offset + len(data)] = np.frombuffer(data, np.uint8)
    row_indexes = ((edges - first) // step).clip(0, len(table) - 1)
    totals = {}
    for name in _BITFIELDS[series_type]:
        combine = np.maximum if name.startswith("max_") else np.add
        totals[name] = combine.reduceat(table[name], row_indexes, dtype=np.int64)[:-1] * (
            row_indexes[1:] > row_indexes[:-1]
        )
    return totals
