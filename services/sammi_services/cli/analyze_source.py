"""The frames of one run of `sammi analyze`, in batches, and the notes on how they were read."""

import argparse
import math
import sys
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache
from pathlib import Path
from zoneinfo import ZoneInfo

from sammi.config.camera import CameraConfig
from sammi.config.urls import redact_for_log
from sammi.errors import ConfigError, SourceError
from sammi.sources import is_url
from sammi.sources.frame import LiveFrame, UnreadableFrame
from sammi.sources.recording import NumberedFrame, Recording
from sammi.sources.video_options import VideoOptions
lazy from sammi.sources.sync_reader import SyncCameraReader  # aiohttp is slow to import

BATCH_SIZE = 16  # JPEGs; a decoded video frame is analysed at once, while it is still in the CPU's cache
MAX_LISTED_GAPS = 10
MIN_GAP_FRAMES = 2  # a single unreadable frame of a recording is reported only as skipped


class AnalyzeSource:
    """Raises ConfigError or SourceError on construction if `sources` is empty or invalid."""

    def __init__(self, sources: Sequence[str], args: argparse.Namespace, config: CameraConfig) -> None:
        self._args, self.config = args, config
        self.recording: Recording | None = None
        self.camera: SyncCameraReader | None = None
        self.error: SourceError | None = None  # that ended the frames
        self.is_stopped = False
        self.has_wall_clock = False  # whether timestamps are Unix times; set by the first frame
        self._gaps: list[tuple[float, float, str]] = []  # the start, end and cause of the first ones
        self._gap_count = 0
        if not (sources := sources or ([config.url] if config.url else [])):
            raise ConfigError("give a SOURCE: a file, a directory or a camera's URL")
        # A mask is expected for every frame.
        analysis_width = None if args.masks else config.analysis_width
        if not any(map(is_url, sources)):
            options = VideoOptions(config.max_fps, analysis_width, config.hardware_decoder)
            self.recording = Recording(sources, args.fps, options)
            self.title = "standard input" if sources[0] == "-" else Path(sources[0]).resolve().name
            self.title += f" and {len(sources) - 1} more" if len(sources) > 1 else ""
        elif len(sources) == 1:
            self.config = CameraConfig.from_settings(config, url=sources[0])
            self.camera = SyncCameraReader(self.config, args.fps, analysis_width, cache(self._print_wait))
            self.title = redact_for_log(self.config.url or "")
        else:
            raise ConfigError("a camera's URL cannot be part of a recording; give --jobs to analyse each SOURCE apart")

    def stop(self) -> None:
        """End the frames after the current batch. Safe to call from a signal handler."""
        if self.camera:
            self.camera.stop()  # frames already received are still analysed
        else:
            self.is_stopped = True

    def iterate_batches(self) -> Generator[list[NumberedFrame]]:
        """Yield non-empty batches. A SourceError ends them, and is stored in `error`."""
        batch_size = 1 if self.camera and not self._args.fps else BATCH_SIZE  # a batch would delay a camera's events
        frames = self._iterate_frames()

        def read_batch() -> list[NumberedFrame]:
            batch = []
            for frame in frames:
                batch.append(frame)
                if len(batch) == batch_size or not isinstance(frame[1], bytes):
                    break
            return batch

        with closing(frames), ThreadPoolExecutor(1) as reader:
            batch = read_batch()
            while batch:
                # JPEGs are prefetched on another core. A pipe or a camera could block that thread indefinitely.
                is_file = self.recording and self.recording.progress
                can_prefetch = is_file and len(batch) == BATCH_SIZE and not self._args.jobs
                get_next_batch = reader.submit(read_batch).result if can_prefetch else read_batch
                yield batch
                batch = [] if self.is_stopped else get_next_batch()

    def build_notes(self, format_time: Callable[[float], str]) -> list[str]:
        """Return sentences on what was assumed, left out or lost. `format_time` formats a frame's timestamp."""
        notes = [
            f"There is a gap from {format_time(start)} to {format_time(end)}: {cause}."
            for start, end, cause in self._gaps
        ]
        if self._gap_count > len(self._gaps):
            notes.append(f"There are {self._gap_count - len(self._gaps):,} more gaps.")
        if self.camera and self.camera.dropped_count:
            notes.append(
                f"{self.camera.dropped_count:,} frames came too fast and were dropped. Set max_fps to thin evenly."
            )
        if not self.recording:
            return notes
        clock = self.recording.clock
        if not self._args.fps and (clock.assumed_count or not clock.has_timestamps):
            subject = (
                f"{clock.assumed_count:,} frames have no usable times"
                if clock.has_timestamps
                else "The source has no times"
            )
            notes.append(f"{subject}, so {1 / clock.interval:.4g} frames a second were assumed. --fps changes that.")
        max_fps = self.recording.max_fps
        if max_fps and not self.config.max_fps and max_fps < (self._args.fps or 1 / clock.interval):
            notes.append(f"{max_fps:g} frames a second were analysed. --set max_fps=RATE changes that.")
        return notes

    def _iterate_frames(self) -> Generator[NumberedFrame]:
        time_offset, end_timestamp = None, math.inf
        gap_start, last_timestamp, unreadable_count, cause = 0.0, 0.0, 0, ""
        try:
            with closing(self.recording.read_frames() if self.recording else self._read_camera()) as frames:
                for number, image, timestamp in frames:
                    if time_offset is None:
                        time_offset = self._compute_time_offset(timestamp)
                        end_timestamp = timestamp + (self._args.duration or math.inf)
                    if timestamp >= end_timestamp:
                        break
                    timestamp += time_offset
                    if isinstance(image, UnreadableFrame):
                        if not unreadable_count:
                            gap_start, cause = timestamp, image.cause
                        unreadable_count += 1
                    elif isinstance(image, LiveFrame) and image.gap_reason and last_timestamp:
                        self._record_gap(last_timestamp, timestamp, image.gap_reason)
                    else:
                        if unreadable_count >= MIN_GAP_FRAMES:
                            self._record_gap(gap_start, timestamp, cause)
                        unreadable_count = 0
                    last_timestamp = timestamp
                    yield number, image, timestamp
        except SourceError as error:
            self.error = error
        if unreadable_count >= MIN_GAP_FRAMES:
            self._record_gap(gap_start, last_timestamp, cause)

    def _read_camera(self) -> Generator[NumberedFrame]:
        assert self.camera
        with closing(iter(self.camera)) as frames:
            for number, (jpeg, timestamp) in enumerate(frames, 1):
                yield number, jpeg, timestamp

    def _compute_time_offset(self, first_timestamp: float) -> float:
        """Return the seconds to add to the source's timestamps, and set `has_wall_clock`."""
        start_time = self.recording.start_time if self.recording else None
        if start := self._args.start:
            start_time = (start if start.tzinfo else start.replace(tzinfo=ZoneInfo(self.config.timezone))).timestamp()
        self.has_wall_clock = start_time is not None or bool(self.camera and not self._args.fps)
        return 0 if start_time is None else start_time - first_timestamp

    def _record_gap(self, start: float, end: float, cause: str) -> None:
        self._gap_count += 1
        if self._gap_count <= MAX_LISTED_GAPS:
            self._gaps.append((start, end, cause))

    def _print_wait(self, cause: str) -> None:
        if not self._args.quiet:
            print(f"Waiting: {cause}.", file=sys.stderr)
