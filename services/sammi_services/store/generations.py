"""Separates the histories of cameras that have had the same ID. Generation 1 is the first such camera."""

import json
from collections.abc import Collection
from typing import NamedTuple

from sammi_services.store import keys
from sammi_services.store.camera_list import CameraList
from sammi_services.store.connection import Store
from sammi_services.store.feed.append import get_camera_index_key
from sammi_services.store.versioning import parse_versioned_json

VERSION = 1
DELETIONS = keys.build_site_key("deletions")  # hash: camera -> where each deleted generation's history ends
MAX_TIME = 1 << 52  # milliseconds; later than any event


class Boundary(NamedTuple):
    """The end of one generation's history."""

    cursor: str  # of the feed, after its last event
    time: int  # milliseconds; of its last frame or evidence record
    sequence: int  # of its last event; the next generation continues from it
    position: int = 0  # in its stream of results; identifies a deletion that is recorded twice


_FIRST, _LAST = Boundary("0-0", 0, 0), Boundary(f"{MAX_TIME}-0", MAX_TIME, 0)


class Generation(NamedTuple):
    """One camera's history: everything after `start`, up to and including `end`."""

    camera: str
    number: int
    start: Boundary = _FIRST
    end: Boundary = _LAST

    @property
    def history_id(self) -> str:
        """The ID of its analytics; see `get_history_key`."""
        return self.camera if self.number == 1 else f"{self.camera}/{self.number}"


def get_history_key(history_id: str, name: str) -> str:
    """Returns a key in the camera's hash slot that no other generation shares."""
    camera, _, number = history_id.partition("/")
    return keys.build_camera_key(camera, f"generation:{number}:{name}" if number else name)


async def record_deletion(store: Store, camera: str, end: Boundary) -> None:
    """Ends the camera's current generation. Only its events worker calls this, and may repeat the call."""
    [boundaries] = (await _read_boundaries(store, [camera])).values()
    if not boundaries or boundaries[-1].position != end.position:
        record = {"version": VERSION, "boundaries": [boundary._asdict() for boundary in (*boundaries, end)]}
        await store.durable.call("HSET", DELETIONS, camera, json.dumps(record))


async def read_current_generation(store: Store, camera: str) -> Generation:
    """Returns the generation that follows the last recorded deletion. Raises NewerFormatError."""
    [boundaries] = (await _read_boundaries(store, [camera])).values()
    return _create_generation(camera, boundaries, len(boundaries) + 1)


async def select_generations(
    camera_list: CameraList, cameras: Collection[str], number: int | None = None
) -> dict[str, Generation]:
    """Returns generation `number` of each camera, which is empty if there is none. Raises NewerFormatError.

    By default it is the existing camera's or, if the ID is not in use, that of the last camera that had it.
    """
    existing = await camera_list.get_cameras()
    selected = {}
    for camera, boundaries in (await _read_boundaries(camera_list.store, cameras)).items():
        if camera in camera_list.removed:  # the events worker has yet to record this deletion
            boundaries.append(_LAST)
        latest = max(len(boundaries) + (camera in existing), 1)
        selected[camera] = _create_generation(camera, boundaries, number or latest)
    return selected


async def find_cameras_with_history(camera_list: CameraList, cameras: Collection[str]) -> set[str]:
    """Returns those of `cameras` that have been deleted before, or that have events. Raises NewerFormatError."""
    await camera_list.get_cameras()
    pending_cleanup = camera_list.removed
    boundaries = await _read_boundaries(camera_list.store, cameras)
    index_exists = await camera_list.store.durable.run([("EXISTS", get_camera_index_key(name)) for name in boundaries])
    return {
        camera
        for camera, has_events in zip(boundaries, index_exists, strict=True)
        if has_events or boundaries[camera] or camera in pending_cleanup
    }


def _create_generation(camera: str, boundaries: list[Boundary], number: int) -> Generation:
    edges = [_FIRST, *boundaries, _LAST]
    return Generation(camera, number, edges[min(number - 1, len(edges) - 1)], edges[min(number, len(edges) - 1)])


async def _read_boundaries(store: Store, cameras: Collection[str]) -> dict[str, list[Boundary]]:
    records = await store.durable.call("HMGET", DELETIONS, *cameras) if cameras else []
    return {camera: _parse_record(record) if record else [] for camera, record in zip(cameras, records, strict=True)}


def _parse_record(record: bytes) -> list[Boundary]:
    return [Boundary(**fields) for fields in parse_versioned_json("camera deletion", record, VERSION)["boundaries"]]
