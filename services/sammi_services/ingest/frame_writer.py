"""Rate-limits, timestamps and queues one camera's frames for its stream."""

import time
from collections import Counter
from typing import Any

import structlog

from sammi.errors import FrameError
from sammi.jpeg.markers import read_frame_size
from sammi.jpeg.reduced import read_camera_size
from sammi.sources.frame import LiveFrame
from sammi_services.coordination.camera_state import CameraState
from sammi_services.coordination.load_tracker import CameraCounters
from sammi_services.coordination.stream_cursor import dump_processing_config
from sammi_services.ingest.backpressure import FRAME_RETENTION_SECONDS, MAX_FPS
from sammi_services.ingest.clock import OFFSET_TOLERANCE_MS, StreamClock
from sammi_services.ingest.frame_thinner import FrameThinner
from sammi_services.ingest.handover import Standby, select_unstored
from sammi_services.ingest.reader import BufferedFrame
from sammi_services.ingest.still_server import StillServer
from sammi_services.store import keys
from sammi_services.store.cameras import Camera
from sammi_services.store.push_inbox import Outcome
from sammi_services.store.streams import Entry, EntryType, StreamWriter

FRAME_WORK = 60_000  # the fixed cost of handling a frame, in units of the cost per byte
MAX_PENDING_SECONDS = 3  # of frames that are buffered while Redis is unavailable
OFFLINE_REPEAT_SECONDS = 300  # between `offline` entries during one outage, in case the stream loses one
SIZE_CHECK_INTERVAL_SECONDS = 5  # between reads of a frame's width and height, for the camera's status
MIN_BURST_FRAMES = 2.0  # the token bucket's capacity is one second of frames, and at least this many

log = structlog.get_logger()


class FrameWriter(CameraState):
    """The ingest worker's state for one camera."""

    position = 0  # the ID of the last frame queued

    def __init__(
        self,
        camera: Camera,
        fencing_token: int,
        last_entry: Entry | None,
        max_bytes: float,
        drop_counts: Counter[str],
        stills: StillServer | None = None,
    ) -> None:
        """`last_entry` is the stream's newest entry, and `max_bytes` its size limit. Call `start` next.

        Dropped frames are added to `drop_counts` by reason, and the packets of reduced frames to `stills`.
        """
        super().__init__(camera, fencing_token, CameraCounters())
        self.stream_writer = StreamWriter(keys.get_frames_key(self.id), FRAME_RETENTION_SECONDS, max_bytes)
        self.thinner = FrameThinner()
        self.rate_limit = MAX_FPS  # frames per second
        self.downstream_limit, self.downstream_limit_at = MAX_FPS, 0.0  # the part of it that downstream load sets
        self.is_checkpoint_due = False  # whether the next frame asks the detector for a checkpoint
        self.checkpoint_request_id = 0  # of the last frame that did
        self.last_frame_at = time.monotonic()
        self.gap_reason: str | None = None  # why frames are missing before the next one
        self.receipt_keys: dict[int, str] = {}  # of the pushed frames that are pending, by ID
        self._receipts: list[tuple[str, Outcome]] = []
        self._drop_counts, self._stills = drop_counts, stills
        self.network_delay = 0.0  # seconds by which the stream is behind the camera when it arrives
        self.source_lag = 0.0  # seconds from the last frame's capture until it was received
        self._last_id = max(last_entry.id if last_entry else 0, camera.created_at_ms)
        self._clock = StreamClock(last_entry.offset if last_entry else 0)
        self._tokens = MAX_FPS  # of the rate limit's token bucket
        self._marked_offline_at = self._size_checked_at = float("-inf")
        self.advance_clock(self._last_id)

    def start(self, last_entry: Entry | None, standby: Standby | None) -> None:
        """Continue the stream after `last_entry`: with the frames that `standby` has buffered, or else with a gap."""
        frames: list[BufferedFrame] = []
        is_contiguous = not last_entry
        if last_entry and standby:
            frames, is_contiguous = select_unstored(standby.buffer.frames, last_entry) if standby.reader else ([], True)
        if not is_contiguous:
            self.gap_reason = "the camera moved to another ingest worker"
        now = time.monotonic()
        config = dump_processing_config(self.camera.config)
        self._queue_entry("config", config, age_seconds=now - frames[0].received_at if frames else 0)
        for frame in frames:
            self.receive_frame(frame.jpeg, age_seconds=now - frame.received_at)

    def configure(self, camera: Camera) -> None:
        """Apply a new revision of the camera's record, and queue its `config` entry."""
        self.camera = camera
        self._queue_entry("config", dump_processing_config(camera.config))

    def advance_clock(self, stream_id: int, margin_ms: int = 0) -> None:
        """Ensure that later entries have IDs above `stream_id`, which a consumer has already passed.

        If the clock is behind `stream_id` by more than its tolerance, it advances by a further `margin_ms`.
        """
        if (step_ms := self._clock.advance_to(stream_id)) > 2 * OFFSET_TOLERANCE_MS:
            log.warning("the clock is behind the camera's earlier frames", camera=self.id, seconds=step_ms / 1000)
            self._clock.advance_to(stream_id + margin_ms)

    def receive_frame(self, jpeg: bytes, extra_work: float = 0, age_seconds: float = 0) -> bool:
        """Queue a frame that arrived `age_seconds` ago. Return False if the rate limit dropped it."""
        now, counters = time.monotonic(), self.counters
        counters.offered_count += 1
        counters.work += extra_work + len(jpeg) + FRAME_WORK
        counters.error, source = None, None
        if isinstance(jpeg, LiveFrame):
            age_seconds = self.source_lag = now - jpeg.captured_at
            self.gap_reason, source, jpeg = self.gap_reason or jpeg.gap_reason, jpeg.source, bytes(jpeg)
        # The capacity admits the burst that follows a network stall.
        capacity = max(MIN_BURST_FRAMES, self.rate_limit)
        self._tokens = min(self._tokens + (now - self.last_frame_at) * self.rate_limit, capacity)
        self.last_frame_at, self._marked_offline_at = now, float("-inf")
        if self._tokens < 1:
            self.count_dropped("overload")
            return False
        self._tokens -= 1
        if self.gap_reason:
            self._queue_entry("gap", self.gap_reason, age_seconds=age_seconds)
            self.gap_reason = None
        self.position = self._queue_entry("frame", self.is_checkpoint_due, jpeg, age_seconds)
        self.thinner.add_frame(self.position)
        if source and self._stills:
            self._stills.add_frame(self.id, self.position, source)
        counters.clock_offset = self.stream_writer.pending[-1].offset
        if self.is_checkpoint_due:
            self.is_checkpoint_due, self.checkpoint_request_id = False, self.position
        counters.processed_count += 1
        counters.byte_count += len(jpeg)
        if now - self._size_checked_at > SIZE_CHECK_INTERVAL_SECONDS:
            self._size_checked_at = now
            try:
                counters.frame_size = read_camera_size(jpeg) or read_frame_size(jpeg)
            except FrameError:  # the detector reports the error
                counters.frame_size = None
        return True

    def count_dropped(self, reason: str, frame_count: int = 1) -> None:
        """Add `frame_count` to the camera's dropped frames, and to the worker's count for `reason`."""
        self.counters.dropped_count += frame_count
        self._drop_counts[reason] += frame_count

    def check_frame_timeout(self, now: float) -> bool:
        """Queue an `offline` entry if the frame timeout has elapsed. Return True for the first one of an outage."""
        config = self.camera.config
        if not config.enabled:
            return False
        timeout = config.effective_frame_timeout
        if now - self.last_frame_at <= timeout or now - self._marked_offline_at < OFFLINE_REPEAT_SECONDS:
            return False
        if config.is_push_source:
            self.counters.record_error(f"no frame has been pushed for {timeout:.3g} s")
        if not self.counters.error:  # the connection is about to time out and report its error
            return False
        is_new_outage, self._marked_offline_at = self._marked_offline_at < 0, now
        self._queue_entry("offline", self.counters.error)
        return is_new_outage

    def get_pending_age(self) -> float:
        """Return the seconds for which the oldest pending entry has waited."""
        return (self._clock.get_time() - self.stream_writer.pending[0].id) / 1000

    def drop_stale_entries(self) -> None:
        """Limit the pending entries to MAX_PENDING_SECONDS. Consumers detect the loss from `Entry.previous_id`."""
        pending = self.stream_writer.pending
        stale = [entry for entry in pending if entry.id < pending[-1].id - MAX_PENDING_SECONDS * 1000]
        del pending[: len(stale)]
        self.count_dropped("redis_unavailable", sum(entry.entry_type == "frame" for entry in stale))
        for entry in stale:
            if key := self.receipt_keys.pop(entry.id, None):
                self._receipts.append((key, "redis_unavailable"))

    def drain_receipts(self) -> list[tuple[str, Outcome]]:
        """Return, once, the receipt key and outcome of each pushed frame that is no longer pending."""
        receipts, self._receipts = self._receipts, []
        for stream_id in self.receipt_keys.keys() - {entry.id for entry in self.stream_writer.pending}:
            receipts.append((self.receipt_keys.pop(stream_id), "accepted"))
        return receipts

    def _queue_entry(self, entry_type: EntryType, detail: Any, data: bytes = b"", age_seconds: float = 0) -> int:
        """Return the new entry's ID."""
        stream_id = max(self._clock.get_time() - round(age_seconds * 1000), self._last_id + 1)
        offset = self._clock.measure_offset()
        entry = Entry(stream_id, entry_type, self._last_id, self.camera.revision, detail, data, offset)
        self.stream_writer.pending.append(entry)
        self._last_id = stream_id
        return stream_id
