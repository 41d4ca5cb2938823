"""Finished tracks: a stream per camera, in which an entry's ID is the time at which its track was ended."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgpack

from sammi.tracking.track import Track
from sammi_services.store.analytics.expiry import get_tracks_key, schedule_expiry
from sammi_services.store.analytics.settings import DAY_MS, AnalyticsSettings
from sammi_services.store.connection import Command, Store
from sammi_services.store.scripts import load_script
from sammi_services.store.versioning import check_version

VERSION = 2
ERASE_BATCH_SIZE = 1000  # tracks per command

_REWIND_SCRIPT = load_script("analytics/rewind_tracks")


class FinishedTrack(NamedTuple):
    cursor: str
    id: int
    since: int  # milliseconds
    until: int
    width: int  # of the frame
    height: int
    trail: list[list[int]]  # milliseconds from `since`, and x and y of the ground point in pixels
    label: str | None = None  # the track's class; version 1 has none


def build_track_writes(
    history_id: str,
    time: int,
    tracks: Sequence[Track],
    size: tuple[int, int],
    clock_offset: float,
    settings: AnalyticsSettings,
) -> Iterator[Command]:
    """Yields the writes for `tracks` that ended at `time`, in milliseconds.

    `clock_offset` is the seconds from the tracks' timestamps to Unix time.
    """
    key = get_tracks_key(history_id)
    if settings.tracks_per_camera:
        for track in tracks:
            trail = [(round((timestamp - track.since) * 1000), round(x), round(y)) for timestamp, x, y in track.trail]
            since, until = (round((timestamp + clock_offset) * 1000) for timestamp in (track.since, track.until))
            record = [VERSION, track.id, since, until, *size, trail, track.label]
            yield ("XADD", key, "MAXLEN", settings.tracks_per_camera, f"{time}-*", "t", msgpack.packb(record))
        yield from schedule_expiry(history_id, key, time + settings.tracks_days * DAY_MS)


async def rewind_tracks(store: Store, history_id: str, time: int) -> None:
    """Lowers later IDs to `time`, in milliseconds, so that new tracks get correct IDs after a backward clock step."""
    await store.durable.call_script(_REWIND_SCRIPT, [get_tracks_key(history_id)], time, timeout=30)


async def read_tracks(
    store: Store, history_id: str, since: int, until: int, after: str | None, count: int
) -> list[FinishedTrack]:
    """Returns up to `count` tracks past the cursor `after` that ended from `since` to before `until`, oldest first.

    Times are milliseconds. Raises NewerFormatError.
    """
    start_id = f"({after}" if after and int(after.partition("-")[0]) >= since else since
    tracks = []
    for cursor, (_, record) in await store.durable.call(
        "XRANGE", get_tracks_key(history_id), start_id, until - 1, "COUNT", count
    ):
        version, *fields = msgpack.unpackb(record)
        check_version("track", version, VERSION)
        tracks.append(FinishedTrack(cursor.decode(), *fields))
    return tracks


async def erase_tracks(store: Store, history_id: str, since: int, until: int) -> int:
    """Deletes the tracks that ended from `since` to before `until`, in milliseconds, and returns their number."""
    key, erased_count = get_tracks_key(history_id), 0
    while entries := await store.durable.call("XRANGE", key, since, until - 1, "COUNT", ERASE_BATCH_SIZE):
        erased_count += await store.durable.call("XDEL", key, *(cursor for cursor, _ in entries))
    return erased_count


async def read_oldest_track_time(store: Store, history_id: str) -> int | None:
    """Returns the time in milliseconds at which the oldest retained track ended, or None."""
    entries = await store.durable.call("XRANGE", get_tracks_key(history_id), "-", "+", "COUNT", 1)
    return int(entries[0][0].partition(b"-")[0]) if entries else None
