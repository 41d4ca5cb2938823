"""Runs one camera's detector on its stream of frames."""

import random
import time
from collections import Counter, deque
from collections.abc import Sequence
from typing import Any

import structlog

from sammi.detector import Detector
from sammi.errors import FrameError, SammiError
from sammi.idle_skipper import IdleSkipper, Outcome
from sammi.result import FrameResult
from sammi_services.coordination.load_tracker import CameraCounters
from sammi_services.coordination.stream_cursor import StreamCursor
from sammi_services.store import keys
from sammi_services.store.cameras import Camera
from sammi_services.store.checkpoints import Checkpoint, build_commit_command
from sammi_services.store.connection import Command
from sammi_services.store.live import pack_ages
from sammi_services.store.result_archive import RETENTION_SECONDS
from sammi_services.store.streams import Entry, StreamWriter

RESULT_RETENTION_BYTES = 4 << 20  # per camera, for an events worker that is behind
# Frames between interim checkpoints. Redis retains all since the last, so fewer save memory and cost more CPU time.
INTERIM_FRAME_COUNT = 30
TIME_SLICE_SECONDS = 0.05  # CPU time for one camera in one step, so that large frames delay no other camera
AGES_INTERVAL_MS = 1000  # between block-age grids for a live view
INCOMPLETE_REPLAY_ERROR = "frames since the scene model's checkpoint were lost before a detector could replay them"

log = structlog.get_logger()


class FrameProcessor:
    """The `Processor` of the detector service. Each entry but a skipped frame gives an output with the same ID."""

    def __init__(
        self, camera: Camera, checkpoint: Checkpoint, poison_frames: deque[tuple[str, int]], output_counts: Counter[str]
    ) -> None:
        """Raises CheckpointError if `checkpoint` cannot be read.

        `poison_frames` has the camera and ID of entries that raised an exception, and `output_counts` counts output
        entries by type. Both belong to the worker, and outlive this processor.
        """
        self._camera_id = camera.config.id
        self.cursor, self.counters = StreamCursor(camera, checkpoint.position), CameraCounters()
        self.detector = Detector.restore(checkpoint.state) if checkpoint.state else Detector(self.cursor.config)
        self._skipper = IdleSkipper[Entry](self.detector)
        results_key = keys.get_results_key(self._camera_id)
        self.writer = StreamWriter(results_key, RETENTION_SECONDS, RESULT_RETENTION_BYTES)
        self.is_model_reset = False  # whether the next result must report that the scene model was reset
        self.replay_end_id = 0  # a previous owner may have processed the entries below this ID
        self.pending_interim: tuple[int, Checkpoint] | None = None  # not yet sent; with its stream position
        self._serial = checkpoint.serial
        self._frames_until_interim = random.randint(1, INTERIM_FRAME_COUNT)  # spreads the cameras' checkpoints
        self._poison_frames, self._output_counts = poison_frames, output_counts
        self._last_ages_id = 0

    @property
    def has_unflushed_output(self) -> bool:
        return bool(self.writer.pending)

    def process(self, entries: Sequence[Entry], camera: Camera, is_watched: bool) -> bool:
        """Process `entries` for up to TIME_SLICE_SECONDS. Return whether to commit immediately.

        After an exception the processor must be discarded; its replacement skips the frame. The exception is a
        SammiError if skipping cannot help.
        """
        should_commit, started_at = False, time.thread_time()
        for entry in entries:
            try:
                should_commit |= self._process_entry(entry, camera, is_watched)
            except Exception as error:
                cause = self._skipper.current_key or entry
                log.exception("the detector failed", camera=self._camera_id, frame=cause.id)
                is_permanent = cause.entry_type != "frame" or (self._camera_id, cause.id) in self._poison_frames
                self._poison_frames.append((self._camera_id, cause.id))
                if is_permanent:
                    raise SammiError(f"the detector failed: {error}") from error
                raise
            if entry is not entries[-1] and time.thread_time() - started_at > TIME_SLICE_SECONDS:
                break
        if self._frames_until_interim <= 0 and not should_commit:  # here, the model is still in the CPU's cache
            self._capture_checkpoint()
        self._skipper.current_key = None  # releases its JPEG
        self.counters.work += time.thread_time() - started_at
        return should_commit

    def build_commit(self, fencing_token: int, serial: int) -> Command:
        """Return the commit of the scene model. It replaces the whole state, so earlier commits may be missing."""
        self._serial = serial
        return build_commit_command(self._camera_id, "detector", fencing_token, self._capture_checkpoint())

    def confirm_commit(self, reply: Any) -> None:
        """Do nothing: a detector's commit has no follow-up."""

    def _capture_checkpoint(self) -> Checkpoint:
        """Return a checkpoint of the current state, which also becomes `pending_interim`."""
        checkpoint = Checkpoint(self._serial, self.cursor.encode(), self.detector.checkpoint())
        self.pending_interim, self._frames_until_interim = (self.cursor.position, checkpoint), INTERIM_FRAME_COUNT
        return checkpoint

    def _process_entry(self, entry: Entry, camera: Camera, is_watched: bool) -> bool:
        """Submit a frame, or queue any other entry unchanged. Return whether to commit immediately."""
        cursor, skipper, should_commit = self.cursor, self._skipper, False
        is_poison = bool(self._poison_frames) and (self._camera_id, entry.id) in self._poison_frames
        is_frame, has_new_config = entry.entry_type == "frame", entry.revision != cursor.revision
        if skipper.deferred and (
            is_poison or not is_frame or has_new_config or entry.previous_id != cursor.read_position
        ):
            self._queue_outcomes(skipper.flush(), is_watched)
        skipper.current_key = entry
        if entry.previous_id > cursor.read_position and cursor.position < self.replay_end_id:
            # The rules may have processed the lost frames, so only the events service records gaps.
            lost_seconds = (entry.previous_id - cursor.position) / 1000
            log.warning(INCOMPLETE_REPLAY_ERROR, camera=self._camera_id, seconds=lost_seconds)
            self.counters.record_error(INCOMPLETE_REPLAY_ERROR)
            should_commit = True
        if has_new_config:
            previous_method = cursor.config.method
            if cursor.update_config(entry, camera):
                self.is_model_reset |= cursor.config.method != previous_method
                self.detector.configure(cursor.config)
        if not is_frame:
            self._queue_output(entry)
            return should_commit
        self.counters.offered_count += 1
        # Ingest requests a checkpoint before it trims frames.
        self._frames_until_interim = 0 if entry.detail else self._frames_until_interim - 1
        if is_poison:
            self._queue_outcomes([(entry, FrameError("the frame caused an internal error"))], is_watched)
        elif outcomes := skipper.submit(entry, entry.data, entry.timestamp):
            self._queue_outcomes(outcomes, is_watched)
        else:
            cursor.deferred_id = entry.id
        return should_commit or is_poison

    def _queue_outcomes(self, outcomes: list[Outcome[Entry]], is_watched: bool) -> None:
        """Queue the output of each analysed frame. After skipped frames, it links to the entry before them."""
        first_frame, first_result = outcomes[0]
        if first_result is None:
            self._output_counts["skipped"] += len(outcomes) - 1
            sample, sample_result = outcomes[-1]
            outcomes = [(sample._replace(previous_id=first_frame.previous_id), sample_result)]
        for frame, result in outcomes:
            assert result is not None
            self._queue_output(self._build_output(frame, result, is_watched))

    def _queue_output(self, output: Entry) -> None:
        self._output_counts[output.entry_type] += 1
        self.writer.pending.append(output)
        self.cursor.position = output.id

    def _build_output(self, frame: Entry, result: FrameResult | FrameError, is_watched: bool) -> Entry:
        counters = self.counters
        counters.processed_count += 1
        if isinstance(result, FrameError) or result.skip_reason:
            cause = str(result if isinstance(result, FrameError) else result.skip_reason)
            counters.dropped_count += 1
            counters.record_error(cause)
            if not isinstance(result, FrameError):  # the adjacent frames are analysed, so the state stays `online`
                counters.error = None
            return Entry(frame.id, "unusable", frame.previous_id, frame.revision, cause, b"", frame.offset)
        counters.error, counters.frame_size = None, (result.width, result.height)
        if self.is_model_reset:  # the rules handle a reset model as they handle a change of the frame size
            self.is_model_reset, result.view = False, result.view._replace(relearned="resized")
        ages = b""
        if is_watched and frame.id - self._last_ages_id >= AGES_INTERVAL_MS:
            self._last_ages_id, ages = frame.id, pack_ages(result.ages)
        return Entry(frame.id, "result", frame.previous_id, frame.revision, result.pack(), ages, frame.offset)
