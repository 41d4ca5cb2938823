"""Reads the owned cameras, and writes their frames to Redis in batches."""

import asyncio
import time
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import structlog

from sammi.sources.rate_limiter import FrameRateLimiter
from sammi.sources.stream_info import StreamInfo
from sammi_services.coordination.worker import OwnershipChange, Worker
from sammi_services.ingest.consumed_position import MAX_CHECKPOINT_LAG_MS, read_consumed_position
from sammi_services.ingest.flow_control import FlowController
from sammi_services.ingest.frame_writer import FrameWriter
from sammi_services.ingest.handover import Handovers
from sammi_services.ingest.reader import CameraReader, RetryLimiter, get_reader_settings
from sammi_services.ingest.still_server import StillServer
from sammi_services.push.upload_limiter import UploadLimiter
from sammi_services.runtime import metrics
from sammi_services.runtime.settings import ServiceSettings
from sammi_services.store import keys
from sammi_services.store.cameras import Camera
from sammi_services.store.checkpoints import Checkpoint
from sammi_services.store.connection import Store
from sammi_services.store.deletion import delete_frame_streams
from sammi_services.store.push_inbox import Outcome, collect_frames, send_receipts
from sammi_services.store.streams import flush_writers, read_last_entry

STALL_SECONDS = 3  # a longer interval between timeout checks means that this worker, not a camera, was stalled
MAX_ENTRIES_PER_WRITE = 8  # per camera, so that a backlog is sent in writes that finish within Redis's timeout
MAX_FINAL_WRITES = 4  # before a transfer; entries that remain are part of its gap
MIN_BATCHING_FPS = 100  # above this total frame rate, socket reads are batched per tick
PUSH_IDLE_SECONDS = 120  # after this worker's last push request, socket reads may be batched again
BATCH_LOOP_ITERATIONS = 4  # of the event loop, to poll the sockets and run the cameras' tasks after a batching sleep
DECODING_WORK = 2  # the cost of decoding one pixel of H.264, in units of the cost per byte

log = structlog.get_logger()


class IngestWorker(Worker[FrameWriter]):
    service = "ingest"
    idle_work = 200_000  # bytes; about the cost of two frames
    tick_seconds = 0.025  # below a camera's frame interval, since frames within one tick get almost equal timestamps

    def __init__(self, store: Store, settings: ServiceSettings) -> None:
        super().__init__(store, settings)
        self._readers: dict[str, CameraReader] = {}
        self._push_limiters: dict[str, FrameRateLimiter] = {}  # the `max_fps` limit of each push camera
        self._retry_limiter = RetryLimiter()
        self._handovers = Handovers(self.membership, self._retry_limiter)
        self._flow_controller = FlowController(store, settings, self.membership.name)
        self._receipts: list[tuple[str, Outcome]] = []
        self._received_count = 0
        self._drop_counts: Counter[str] = Counter()
        self._write_duration = metrics.STAGE_DURATION.labels(self.service, "write")
        self._batch_socket_reads = False
        self._timeouts_checked_at = 0.0
        self.stills = StillServer(store)
        self.upload_limiter = UploadLimiter()  # of the push requests that this process serves, for any camera

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            stills_task = tasks.create_task(self.stills.run())
            await super().run()
            stills_task.cancel()

    async def acquire_camera(self, camera: Camera, fencing_token: int, checkpoint: Checkpoint) -> FrameWriter:
        camera_id = camera.config.id
        last_entry = await read_last_entry(self.store.volatile, keys.get_frames_key(camera_id))
        consumed_position = 0 if last_entry else await read_consumed_position(self.store, camera_id)
        # The flow controller's next update sets the real limit. Until then, an existing stream is not trimmed.
        max_bytes = self._flow_controller.memory_bytes
        if not last_entry:
            max_bytes /= max(self.membership.camera_list.site_camera_count, 1)
        writer = FrameWriter(camera, fencing_token, last_entry, max_bytes, self._drop_counts, self.stills)
        writer.advance_clock(consumed_position, MAX_CHECKPOINT_LAG_MS)
        standby = self._handovers.pop_standby(camera)
        writer.start(last_entry, standby)
        if standby and standby.reader:
            self._readers[camera_id] = standby.reader
            standby.reader.sink = _FrameWriterSink(self, writer)
        else:
            self._connect_camera(writer)
        return writer

    async def select_releasable(self, cameras: list[str]) -> list[str]:
        assignments, writers = self.lease_table.assignments, self.owned_cameras
        connected = [camera for camera in cameras if camera in writers and not writers[camera].counters.error]
        moving = {camera for camera in connected if assignments[camera].target_owner != self.membership.name}
        ready = await self._handovers.select_ready(moving)
        return [camera for camera in cameras if camera in ready or camera not in moving]

    def update_camera(self, state: FrameWriter, camera: Camera) -> None:
        has_new_source = get_reader_settings(camera.config) != get_reader_settings(state.camera.config)
        has_new_source |= camera.config.enabled != state.camera.config.enabled
        state.configure(camera)
        if has_new_source:
            self._disconnect_camera(state)
            state.gap_reason, state.last_frame_at = "its connection was edited", time.monotonic()
            state.counters.error = None
            self._connect_camera(state)

    def drop_camera(self, state: FrameWriter, change: OwnershipChange) -> None:
        self._disconnect_camera(state)
        super().drop_camera(state, change)

    async def run_step(self) -> bool:
        await self._handovers.prepare_incoming()
        if self._push_limiters:
            await self._collect_pushed_frames()
        has_more = await self._write_frames(list(self.owned_cameras.values()))
        await self._send_receipts()
        return has_more

    async def sleep_until_tick(self, seconds: float) -> None:
        # A push request needs many iterations of the event loop, and must not wait a tick for each.
        if not self._batch_socket_reads or self.upload_limiter.has_upload_within(PUSH_IDLE_SECONDS):
            await asyncio.sleep(seconds)
            return
        # A wake-up per packet costs more than reading the packet, so the event loop blocks while the kernel buffers.
        time.sleep(seconds)
        for _ in range(BATCH_LOOP_ITERATIONS):
            await asyncio.sleep(0)

    async def save_cameras(self, states: Sequence[FrameWriter]) -> None:
        for _ in range(MAX_FINAL_WRITES):
            if not await self._write_frames(states):
                break
        await self._send_receipts()

    async def clean_up_camera(self, camera_id: str, fencing_token: int, checkpoint: Checkpoint) -> None:
        await delete_frame_streams(self.store, camera_id)

    async def poll_peers(self) -> None:
        self._update_metrics()
        now, camera_list = time.monotonic(), self.membership.camera_list
        self._check_frame_timeouts(now)
        await self._flow_controller.update_limits(self.owned_cameras, camera_list.site_camera_count, now)
        self._batch_socket_reads = self._flow_controller.offered_fps > MIN_BATCHING_FPS

    def receive_frame(self, writer: FrameWriter, jpeg: bytes, extra_work: float = 0) -> Outcome:
        """Queue `jpeg` for the camera's stream. Return "accepted", or why it was dropped."""
        self._received_count += 1
        if self.lease_table.has_valid_lease():
            return "accepted" if writer.receive_frame(jpeg, extra_work) else "overload"
        writer.count_dropped("no_lease")  # another worker may be writing this camera's stream by now
        writer.gap_reason, writer.last_frame_at = "the ingest worker had no valid lease", time.monotonic()
        return "no_lease"

    def count_max_fps_drops(self, frame_count: int) -> None:
        """Count `frame_count` frames that were received and then dropped by a camera's `max_fps`."""
        self._received_count += frame_count
        self._drop_counts["max_fps"] += frame_count

    def _check_frame_timeouts(self, now: float) -> None:
        was_stalled, self._timeouts_checked_at = now - self._timeouts_checked_at > STALL_SECONDS, now
        for writer in self.owned_cameras.values():
            if was_stalled:
                writer.last_frame_at = now
            elif writer.check_frame_timeout(now):
                log.warning("camera is offline", camera=writer.id, error=writer.counters.error)

    async def _write_frames(self, writers: Sequence[FrameWriter]) -> bool:
        """Return True if Redis stored all that was sent, and MAX_ENTRIES_PER_WRITE left entries pending."""
        writers = [writer for writer in writers if writer.stream_writer.pending]
        if not writers or not self.lease_table.has_valid_lease():
            return False
        stream_writers = [writer.stream_writer for writer in writers]
        pending_counts = [len(stream_writer.pending) for stream_writer in stream_writers]
        ages, started_at = [writer.get_pending_age() for writer in writers], time.monotonic()
        stored_entries = await flush_writers(self.store.volatile, stream_writers, MAX_ENTRIES_PER_WRITE)
        now, frame_count = time.monotonic(), sum(entry.entry_type == "frame" for entry in stored_entries)
        write_seconds = now - started_at
        self._write_duration.observe(write_seconds)
        if frame_count:
            metrics.FRAMES_PROCESSED.labels(self.service).inc(frame_count)
            # A camera that is decoded late must not lower the other cameras' rates.
            queue_seconds = max(age - writer.source_lag for writer, age in zip(writers, ages, strict=True))
            self._flow_controller.throttle.record_write(now, frame_count, queue_seconds + write_seconds)
        for writer, age in zip(writers, ages, strict=True):
            writer.counters.max_lag = max(writer.counters.max_lag, age + write_seconds + writer.network_delay)
            if len(writer.stream_writer.pending) > 2:
                writer.drop_stale_entries()
            if writer.id in self._push_limiters:
                self._receipts += writer.drain_receipts()
        if max(pending_counts) <= MAX_ENTRIES_PER_WRITE:
            return False
        return len(stored_entries) == sum(min(count, MAX_ENTRIES_PER_WRITE) for count in pending_counts)

    def _update_metrics(self) -> None:
        metrics.FRAMES_RECEIVED.labels(self.service).inc(self._received_count)
        for reason, count in self._drop_counts.items():
            metrics.FRAMES_DROPPED.labels(self.service, reason).inc(count)
        self._received_count = 0
        self._drop_counts.clear()

    def _connect_camera(self, writer: FrameWriter) -> None:
        config = writer.camera.config
        if not config.enabled:
            return
        if config.is_push_source:
            self._push_limiters[writer.id] = FrameRateLimiter(config.max_fps)
        else:
            self._readers[writer.id] = CameraReader(config, _FrameWriterSink(self, writer), self._retry_limiter)

    def _disconnect_camera(self, writer: FrameWriter) -> None:
        self._push_limiters.pop(writer.id, None)
        if reader := self._readers.pop(writer.id, None):
            reader.close()

    async def _collect_pushed_frames(self) -> None:
        for camera, jpeg, receipt_key in await collect_frames(self.store, self._push_limiters):
            writer = self.owned_cameras[camera]
            if not self._push_limiters[camera].accept_frame(time.monotonic()):
                self.count_max_fps_drops(1)
                self._receipts.append((receipt_key, "accepted"))
            elif (outcome := self.receive_frame(writer, jpeg)) == "accepted":
                writer.receipt_keys[writer.position] = receipt_key
            else:
                self._receipts.append((receipt_key, outcome))

    async def _send_receipts(self) -> None:
        receipts, self._receipts = self._receipts, []
        await send_receipts(self.store, receipts)


class _FrameWriterSink(NamedTuple):
    """Receives the frames and errors of a camera that `worker` owns."""

    worker: IngestWorker
    writer: FrameWriter

    def on_frame(self, jpeg: bytes, info: StreamInfo) -> None:
        size = self.writer.counters.frame_size if info.codec != "mjpeg" else None
        decoding_work = DECODING_WORK * size[0] * size[1] * (1 + info.dropped_count) if size else 0
        self.writer.network_delay = info.network_delay
        self.worker.receive_frame(self.writer, jpeg, decoding_work)
        if info.skipped_count:
            self.writer.count_dropped("overload", info.skipped_count)
            info.skipped_count = 0
        if info.dropped_count:
            self.worker.count_max_fps_drops(info.dropped_count)
            info.dropped_count = 0

    def on_error(self, error: str) -> None:
        if error != self.writer.counters.error:
            log.warning("camera connection failed", camera=self.writer.id, error=error)
        self.writer.counters.record_error(error)
        self.writer.gap_reason = error
