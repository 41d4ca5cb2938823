"""A blocking iterator over an asynchronous camera connection."""

import asyncio
import queue
import threading
import time
from collections.abc import Callable, Generator
from contextlib import aclosing, suppress

from sammi.config.source import SourceSettings
from sammi.sources.camera import read_camera_frames
from sammi.sources.frame import LiveFrame
from sammi.sources.rate_limiter import check_fps
from sammi.sources.stream_info import StreamClosedError

_MAX_QUEUED_BYTES = 64 * 2**20
_MIN_TIMESTAMP_STEP = 0.001  # seconds; event times have millisecond resolution


class SyncCameraReader:
    """Yields `(jpeg, timestamp)`. A thread receives, so timestamps are arrival times even for a slow consumer.

    With `fps`, the stream is treated as a recording: timestamps are `1 / fps` seconds apart, and no frame is dropped.
    `analysis_width` and `on_wait` are as for `read_camera_frames`.
    Iteration ends when the camera closes the stream, and raises SourceError on any other failure.
    """

    def __init__(
        self,
        settings: SourceSettings,
        fps: float | None = None,
        analysis_width: int | None = None,
        on_wait: Callable[[str], None] | None = None,
    ) -> None:
        self._analysis_width, self._on_wait = analysis_width, on_wait
        self._settings, self._fps = settings, check_fps(fps)
        self._queue: queue.SimpleQueue[tuple[bytes, float] | Exception | None] = queue.SimpleQueue()
        self._enqueued_bytes = self._dequeued_bytes = 0  # each is written by one thread, so no lock is needed
        self.dropped_count = 0  # frames that arrived while the queue was full

    def stop(self) -> None:
        """Ends the iteration after the frames that are already queued. Safe to call from a signal handler."""
        self._queue.put(None)

    def __iter__(self) -> Generator[tuple[bytes, float]]:
        loop = asyncio.new_event_loop()
        task = loop.create_task(self._receive_frames())
        thread = threading.Thread(target=_run_loop, args=(loop, task), name="camera", daemon=True)
        thread.start()
        try:
            while (item := self._queue.get()) is not None:
                if isinstance(item, Exception):
                    raise item
                self._dequeued_bytes += len(item[0])
                yield item
        finally:
            with suppress(RuntimeError):  # the loop has closed already
                loop.call_soon_threadsafe(task.cancel)
            thread.join(timeout=2)

    async def _receive_frames(self) -> None:
        clock_offset = time.time() - time.monotonic()  # fixed, so a step of the system clock has no effect
        timestamp, frame_count = 0.0, 0
        try:
            # The URL comes from the local user and not from the API, so addresses are not filtered.
            frames = read_camera_frames(
                self._settings,
                filter_addresses=False,
                analysis_width=self._analysis_width,
                is_live=not self._fps,
                on_wait=self._on_wait,
            )
            async with aclosing(frames):
                async for jpeg in frames:
                    captured_at = time.monotonic()
                    if isinstance(jpeg, LiveFrame):
                        captured_at, jpeg.source = jpeg.captured_at, None
                    timestamp = (
                        frame_count / self._fps
                        if self._fps
                        else max(clock_offset + captured_at, timestamp + _MIN_TIMESTAMP_STEP)
                    )
                    frame_count += 1
                    while self._fps and self._enqueued_bytes - self._dequeued_bytes > _MAX_QUEUED_BYTES:
                        await asyncio.sleep(0.01)
                    if self._enqueued_bytes - self._dequeued_bytes > _MAX_QUEUED_BYTES:
                        self.dropped_count += 1
                    else:
                        self._enqueued_bytes += len(jpeg)
                        self._queue.put((jpeg, timestamp))
        except StreamClosedError:
            self.stop()
        except Exception as error:
            self._queue.put(error)


def _run_loop(loop: asyncio.AbstractEventLoop, task: asyncio.Task[None]) -> None:
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.run(asyncio.wait([task]))
