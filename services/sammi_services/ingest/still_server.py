"""Decodes full-size stills of reduced frames, from compressed packets that stay in this worker's memory."""

import asyncio
import time
from collections import Counter
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import structlog

from sammi_services.store import stills
from sammi_services.store.connection import RedisUnavailableError, Store
from sammi_services.store.evidence import pinned_frames
lazy from sammi.sources.packet_history import StillDecoder  # HTTP cameras do not need FFmpeg's memory

if TYPE_CHECKING:
    from sammi.sources.packet_history import FrameSource

HISTORY_SECONDS, HISTORY_BYTES = 30, 64 << 20  # of one camera's packets
PIN_DELAY_SECONDS = 18  # most candidates end sooner, and their pinned snapshots are never decoded
MAINTENANCE_INTERVAL_SECONDS = 4
DECODER_IDLE_SECONDS = 5  # after which a camera's still decoder and its cached stills are freed
MAX_CACHED_STILLS = 4  # per camera, for viewers who request the same frames
MAX_WAITING_REQUESTS = 8  # per camera; a further request gets no still

log = structlog.get_logger()


class _RetainedFrame(NamedTuple):
    source: FrameSource
    added_at: float  # monotonic seconds


class CameraStills:
    """One camera's recent frames by ID."""

    def __init__(self) -> None:
        self.frames: dict[int, _RetainedFrame] = {}
        self.expired_id = 0  # of the newest frame that is no longer retained
        self.replaced_ids: set[int] = set()  # of the frames whose pins have their stills
        self._decoder: StillDecoder | None = None
        self._cache: dict[int, bytes | None] = {}
        self._lock, self._waiting_count, self._used_at = asyncio.Lock(), 0, 0.0

    async def decode_still(self, frame_id: int) -> bytes | None:
        """Return the frame as a full-size JPEG, or None if it is not retained or too many requests are waiting."""
        frame = self.frames.get(frame_id)
        if not frame or self._waiting_count >= MAX_WAITING_REQUESTS:
            return None
        self._waiting_count += 1
        try:
            async with self._lock:
                if frame_id not in self._cache:
                    self._decoder = self._decoder or StillDecoder()
                    self._cache[frame_id] = await asyncio.to_thread(self._decoder.decode_still, frame.source)
                    if len(self._cache) > MAX_CACHED_STILLS:
                        del self._cache[next(iter(self._cache))]
                return self._cache[frame_id]
        finally:
            self._waiting_count, self._used_at = self._waiting_count - 1, time.monotonic()

    def expire_frames(self, now: float) -> None:
        """Drop the frames beyond HISTORY_SECONDS or HISTORY_BYTES, and an idle decoder."""
        frame_counts = Counter(frame.source.group for frame in self.frames.values())
        byte_count = sum(group.byte_count for group in frame_counts)
        for frame_id, ((group, _), added_at) in list(self.frames.items()):
            if now - added_at < HISTORY_SECONDS and byte_count <= HISTORY_BYTES:
                break
            del self.frames[frame_id]
            self.replaced_ids.discard(frame_id)
            self.expired_id, frame_counts[group] = frame_id, frame_counts[group] - 1
            byte_count -= 0 if frame_counts[group] else group.byte_count
        if not self._waiting_count and now - self._used_at > DECODER_IDLE_SECONDS:
            self._decoder, self._cache = None, {}


class StillServer:
    """Answers requests for stills, and puts them in place of pinned snapshots before their packets expire.

    A camera's frames outlast its transfer to another worker, whose own history starts empty.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._cameras: dict[str, CameraStills] = {}
        self._has_frames = asyncio.Event()

    def add_frame(self, camera: str, frame_id: int, source: FrameSource) -> None:
        """Retain `source` for the stream entry `frame_id`."""
        if camera not in self._cameras:
            self._cameras[camera] = CameraStills()
            self._has_frames.set()
        self._cameras[camera].frames[frame_id] = _RetainedFrame(source, time.monotonic())

    async def run(self) -> None:
        """Run until cancelled. It sends Redis nothing before the first frame is added."""
        await self._has_frames.wait()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._expire_periodically())
            tasks.create_task(self._replace_pins_periodically())
            position = b"0"
            while True:
                try:
                    for request in await stills.wait_for_requests(self._store, position):
                        position = request.stream_id
                        tasks.create_task(self._answer_request(request))
                except RedisUnavailableError:
                    position = b"0"  # another server's IDs may be lower
                    await asyncio.sleep(1)

    async def replace_pins(self, now: float) -> None:
        """Replace the pinned snapshots that are PIN_DELAY_SECONDS old at `now`. Raises RedisUnavailableError."""
        for camera, fields_by_frame in (await pinned_frames.list_snapshots(self._store, list(self._cameras))).items():
            for frame_id, fields in fields_by_frame.items():
                camera_stills = self._cameras.get(camera)
                frame = camera_stills and camera_stills.frames.get(frame_id)
                if not camera_stills or not frame or frame_id in camera_stills.replaced_ids:
                    continue
                if now - frame.added_at >= PIN_DELAY_SECONDS and (jpeg := await self._decode_still(camera, frame_id)):
                    await pinned_frames.replace_pins(self._store, camera, fields, jpeg)
                    camera_stills.replaced_ids.add(frame_id)

    async def _answer_request(self, request: stills.StillRequest) -> None:
        camera_stills = self._cameras.get(request.camera)
        # Another worker may have any other frame.
        if camera_stills and (request.frame_id in camera_stills.frames or request.frame_id <= camera_stills.expired_id):
            await stills.send_reply(self._store, request, await self._decode_still(request.camera, request.frame_id))

    async def _decode_still(self, camera: str, frame_id: int) -> bytes | None:
        try:
            return await self._cameras[camera].decode_still(frame_id)
        except Exception:  # must not stop other cameras
            log.exception("a still cannot be decoded", camera=camera, frame=frame_id)
            return None

    async def _expire_periodically(self) -> None:
        while True:
            await asyncio.sleep(MAINTENANCE_INTERVAL_SECONDS)
            for camera, camera_stills in list(self._cameras.items()):
                camera_stills.expire_frames(time.monotonic())
                if not camera_stills.frames:
                    del self._cameras[camera]

    async def _replace_pins_periodically(self) -> None:
        while True:
            await asyncio.sleep(MAINTENANCE_INTERVAL_SECONDS)
            with suppress(RedisUnavailableError):
                await self.replace_pins(time.monotonic())
