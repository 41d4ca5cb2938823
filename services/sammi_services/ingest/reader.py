"""Keeps one camera connected, with backoff between attempts."""

import asyncio
import time
from collections import deque
from contextlib import aclosing
from typing import NamedTuple, Protocol

from sammi.config.camera import CameraConfig
from sammi.config.source import SourceSettings
from sammi.errors import SourceError
from sammi.sources.camera import read_camera_frames
from sammi.sources.frame import LiveFrame
from sammi.sources.stream_info import StreamInfo
from sammi_services.runtime.retry import compute_backoff_delay

INITIAL_RETRY_SECONDS, MAX_RETRY_SECONDS = 0.25, 15.0
RETRY_JITTER = 0.5  # the maximum fraction by which a retry delay is randomly shortened
STABLE_SECONDS = 10  # a connection that lasts this long resets the backoff
MAX_RETRIES_PER_SECOND = 100  # for all of a worker's cameras that have never sent it a frame
MAX_READ_FPS, MAX_READ_BYTES_PER_SECOND = 400, 100e6  # TCP flow control throttles a faster camera
BUFFER_SECONDS, BUFFER_BYTES = 5, 16 << 20  # the limits of a standby connection's buffer


class ReaderSettings(NamedTuple):
    """The settings whose change needs a new connection."""

    source: SourceSettings
    analysis_width: int | None  # of an RTSP camera, whose video is reduced as it is read


def get_reader_settings(config: CameraConfig) -> ReaderSettings:
    is_rtsp = (config.url or "").startswith("rtsp")
    return ReaderSettings(SourceSettings.from_settings(config), config.analysis_width if is_rtsp else None)


class FrameSink(Protocol):
    def on_frame(self, jpeg: bytes, info: StreamInfo) -> None: ...

    def on_error(self, error: str) -> None: ...


class BufferedFrame(NamedTuple):
    received_at: float  # monotonic seconds
    jpeg: bytes


class FrameBuffer:
    """The latest frames of one connection to a camera that another worker still owns."""

    def __init__(self) -> None:
        self.frames: deque[BufferedFrame] = deque()
        self.has_failed = False
        self._byte_count = 0

    def on_frame(self, jpeg: bytes, info: StreamInfo) -> None:
        now, frames = time.monotonic(), self.frames
        frames.append(BufferedFrame(jpeg.captured_at if isinstance(jpeg, LiveFrame) else now, jpeg))
        self._byte_count += len(jpeg)
        while len(frames) > 1 and (self._byte_count > BUFFER_BYTES or now - frames[0].received_at > BUFFER_SECONDS):
            self._byte_count -= len(frames.popleft().jpeg)

    def on_error(self, error: str) -> None:
        self.frames.clear()
        self.has_failed, self._byte_count = True, 0


class RetryLimiter:
    """Spaces out connection attempts, so that unreachable cameras cannot starve the others of event loop time."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()

    async def wait_for_slot(self) -> None:
        async with self._lock:  # a busy event loop lengthens each sleep, and so lowers the rate
            await asyncio.sleep(1 / MAX_RETRIES_PER_SECOND)


class CameraReader:
    """Passes a camera's frames and connection errors to `sink`, which may be replaced at any time."""

    def __init__(self, config: CameraConfig, sink: FrameSink, limiter: RetryLimiter) -> None:
        self.sink = sink
        self._config, self._limiter = config, limiter
        self._last_frame_at = 0.0
        self._task = asyncio.create_task(self._run())

    def close(self) -> None:
        self._task.cancel()

    async def _run(self) -> None:
        failure_count = 1
        while True:
            started_at = time.monotonic()
            try:
                await self._read_frames()
            except SourceError as error:
                self.sink.on_error(str(error))
            except Exception as error:  # must not stop other cameras; the message is omitted, as it may quote the URL
                self.sink.on_error(f"an internal error: {type(error).__name__}")
            was_stable = self._last_frame_at - started_at > STABLE_SECONDS
            failure_count = 1 if was_stable else failure_count + 1
            await asyncio.sleep(
                compute_backoff_delay(failure_count, INITIAL_RETRY_SECONDS, MAX_RETRY_SECONDS, RETRY_JITTER)
            )
            if not self._last_frame_at:
                await self._limiter.wait_for_slot()

    def _report_error(self, error: str) -> None:
        self.sink.on_error(error)

    async def _read_frames(self) -> None:
        info, next_read_at = StreamInfo(), 0.0
        frames = read_camera_frames(
            self._config, info=info, analysis_width=self._config.analysis_width, on_wait=self._report_error
        )
        async with aclosing(frames):
            async for jpeg in frames:
                now = self._last_frame_at = time.monotonic()
                self.sink.on_frame(jpeg, info)
                next_read_at = max(next_read_at, now - 1) + max(1 / MAX_READ_FPS, len(jpeg) / MAX_READ_BYTES_PER_SECOND)
                if next_read_at > now:
                    await asyncio.sleep(next_read_at - now)
