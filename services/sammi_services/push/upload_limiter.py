"""Limits the number and the buffered bytes of the requests that push frames to one replica."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sammi.errors import SammiError

MAX_BYTES = 128 << 20
MAX_UPLOADS_PER_CAMERA = 4  # limits one camera to half of MAX_BYTES
CONNECTION_BYTES = 64 << 10  # counted for each request, in addition to its buffered frames


class PushRejectedError(SammiError):
    """A push request has failed. `status` and `headers` are for the HTTP response."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.headers = {401: {"WWW-Authenticate": 'Basic realm="SAMMI push"'}, 429: {"Retry-After": "1"}}.get(status)


@dataclass(eq=False)
class Upload:
    buffered_bytes: int = 0  # received, and not yet written to Redis
    is_evicted: bool = False
    read_timeout: asyncio.Timeout | None = None  # set while it waits for data

    async def read(self, body: AsyncIterator[bytes], deadline: float) -> bytes | None:
        """Returns the body's next chunk, or None at its end.

        Raises TimeoutError at `deadline`, on the event loop's clock, and PushRejectedError if the upload was evicted.
        """
        try:
            async with asyncio.timeout_at(deadline) as self.read_timeout:
                data = await anext(body, None)
        except TimeoutError:
            if not self.is_evicted:
                raise
        finally:
            self.read_timeout = None
        if self.is_evicted:
            raise _make_memory_limit_error()
        return data


class UploadLimiter:
    def __init__(self) -> None:
        self.total_bytes = 0
        self._uploads: set[Upload] = set()
        self._counts_by_camera: Counter[str] = Counter()
        self._last_closed_at = float("-inf")  # monotonic seconds

    def has_upload_within(self, seconds: float) -> bool:
        """Returns whether an upload is open, or was closed less than `seconds` ago."""
        return bool(self._uploads) or time.monotonic() - self._last_closed_at < seconds

    @contextmanager
    def open_upload(self, camera: str) -> Iterator[Upload]:
        """Yields a new upload. Raises PushRejectedError if the camera or the replica is at its limit."""
        if self._counts_by_camera[camera] >= MAX_UPLOADS_PER_CAMERA:
            raise PushRejectedError(
                429, f"a camera may have at most {MAX_UPLOADS_PER_CAMERA} concurrent push requests per replica"
            )
        self._counts_by_camera[camera] += 1
        self._uploads.add(upload := Upload())
        self.total_bytes += CONNECTION_BYTES
        try:
            self.set_buffered_bytes(upload, 0)
            yield upload
        finally:
            self._release(upload)
            self._last_closed_at = time.monotonic()
            self._counts_by_camera[camera] -= 1
            if not self._counts_by_camera[camera]:
                del self._counts_by_camera[camera]

    def set_buffered_bytes(self, upload: Upload, size: int) -> None:
        """Records the size of `upload`. Above MAX_BYTES, the largest uploads are evicted so that smaller ones proceed.

        Raises PushRejectedError if `upload` is the largest.
        """
        self.total_bytes += size - upload.buffered_bytes
        upload.buffered_bytes = size
        while self.total_bytes > MAX_BYTES:
            # Evicting an upload that is writing to Redis would free no memory.
            waiting = [other for other in self._uploads if other.read_timeout and not other.read_timeout.expired()]
            largest = max([upload, *waiting], key=lambda other: other.buffered_bytes)
            if not largest.read_timeout:
                raise _make_memory_limit_error()
            largest.is_evicted = True
            largest.read_timeout.reschedule(0)
            self._release(largest)

    def _release(self, upload: Upload) -> None:
        if upload in self._uploads:
            self._uploads.remove(upload)
            self.total_bytes -= CONNECTION_BYTES + upload.buffered_bytes


def _make_memory_limit_error() -> PushRejectedError:
    return PushRejectedError(429, f"a replica buffers at most {MAX_BYTES >> 20} MiB of pushed frames; try again")
