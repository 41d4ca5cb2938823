"""Reads a camera's recent frames and live results, for the live view and evidence.

A frame's ID is its stream timestamp in milliseconds, and its result has the same ID. Block ages and tracks are
published only while a client watches the camera, so an unwatched camera has no overhead.
"""

import time
from collections.abc import AsyncIterator
from typing import Any, NamedTuple

import numpy as np

from sammi.result import FrameResult
from sammi.serialization import deserialize_state, serialize_state
from sammi_services.store import keys
from sammi_services.store.connection import Store
from sammi_services.store.scripts import load_script
from sammi_services.store.streams import Entry, read_last_entry, read_last_id

AGES_VERSION = 1
WATCH_SECONDS = 5  # for which live results are published after a client's last request
_PAGE_SIZE = 32  # entries per read
_MAX_SCANNED_ENTRIES = 8  # when the newest entries are not frames
_MAX_RESULT_AGE_MS = 2000  # before the newest detector result; an older live result was published for another client

_WATCH_SCRIPT = load_script("live/watch", WATCH_MS=WATCH_SECONDS * 1000)
_LIST_WATCHED_SCRIPT = load_script("live/list_watched", WATCH_MS=WATCH_SECONDS * 1000)


class Frame(NamedTuple):
    id: int
    jpeg: bytes

    @property
    def timestamp(self) -> float:
        """Seconds on the stream clock."""
        return self.id / 1000


class LiveResult(NamedTuple):
    """The output of the detector and the rules for one frame."""

    id: int
    result: FrameResult  # its timestamp, and the times in `scene`, are wall-clock times
    scene: dict[str, Any]  # the rules' tracks, objects and counts, as JSON data
    ages: np.ndarray | None  # seconds per block; present about once a second


def to_frame_id(timestamp: float) -> int:
    """Returns the frame ID for a stream timestamp in seconds."""
    return round(timestamp * 1000)


async def read_latest_frame(store: Store, camera: str, max_id: int | None = None) -> Frame | None:
    """Returns the newest retained frame, with an ID up to `max_id` if that is given, or None."""
    for count in (1, _MAX_SCANNED_ENTRIES):
        reply = await store.volatile.call("XREVRANGE", keys.get_frames_key(camera), max_id or "+", "-", "COUNT", count)
        if frames := _parse_frames(reply):
            return frames[0]
    return None


async def read_frame(store: Store, camera: str, frame_id: int) -> Frame | None:
    """Returns the retained frame whose ID, or else whose wall-clock time in milliseconds, is `frame_id`, or None."""
    key = keys.get_frames_key(camera)
    frames = _parse_frames(await store.volatile.call("XRANGE", key, frame_id, frame_id))
    if not frames and (last_entry := await read_last_entry(store.volatile, key)) and frame_id > last_entry.offset != 0:
        stream_id = frame_id - last_entry.offset
        frames = _parse_frames(await store.volatile.call("XRANGE", key, stream_id, stream_id))
    return frames[0] if frames else None


async def read_nearest_frame(store: Store, camera: str, frame_id: int) -> Frame | None:
    """Returns the result of `read_frame`, or else the nearer of the retained frames on both sides of `frame_id`."""
    if frame := await read_frame(store, camera, frame_id):
        return frame
    key = keys.get_frames_key(camera)
    last_entry = await read_last_entry(store.volatile, key)
    for stream_id in dict.fromkeys([frame_id, max(frame_id - last_entry.offset, 0)] if last_entry else []):
        reads = [("XREVRANGE", key, stream_id, "-", "COUNT", 1), ("XRANGE", key, stream_id, "+", "COUNT", 1)]
        neighbours = [frame for reply in await store.volatile.run(reads) for frame in _parse_frames(reply)]
        if len(neighbours) == 2:
            return min(neighbours, key=lambda frame: abs(frame.id - stream_id))
    return None


async def iterate_frames(store: Store, camera: str, first_id: int, last_id: int) -> AsyncIterator[Frame]:
    """Yields the retained frames with IDs from `first_id` to `last_id`, inclusive."""
    key = keys.get_frames_key(camera)
    while reply := await store.volatile.call("XRANGE", key, max(first_id, 0), last_id, "COUNT", _PAGE_SIZE):
        for frame in _parse_frames(reply):
            yield frame
        first_id = Entry.parse(reply[-1]).id + 1


async def iterate_live_results(store: Store, camera: str) -> AsyncIterator[LiveResult | None]:
    """Yields each frame's result, starting about a second after the call, and None after each second without one.

    A consumer that falls behind skips to the newest results.
    """
    key, watched_at = keys.get_live_key(camera), float("-inf")
    position = await read_last_id(store.volatile, key)
    while True:
        if time.monotonic() - watched_at > WATCH_SECONDS / 3:
            await _mark_watched(store, camera)
            watched_at = time.monotonic()
        reply = await store.volatile.call("XREAD", "BLOCK", 1000, "STREAMS", key, position, timeout=4)
        if not reply:
            yield None
            continue
        for entry in map(Entry.parse, reply[0][1][-_PAGE_SIZE:]):
            position = entry.id
            yield _build_live_result(entry, entry.data)


async def wait_for_live_result(store: Store, camera: str, after_id: int, timeout: float) -> LiveResult | None:
    """Returns the newest result with an ID above `after_id`, without ages, or None after `timeout` seconds."""
    await _mark_watched(store, camera)
    after_id = max(after_id, await read_last_id(store.volatile, keys.get_results_key(camera)) - _MAX_RESULT_AGE_MS)
    block_ms, key = max(1, round(timeout * 1000)), keys.get_live_key(camera)
    reply = await store.volatile.call("XREAD", "BLOCK", block_ms, "STREAMS", key, after_id, timeout=timeout + 3)
    return _build_live_result(Entry.parse(reply[0][1][-1]), b"") if reply else None


async def read_watched_cameras(store: Store) -> set[str]:
    """Returns the cameras that a client has watched within WATCH_SECONDS."""
    return {camera.decode() for camera in await store.volatile.call_script(_LIST_WATCHED_SCRIPT, [keys.WATCHED])}


def pack_ages(ages: np.ndarray) -> bytes:
    """Returns the block ages, in seconds, serialized as a stream entry's data."""
    return serialize_state("ages", AGES_VERSION, ages.astype(np.float32))


async def _mark_watched(store: Store, camera: str) -> None:
    await store.volatile.call_script(_WATCH_SCRIPT, [keys.WATCHED], camera)


def _build_live_result(entry: Entry, packed_ages: bytes) -> LiveResult:
    packed_result, scene = entry.detail
    result = FrameResult.unpack(packed_result)
    result.timestamp = entry.wall_time
    ages = deserialize_state("ages", AGES_VERSION, packed_ages) if packed_ages else None
    return LiveResult(entry.id, result, scene, ages)


def _parse_frames(reply: list[Any]) -> list[Frame]:
    return [Frame(entry.id, entry.data) for entry in map(Entry.parse, reply) if entry.entry_type == "frame"]
