"""Frames that are encoded once and then served to any number of cameras."""

import io
import threading
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Self

from PIL import Image

from sammi.errors import SourceError
from sammi.sources import is_url, read_frames
from sammi.synthetic import encode_jpeg, make_demo_scene
from sammi.synthetic.rendered_frame import Size

BOUNDARY = b"frame"
MAX_LOOP_BYTES = 1 << 30  # the loop is kept in memory, so a longer clip is cut at this size
DEFAULT_FPS = 10.0
DEFAULT_QUALITY = 80
_RATE_SAMPLE_COUNT = 10  # frames from which a file's rate is estimated


class FrameLoop:
    """A looping sequence of JPEGs. It loads in a background thread, so that serving can start with the first frame."""

    def __init__(self, jpegs: Iterable[bytes], fps: float) -> None:
        self.fps = fps
        self.is_complete = False
        self.error: Exception | None = None
        remaining = iter(jpegs)
        self._parts = [_encode_part(next(remaining))]
        threading.Thread(target=self._load_frames, args=(remaining,), daemon=True).start()

    @classmethod
    def from_demo_scene(
        cls,
        seed: int = 0,
        fps: float | None = None,
        size: Size | None = None,
        quality: int | None = None,
        duration: float | None = None,
    ) -> Self:
        """Return a loop of the synthetic demo scene. `duration` is in seconds."""
        scene = make_demo_scene(seed, size or (768, 576), duration or 60.0)
        scene.fps, scene.quality = fps or DEFAULT_FPS, quality or DEFAULT_QUALITY
        return cls((jpeg for jpeg, _ in scene.iter_frames()), scene.fps)

    @classmethod
    def from_file(
        cls,
        source: str,
        fps: float | None = None,
        size: Size | None = None,
        quality: int | None = None,
        duration: float | None = None,
    ) -> Self:
        """Return a loop of `source` at its real speed. JPEGs are unchanged unless `size` or `quality` is given.

        Raises SourceError if `source` is a URL or has no frames.
        """
        if is_url(source):
            raise SourceError("expected a file or a directory: a camera's stream has no end, so it cannot loop")
        frames = ((jpeg, timestamp) for jpeg, timestamp in read_frames(source) if jpeg)
        first_frames = list(islice(frames, _RATE_SAMPLE_COUNT))
        if not first_frames:
            raise SourceError(f"{source} has no frames")
        span = first_frames[-1][1] - first_frames[0][1]
        source_fps = (len(first_frames) - 1) / span if span > 0 else DEFAULT_FPS
        fps = fps or source_fps
        jpegs = _resample(chain(first_frames, frames), fps, tolerance=0.45 / source_fps)
        if duration:
            jpegs = islice(jpegs, max(round(duration * fps), 1))
        if size or quality:
            jpegs = (_transcode(jpeg, size, quality or DEFAULT_QUALITY) for jpeg in jpegs)
        return cls(jpegs, fps)

    def get_part(self, index: int) -> bytes:
        """Return frame `index` with its multipart headers. While loading, later indices give the newest frame."""
        return self._parts[index % len(self._parts) if self.is_complete else min(index, len(self._parts) - 1)]

    def get_jpeg(self, index: int) -> bytes:
        """Return frame `index` as a bare JPEG."""
        return self.get_part(index).partition(b"\r\n\r\n")[2][:-2]

    def _load_frames(self, jpegs: Iterator[bytes]) -> None:
        total_bytes = 0
        try:
            for jpeg in jpegs:
                self._parts.append(_encode_part(jpeg))
                total_bytes += len(jpeg)
                if total_bytes > MAX_LOOP_BYTES:
                    break
        except Exception as error:  # `Simulator.run` raises it
            self.error = error
        self.is_complete = True


def _encode_part(jpeg: bytes) -> bytes:
    return b"--%b\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (BOUNDARY, len(jpeg), jpeg)


def _resample(frames: Iterable[tuple[bytes, float]], fps: float, tolerance: float) -> Iterator[bytes]:
    """Drop or repeat frames to get a constant `fps`. A frame may be up to `tolerance` seconds early."""
    start, output_count = None, 0
    for jpeg, timestamp in frames:
        start = timestamp if start is None else start
        while output_count <= (timestamp - start + tolerance) * fps:
            output_count += 1
            yield jpeg


def _transcode(jpeg: bytes, size: Size | None, quality: int) -> bytes:
    try:
        image = Image.open(io.BytesIO(jpeg))
        return encode_jpeg(image.convert("RGB").resize(size or image.size), quality)
    except OSError:  # a corrupt frame is served unchanged
        return jpeg
