"""The camera connection test behind `sammi probe` and POST /v1/camera-tests."""

import asyncio
import time
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass

from sammi.config.source import SourceSettings
from sammi.errors import SourceError
from sammi.net.address_filter import resolve_allowed_addresses
from sammi.net.connection import UntrustedCertificateError, get_certificate_fingerprint, get_tls_context, parse_endpoint
from sammi.sources.camera import read_camera_frames
from sammi.sources.frame import LiveFrame
from sammi.sources.stream_info import StreamInfo

_MAX_RETAINED_BYTES = 256 * 2**20  # sampling stops once the frames after the first total this size


@dataclass
class CameraSample:
    """What a camera sent during a connection test."""

    info: StreamInfo
    frames: list[bytes]
    arrival_seconds: list[float]  # of each frame received, from the start of the test
    receive_cpu_seconds: float = 0.0  # process CPU time after the first frame
    error: SourceError | None = None  # set if the connection failed after the first frame

    @property
    def fps(self) -> float | None:
        """The mean frame rate, or None if only one frame arrived."""
        duration = self.arrival_seconds[-1] - self.arrival_seconds[0]
        return (len(self.arrival_seconds) - 1) / duration if duration else None


async def sample_camera(
    settings: SourceSettings,
    seconds: float,
    *,
    filter_addresses: bool = True,
    max_frame_count: int | None = None,
    retain_frames: bool = False,
    analysis_width: int | None = None,
    on_wait: Callable[[str], None] | None = None,
) -> CameraSample:
    """Receives the first frame, and then further frames for `seconds` or until there are `max_frame_count`.

    The sample holds every frame if `retain_frames` is set, and otherwise only the first. Raises SourceError if
    no frame arrives; an UntrustedCertificateError has the fingerprint of the certificate that the camera presents.
    `analysis_width` and `on_wait` are as for `read_camera_frames`; without `on_wait`, the frame timeout applies.
    """
    info, started_at = StreamInfo(), time.monotonic()
    frames = read_camera_frames(
        settings,
        filter_addresses=filter_addresses,
        info=info,
        analysis_width=analysis_width,
        on_wait=on_wait or _fail_wait,
    )
    async with aclosing(frames):
        try:
            jpeg = await anext(frames)
            sample = CameraSample(info, [jpeg], [_get_capture_time(jpeg) - started_at])
        except UntrustedCertificateError as error:
            error.fingerprint = await fetch_fingerprint(settings, filter_addresses)
            raise
        retained_bytes, initial_cpu_seconds = 0, time.process_time()
        try:
            async with asyncio.timeout(seconds):
                while retained_bytes < _MAX_RETAINED_BYTES and len(sample.arrival_seconds) != max_frame_count:
                    jpeg = await anext(frames)
                    sample.arrival_seconds.append(max(_get_capture_time(jpeg) - started_at, sample.arrival_seconds[-1]))
                    if retain_frames:
                        sample.frames.append(jpeg)
                        retained_bytes += len(jpeg)
        except TimeoutError:
            pass
        except SourceError as error:
            sample.error = error
        sample.receive_cpu_seconds = time.process_time() - initial_cpu_seconds
    return sample


def _get_capture_time(jpeg: bytes) -> float:
    return jpeg.captured_at if isinstance(jpeg, LiveFrame) else time.monotonic()


def _fail_wait(cause: str) -> None:
    raise SourceError(f"{cause}; the camera will work, but a shorter key frame interval makes it start sooner")


async def fetch_fingerprint(settings: SourceSettings, filter_addresses: bool) -> str | None:
    """Returns the SHA-256 of the certificate at `settings.url`, or None if there is no TLS connection."""
    host, port = parse_endpoint(settings.url or "")
    try:
        async with asyncio.timeout(settings.frame_timeout):
            address, *_ = await asyncio.to_thread(resolve_allowed_addresses, host, port) if filter_addresses else [host]
            _, writer = await asyncio.open_connection(address, port, ssl=get_tls_context(False), server_hostname=host)
    except OSError, SourceError:  # the untrusted certificate belonged to the target of a redirect
        return None
    fingerprint = get_certificate_fingerprint(writer)
    writer.transport.abort()
    return fingerprint
