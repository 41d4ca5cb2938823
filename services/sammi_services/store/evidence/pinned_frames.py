"""Frames that are copied from a camera's stream, so that trimming does not delete them.

They are copied within the volatile Redis, to one hash per camera with the fields "subject frame_id rank". Rank 0 is a
frame range's snapshot, and each further rank doubles the frame rate around it. At the camera's budget the highest ranks
are evicted first, so clips lose frame rate before any snapshot is lost.

The lowest ranks are also copied to the durable Redis, so that they survive a restart of the volatile one.
"""

import json
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from sammi_services.store import keys
from sammi_services.store.connection import Command, Database, Store
from sammi_services.store.evidence.record import FrameRange
from sammi_services.store.live import Frame
from sammi_services.store.scripts import load_script

RANK_INTERVALS_MS = (2000, 1000, 500, 250)  # between the frames of ranks 1 and up
MAX_FRAMES = 512  # of one camera
MIN_FRAMES = 2  # snapshots that are pinned regardless of the budget
TTL_SECONDS = 86400  # after the camera's last change of pins
MAX_BACKUP_RANK = 1  # the highest rank that is copied to the durable Redis
BACKUP_CLIP_FRACTION = 1 / 4  # of a camera's budget, beyond which only rank 0 is copied

_PIN_SCRIPT = load_script("evidence/pin_frames", MAX_FRAMES=MAX_FRAMES, MIN_FRAMES=MIN_FRAMES, TTL_SECONDS=TTL_SECONDS)
_REPLACE_SCRIPT = load_script("evidence/replace_pin")


def get_pins_key(camera: str) -> str:
    """Returns the key of the camera's hash of pins in the volatile Redis."""
    return keys.build_camera_key(camera, "evidence:pins")


def get_backup_key(camera: str) -> str:
    """Returns the key of the durable hash that stores copies of the camera's pins, under the same fields."""
    return keys.build_camera_key(camera, "evidence:pins:backup")


async def pin_frames(
    store: Store,
    camera: str,
    frame_ranges: Iterable[tuple[str, FrameRange]],
    retained_subjects: Collection[str],
    position: int,
    budget_bytes: int,
    optional_ranges: Iterable[tuple[str, FrameRange]] = (),
) -> None:
    """Pins each subject's frames up to the ID `position`, and deletes the pins of those not in `retained_subjects`.

    The snapshots of `optional_ranges` have rank 1, so they never displace another snapshot.
    """
    slots = sorted(
        (max(rank, min_rank), *slot)
        for min_rank, ranges in enumerate((frame_ranges, optional_ranges))
        for subject, frame_range in ranges
        if subject in retained_subjects
        for rank, *slot in _iterate_slots(subject, frame_range, position)
    )
    arguments = (budget_bytes, position, json.dumps(list(retained_subjects)), json.dumps(slots[:MAX_FRAMES]))
    await store.volatile.call_script(_PIN_SCRIPT, [keys.get_frames_key(camera), get_pins_key(camera)], *arguments)
    if store.volatile.url != store.durable.url:
        await _update_backup(store, camera, retained_subjects, position, budget_bytes)


async def read_pinned_frames(store: Store, camera: str, subject: str, first_id: int, last_id: int) -> list[Frame]:
    """Returns the subject's pinned frames with IDs from `first_id` to `last_id`, in order, from both Redis roles."""
    jpegs: dict[int, bytes] = {}
    for database, key in _list_locations(store, camera):
        pins = [
            pin
            for pin in await _list_pins(database, key)
            if pin.subject == subject and first_id <= pin.frame_id <= last_id and pin.frame_id not in jpegs
        ]
        replies = await database.call("HMGET", key, *(pin.field for pin in pins), timeout=30) if pins else []
        jpegs |= {pin.frame_id: jpeg for pin, jpeg in zip(pins, replies, strict=True) if jpeg}
    return [Frame(*item) for item in sorted(jpegs.items())]


async def list_snapshots(store: Store, cameras: Collection[str]) -> dict[str, dict[int, list[str]]]:
    """Returns the fields of the pins of rank 0, by camera and frame ID."""
    replies = await store.volatile.run([("HKEYS", get_pins_key(camera)) for camera in cameras])
    snapshots: dict[str, dict[int, list[str]]] = {}
    for camera, fields in zip(cameras, replies, strict=True):
        for pin in _parse_pins(fields):
            if pin.rank == 0:
                snapshots.setdefault(camera, {}).setdefault(pin.frame_id, []).append(pin.field)
    return snapshots


async def replace_pins(store: Store, camera: str, fields: Collection[str], jpeg: bytes) -> None:
    """Stores `jpeg` in those of `fields` that exist, in both Redis roles."""
    for database, key in _list_locations(store, camera):
        for field in fields:
            await database.call_script(_REPLACE_SCRIPT, [key], field, jpeg)


async def release_pins(store: Store, camera: str, subject: str) -> None:
    """Deletes the subject's pins from both Redis roles."""
    for database, key in _list_locations(store, camera):
        if fields := [pin.field for pin in await _list_pins(database, key) if pin.subject == subject]:
            await database.call("HDEL", key, *fields)


class _Pin(NamedTuple):
    rank: int
    frame_id: int
    subject: str

    @property
    def field(self) -> str:
        return f"{self.subject} {self.frame_id} {self.rank}"


def _list_locations(store: Store, camera: str) -> list[tuple[Database, str]]:
    return [(store.volatile, get_pins_key(camera)), (store.durable, get_backup_key(camera))]


async def _list_pins(database: Database, key: str) -> list[_Pin]:
    return _parse_pins(await database.call("HKEYS", key))


def _parse_pins(fields: Iterable[bytes]) -> list[_Pin]:
    parts = (field.decode().split() for field in fields)
    return [_Pin(int(rank), int(frame_id), subject) for subject, frame_id, rank in parts]


async def _read_sizes(database: Database, key: str) -> dict[_Pin, int]:
    pins = [pin for pin in await _list_pins(database, key) if pin.rank <= MAX_BACKUP_RANK]
    return dict(zip(pins, await database.run([("HSTRLEN", key, pin.field) for pin in pins]), strict=True))


async def _update_backup(
    store: Store, camera: str, retained_subjects: Collection[str], position: int, budget_bytes: int
) -> None:
    """Copies new pins, and deletes the copies that exceed `budget_bytes` or whose subject is not retained."""
    key = get_backup_key(camera)
    copied_sizes = await _read_sizes(store.durable, key)
    selected: set[_Pin] = set()
    total_bytes = 0
    for pin, size in sorted((await _read_sizes(store.volatile, get_pins_key(camera)) | copied_sizes).items()):
        if pin.subject in retained_subjects or pin.frame_id > position:
            max_bytes = budget_bytes * BACKUP_CLIP_FRACTION if pin.rank else budget_bytes
            is_within_budget = total_bytes + size <= max_bytes and len(selected) < MAX_FRAMES
            if is_within_budget or (pin.rank == 0 and len(selected) < MIN_FRAMES):
                selected.add(pin)
                total_bytes += size
    writes: list[Command] = [("HDEL", key, pin.field) for pin in copied_sizes.keys() - selected]
    if fields := [pin.field for pin in selected - copied_sizes.keys()]:
        jpegs = await store.volatile.call("HMGET", get_pins_key(camera), *fields)
        writes += [("HSET", key, field, jpeg) for field, jpeg in zip(fields, jpegs, strict=True) if jpeg]
    if selected:
        writes.append(("EXPIRE", key, TTL_SECONDS))
    await store.durable.run(writes)


def _iterate_slots(subject: str, frame_range: FrameRange, position: int) -> Iterator[tuple[int, str, str, str, str]]:
    """Yields a rank, the subject, and the first, target and last ID in which to find one frame.

    The IDs are strings, because Lua would round them when it formats numbers.
    """
    target_id = frame_range.snapshot_id
    first_id, last_id = max(frame_range.first_id, 0), min(frame_range.last_id, position)
    yield 0, subject, str(first_id), str(max(target_id, 0)), str(last_id)
    min_interval = RANK_INTERVALS_MS[-1]
    for frame_id in range(first_id + (target_id - first_id) % min_interval, last_id + 1, min_interval):
        if frame_id != target_id:
            rank = next(
                rank for rank, interval in enumerate(RANK_INTERVALS_MS, 1) if (frame_id - target_id) % interval == 0
            )
            yield rank, subject, str(max(frame_id - min_interval + 1, 0)), str(frame_id), str(frame_id)
