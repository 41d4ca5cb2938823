"""Encodes frames as an H.264 MP4 clip that browsers can play."""

import io
from collections.abc import Callable
from datetime import UTC, datetime
from fractions import Fraction
from pathlib import Path
from typing import Self

from PIL import Image
lazy import av  # an idle jobs service does not need FFmpeg's memory
lazy from av.video.reformatter import VideoReformatter

from sammi.config.rules import RuleSettings
from sammi.errors import FrameError
from sammi.render.annotations import Annotator
from sammi.render.overlay import DrawableFrame, draw_overlay
from sammi.render.privacy import Masks, blank_masks
from sammi.result import Box
from sammi.sources.rate_limiter import FrameRateLimiter

MAX_SIDE_PIXELS = 1280
MAX_FPS = 15
MAX_FRAME_DURATION_MS = 1000  # a longer gap between frames is shortened to this
_MILLISECOND = Fraction(1, 1000)
_BT601 = 6  # FFmpeg's AVCOL_SPC_SMPTE170M
_CRF = 25  # x264's constant rate factor; lower gives higher quality and larger files
_KEYFRAME_INTERVAL_FRAMES = 4 * MAX_FPS  # shorter gives faster seeking and larger files


def format_utc_time(timestamp: float) -> str:
    """Return a Unix time as a date and time in UTC."""
    return f"{datetime.fromtimestamp(timestamp, UTC):%Y-%m-%d %H:%M:%S} UTC"


class ClipWriter:
    """A context manager that writes a variable-frame-rate clip. Each frame shows `box`, `label` and its time.

    It also shows the zones and lines of `settings`, and blanks `masks`.
    """

    def __init__(
        self,
        path: Path,
        label: str,
        box: Box | None = None,
        *,
        settings: RuleSettings | None = None,
        masks: Masks = (),
        format_time: Callable[[float], str] = format_utc_time,
    ) -> None:
        self.start_timestamp: float | None = None  # of the first frame; without a frame, no file is written
        self._label, self._boxes = label, [box] if box else []
        self._settings, self._masks, self._format_time = settings, masks, format_time
        # faststart writes the index first, so that playback can start during the download.
        self._container = av.open(path, "w", "mp4", options={"movflags": "+faststart"})
        self._stream: av.VideoStream | None = None
        self._rate_limiter, self._reformatter = FrameRateLimiter(MAX_FPS), VideoReformatter()
        self._last_timestamp, self._position_ms, self._image_size = 0.0, 0, (0, 0)

    def add_frame(
        self, frame: DrawableFrame, timestamp: float, annotate: Callable[[Image.Image], None] | None = None
    ) -> None:
        """Encode `frame` at `timestamp`, in Unix seconds, after `annotate` has drawn on its image.

        Skips a frame that is out of order, above `MAX_FPS` or corrupt.
        """
        if (self._stream and timestamp <= self._last_timestamp) or not self._rate_limiter.accept_frame(timestamp):
            return
        try:
            image = draw_overlay(frame, self._boxes, self._settings, MAX_SIDE_PIXELS, self._masks)
        except FrameError:
            return
        if self._stream:
            image = image.resize(self._image_size)  # a full-size still may be among reduced frames
            self._position_ms += min(max(round((timestamp - self._last_timestamp) * 1000), 1), MAX_FRAME_DURATION_MS)
        else:
            self.start_timestamp, self._stream = timestamp, _add_stream(self._container, *image.size)
            self._image_size = image.size
        self._last_timestamp = timestamp
        if annotate:
            annotate(image)
        Annotator(image).draw_caption(f"{self._label}  {self._format_time(timestamp)}")
        codec, rgb_frame = self._stream.codec_context, av.VideoFrame.from_image(image)
        frame = self._reformatter.reformat(rgb_frame, codec.width, codec.height, codec.pix_fmt, dst_colorspace="ITU601")
        frame.pts, frame.time_base = self._position_ms, _MILLISECOND
        self._container.mux(self._stream.encode(frame))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._container:
            if self._stream:
                self._container.mux(self._stream.encode())


def blank_clip(clip: bytes, masks: Masks, path: Path) -> None:
    """Write the MP4 `clip` to `path` with `masks` blanked. Raises FrameError if it cannot be decoded."""
    try:
        with (
            av.open(io.BytesIO(clip), "r", "mp4") as source,
            av.open(path, "w", "mp4", options={"movflags": "+faststart"}) as output,
        ):
            codec, reformatter = source.streams.video[0].codec_context, VideoReformatter()
            stream = _add_stream(output, codec.width, codec.height)
            for frame in source.decode(video=0):
                rgb_frame = av.VideoFrame.from_image(blank_masks(frame.to_image(threads=1), masks))
                blanked = reformatter.reformat(rgb_frame, format="yuv420p", dst_colorspace="ITU601")
                blanked.pts, blanked.time_base = round((frame.time or 0) * 1000), _MILLISECOND
                output.mux(stream.encode(blanked))
            output.mux(stream.encode())
    except (av.FFmpegError, IndexError) as error:
        raise FrameError(f"the clip cannot be decoded: {error}") from None


def _add_stream(container: av.container.OutputContainer, width: int, height: int) -> av.VideoStream:
    # No B-frames: with a variable frame rate, they make players compute a wrong duration.
    options = {
        "preset": "veryfast",
        "crf": str(_CRF),
        "profile": "main",
        "bf": "0",
        "g": str(_KEYFRAME_INTERVAL_FRAMES),
    }
    stream = container.add_stream("libx264", MAX_FPS, options, time_base=_MILLISECOND)
    codec = stream.codec_context
    codec.width, codec.height = width + width % 2, height + height % 2  # 4:2:0 requires even dimensions
    codec.pix_fmt, codec.colorspace = "yuv420p", _BT601
    codec.thread_count = 1  # the detectors need the other cores
    return stream
