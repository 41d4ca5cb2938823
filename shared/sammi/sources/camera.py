"""One connection to an HTTP or RTSP camera, with a frame timeout."""

import asyncio
import math
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

from sammi.config.source import SourceSettings
from sammi.errors import SourceError
from sammi.sources.frame import UnreadableFrame
from sammi.sources.http import HttpCamera
from sammi.sources.jpeg_geometry import GeometryCorrector, needs_correction
from sammi.sources.stream_info import StreamInfo
lazy from sammi.sources.rtsp import read_rtsp_frames  # HTTP cameras do not need FFmpeg's memory


async def read_camera_frames(
    settings: SourceSettings,
    *,
    filter_addresses: bool = True,
    info: StreamInfo | None = None,
    analysis_width: int | None = None,
    is_live: bool = True,
    on_wait: Callable[[str], None] | None = None,
) -> AsyncGenerator[bytes]:
    """Yields upright JPEG frames, limited to `settings.max_fps`. Raises SourceError when the connection fails.

    It never ends otherwise, so close it (`contextlib.aclosing`) or cancel its task. No error quotes the URL.
    `filter_addresses` rejects link-local and cloud metadata addresses. `info` is updated while frames are read.

    With `analysis_width`, larger compressed video is reduced in size and rate. Unless `is_live`, only `max_fps` drops
    frames. The frame timeout does not apply while video packets arrive before a key frame: `on_wait` is then called
    repeatedly, with the cause.
    """
    if not settings.url:
        raise SourceError("this camera has no URL: it pushes its frames")
    info = info or StreamInfo()
    timeout = settings.effective_frame_timeout
    if settings.url.startswith("rtsp"):
        frames = read_rtsp_frames(settings, info, filter_addresses, analysis_width, is_live)
    else:
        frames = HttpCamera(settings, info, filter_addresses).read_frames()
    corrector, waiting_since = GeometryCorrector(), math.inf
    async with aclosing(frames):
        while True:
            try:
                async with asyncio.timeout(timeout):
                    jpeg = await anext(frames)
            except TimeoutError:
                raise SourceError(f"no frame for {timeout:.3g} s: {info.timeout_reason}") from None
            if isinstance(jpeg, UnreadableFrame):
                waiting_since = min(waiting_since, time.monotonic())
                if on_wait and time.monotonic() - waiting_since > timeout:
                    on_wait(jpeg.cause)
                continue
            waiting_since = math.inf
            if not needs_correction(jpeg):
                yield jpeg
            elif corrected_jpeg := await asyncio.to_thread(corrector.correct_frame, jpeg):
                yield corrected_jpeg
