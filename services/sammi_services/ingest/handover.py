"""Moves a camera between ingest workers without losing frames: the successor connects before the owner disconnects."""

import time
from collections.abc import Collection, Sequence
from typing import NamedTuple

from sammi_services.coordination.membership import Membership
from sammi_services.ingest.reader import (
    BufferedFrame,
    CameraReader,
    FrameBuffer,
    ReaderSettings,
    RetryLimiter,
    get_reader_settings,
)
from sammi_services.store.cameras import Camera
from sammi_services.store.standby import announce_standby, read_standby_workers
from sammi_services.store.streams import Entry

TIMEOUT_SECONDS = 5  # how long an owner waits for its successor's first frame
MAX_INTERVAL_RATIO = 1.5  # a longer interval across the handover, relative to the previous one, is a gap
MIN_INTERVAL_SECONDS = 0.1  # a lower bound, since the intervals within a burst do not reflect the frame rate


class Standby(NamedTuple):
    source: ReaderSettings
    buffer: FrameBuffer
    reader: CameraReader | None  # None for a push camera, whose frames wait in its inbox


class Handovers:
    """One worker's standby connections to incoming cameras, and its deadlines for outgoing cameras."""

    def __init__(self, membership: Membership, limiter: RetryLimiter) -> None:
        self._membership, self._limiter = membership, limiter
        self._standbys: dict[str, Standby] = {}
        self._unannounced: set[str] = set()
        self._deadlines: dict[str, float] = {}
        self._version: tuple[int, int] | None = None  # the `Membership.version` of `_standbys`

    async def prepare_incoming(self) -> None:
        """Connect to cameras that are about to move here, and announce those that are ready to their owners."""
        membership = self._membership
        if self._version != membership.version:
            self._version = membership.version
            self._reconcile_standbys()
        ready = [camera for camera in self._unannounced if _is_ready(self._standbys[camera])]
        self._unannounced -= await announce_standby(membership.store, ready, membership.name, TIMEOUT_SECONDS)

    async def select_ready(self, cameras: Collection[str]) -> set[str]:
        """Return those of the outgoing `cameras` whose successor is ready, or has had TIMEOUT_SECONDS."""
        now, assignments = time.monotonic(), self._membership.lease_table.assignments
        self._deadlines = {camera: self._deadlines.get(camera, now + TIMEOUT_SECONDS) for camera in cameras}
        standby_workers = await read_standby_workers(self._membership.store, list(cameras))
        return {
            camera
            for camera in cameras
            if standby_workers.get(camera) == assignments[camera].target_owner or now > self._deadlines[camera]
        }

    def pop_standby(self, camera: Camera) -> Standby | None:
        """Remove and return the camera's standby, if it has one that works and has the current source settings."""
        standby = self._standbys.get(camera.config.id)
        is_usable = standby and not standby.buffer.has_failed and camera.config.enabled
        if standby and is_usable and standby.source == get_reader_settings(camera.config):
            self._unannounced.discard(camera.config.id)
            return self._standbys.pop(camera.config.id)
        self._close_standby(camera.config.id)
        return None

    def _reconcile_standbys(self) -> None:
        membership = self._membership
        assigned = {
            camera: assignment
            for camera, assignment in membership.lease_table.assignments.items()
            if assignment.target_owner == membership.name
        }
        for camera in self._standbys.keys() - assigned.keys():
            self._close_standby(camera)
        for camera in assigned.keys() & membership.camera_list.cameras.keys() - self._standbys.keys():
            if assigned[camera].owner != membership.name:
                config, buffer = membership.camera_list.cameras[camera].config, FrameBuffer()
                reader = (
                    None if config.is_push_source or not config.enabled else CameraReader(config, buffer, self._limiter)
                )
                self._standbys[camera] = Standby(get_reader_settings(config), buffer, reader)
                self._unannounced.add(camera)

    def _close_standby(self, camera: str) -> None:
        self._unannounced.discard(camera)
        if (standby := self._standbys.pop(camera, None)) and standby.reader:
            standby.reader.close()


def select_unstored(frames: Sequence[BufferedFrame], last_entry: Entry) -> tuple[list[BufferedFrame], bool]:
    """Return the buffered `frames` that follow the stream's `last_entry`, and whether they are contiguous with it."""
    last_received_at = last_entry.wall_time - time.time() + time.monotonic()
    # Matching by content works whatever the difference between the two hosts' clocks.
    if match_indexes := [index for index, frame in enumerate(frames) if frame.jpeg == last_entry.data]:
        index = min(match_indexes, key=lambda index: abs(frames[index].received_at - last_received_at))
        return list(frames)[index + 1 :], True
    interval = max((last_entry.id - last_entry.previous_id) / 1000, MIN_INTERVAL_SECONDS)
    is_contiguous = bool(frames) and frames[0].received_at - last_received_at <= MAX_INTERVAL_RATIO * interval
    return [frame for frame in frames if frame.received_at > last_received_at], is_contiguous


def _is_ready(standby: Standby) -> bool:
    # A camera that accepts one connection rejects the standby, and waiting longer would not help.
    return not standby.reader or bool(standby.buffer.frames) or standby.buffer.has_failed
