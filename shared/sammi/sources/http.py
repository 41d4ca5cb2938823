"""HTTP cameras: an MJPEG stream, or a snapshot URL to poll. The first response determines which."""

import asyncio
import re
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing

import aiohttp

from sammi.config.source import SourceSettings
from sammi.errors import SourceError
from sammi.jpeg.markers import MAX_BYTES
from sammi.net.connection import translate_status
from sammi.sources.http_client import CameraHttpClient, translate_error
from sammi.sources.rate_limiter import FrameRateLimiter
from sammi.sources.splitter import Splitter
from sammi.sources.stream_info import StreamClosedError, StreamInfo

DEFAULT_SNAPSHOT_FPS = 5.0
_MAX_INITIAL_RETRIES = 3  # responses without a frame that are tolerated before the first frame
_MAX_SNIFF_BYTES = 2**18  # a response that is not labelled as JPEG or multipart must start a frame within this size


class _NoFrameError(SourceError):
    """A response contained no frame. Busy cameras send these intermittently, so the request may be retried."""


class HttpCamera:
    """Reads frames from `settings.url`, and records the stream's properties in `info`."""

    def __init__(self, settings: SourceSettings, info: StreamInfo, filter_addresses: bool) -> None:
        self._settings, self._info = settings, info
        self._client = CameraHttpClient(settings, info, filter_addresses)

    async def read_frames(self) -> AsyncGenerator[bytes]:
        """Yields JPEG frames until the connection fails, and then raises SourceError."""
        info, poll_interval = self._info, 1 / (self._settings.max_fps or DEFAULT_SNAPSHOT_FPS)
        async with self._client:
            while True:
                next_poll_at = time.monotonic() + poll_interval
                try:
                    async with await self._request() as response, aclosing(self._read_response(response)) as frames:
                        async for jpeg in frames:
                            yield jpeg
                except (aiohttp.ClientError, OSError, UnicodeError, _NoFrameError) as error:
                    source_error = translate_error(error)
                    has_initial_retries = not info.kind and info.missed_count < _MAX_INITIAL_RETRIES
                    if info.kind != "snapshots" and not (has_initial_retries and isinstance(error, _NoFrameError)):
                        raise source_error from None
                    info.missed_count += 1
                    info.timeout_reason = str(source_error)
                await asyncio.sleep(next_poll_at - time.monotonic())

    async def _request(self) -> aiohttp.ClientResponse:
        """Returns a 200 response. Raises _NoFrameError for a transient status, and SourceError for any other."""
        response = await self._client.get_response()
        if response.status == 200:
            return response
        response.close()
        error = translate_status(response.status, self._client.credentials is not None)
        raise _NoFrameError(str(error)) if response.status >= 429 or response.status == 204 else error

    async def _read_response(self, response: aiohttp.ClientResponse) -> AsyncGenerator[bytes]:
        """Yields one response's frames. Returns after a snapshot, and raises StreamClosedError after a stream."""
        info, content_type = self._info, response.content_type
        is_multipart = content_type.startswith("multipart/")
        is_unlabelled = not is_multipart and "jp" not in content_type
        is_single_image = (
            not is_multipart and "image/" in content_type and 0 < (response.content_length or 0) <= MAX_BYTES
        )
        info.timeout_reason = "the camera responded, but sends no complete frame"
        splitter, rate_limiter, frame_count, received_bytes = Splitter(), FrameRateLimiter(self._settings.max_fps), 0, 0
        while True:
            try:
                data, read_failed = await response.content.readany(), False
            except aiohttp.ClientError, OSError:
                data, read_failed = b"", True
            received_bytes, at_eof = received_bytes + len(data), not data
            frames = splitter.close() if at_eof else splitter.feed(data)
            del data  # otherwise each camera retains up to a frame of memory while it waits
            for frame in frames:
                if at_eof and not frame.jpeg.endswith(b"\xff\xd9") and (read_failed or is_multipart or frame_count):
                    break  # truncated when the connection closed
                if frame_count and is_single_image:
                    break  # a preview image appended to the snapshot
                frame_count += 1
                if frame_count == 1:
                    info.timeout_reason = "the camera stopped sending frames"
                if frame_count <= 2:
                    info.kind = "MJPEG stream" if is_multipart or frame_count == 2 else "snapshots"
                if rate_limiter.accept_frame(time.monotonic()):
                    yield frame.jpeg
                else:
                    info.dropped_count += 1
            sniff_failed = is_unlabelled and not frame_count and received_bytes > _MAX_SNIFF_BYTES
            if at_eof or (sniff_failed and not splitter.in_frame):
                break
        if not frame_count:
            raise _build_no_frame_error(content_type, received_bytes)
        if is_multipart or frame_count > 1:
            raise StreamClosedError


def _build_no_frame_error(content_type: str, received_bytes: int) -> SourceError:
    if not received_bytes:
        return _NoFrameError("the camera's response is empty")
    if content_type == "text/html":
        return _NoFrameError("the URL returns a web page; use the URL of the stream or snapshot within it")
    label = content_type if re.fullmatch(r"[\w.+-]{1,20}/[\w.+-]{1,40}", content_type) else "an unknown content type"
    return _NoFrameError(f"the URL returns {label} with no JPEG in it; use the camera's MJPEG, snapshot or RTSP URL")
