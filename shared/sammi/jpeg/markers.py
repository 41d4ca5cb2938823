"""Segment iteration, frame size and input limits. Section numbers refer to ITU-T T.81."""

import re
from collections.abc import Iterator

from sammi.errors import FrameError, FrameLimitError

MAX_BYTES = 16 * 1024 * 1024
MAX_PIXELS = 50_000_000
MAX_SEGMENTS = 1024

RST0, SOI, EOI, SOS, DQT, DHT, DRI, APP0, APP14 = 0xD0, 0xD8, 0xD9, 0xDA, 0xDB, 0xC4, 0xDD, 0xE0, 0xEE
FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {DHT, 0xC8, 0xCC} | {0xF7}  # 0xF7 is JPEG-LS.

# Inside a scan, 0xFF is followed by a stuffed zero, a restart marker or another 0xFF. Any other byte ends the scan.
_MARKER_PATTERN = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")

_OTHER_FORMATS = {b"\x89PNG": "a PNG", b"GIF8": "a GIF", b"BM": "a BMP", b"<": "HTML or XML", b"{": "JSON"}


def iterate_segments(jpeg: bytes) -> Iterator[tuple[int, int, int]]:
    """Yield (marker, payload start, payload end) for each segment before EOI, as byte offsets into `jpeg`.

    Entropy-coded data is searched only when the next segment is requested. Segments are skipped by their length, so an
    embedded thumbnail is never parsed. Raises FrameError if `jpeg` is invalid or exceeds a limit.
    """
    size = len(jpeg)
    if size > MAX_BYTES:
        raise FrameLimitError(f"the frame has {size:,} bytes, over the limit of {MAX_BYTES >> 20} MiB")
    if jpeg[:2] != b"\xff\xd8":
        raise FrameError(_describe_non_jpeg(jpeg))
    end = 2
    for _ in range(MAX_SEGMENTS):
        match = _MARKER_PATTERN.search(jpeg, end)
        if not match:
            return
        start = match.end() + 2
        marker = jpeg[start - 3]
        if marker in (EOI, SOI):
            return
        if start > size or (end := start - 2 + (jpeg[start - 2] << 8 | jpeg[start - 1])) > size:
            raise FrameError(f"the frame is truncated inside its FF{marker:02X} segment")
        if end < start:
            raise FrameError(f"the frame is corrupt: its FF{marker:02X} segment has an invalid length")
        yield marker, start, end
    raise FrameLimitError(f"the frame is over the limit of {MAX_SEGMENTS} segments")


def read_frame_size(jpeg: bytes) -> tuple[int, int]:
    """Return (width, height) in pixels. Raises FrameError if `jpeg` is not a JPEG or exceeds a limit."""
    for marker, start, end in iterate_segments(jpeg):
        if marker in FRAME_MARKERS:
            return parse_frame_size(jpeg[start:end])
        if marker == SOS:
            raise FrameError("the frame is corrupt: it has no frame header (SOF)")
    raise FrameError("the frame is truncated: it ends before its frame header (SOF)")


def parse_frame_size(sof_payload: bytes) -> tuple[int, int]:
    """Return (width, height) in pixels from an SOF payload (B.2.2). Raises FrameError if it is invalid or too large."""
    if len(sof_payload) < 6:
        raise FrameError("the frame is corrupt: its frame header (SOF) is too short")
    height, width = int.from_bytes(sof_payload[1:3]), int.from_bytes(sof_payload[3:5])
    if not width:
        raise FrameError("the frame is corrupt: its width is zero")
    if not height:
        raise FrameError("the frame's height is zero or is given after the scan (DNL), which is not supported")
    if width * height > MAX_PIXELS:
        raise FrameLimitError(f"the frame is {width}×{height}, over the limit of {MAX_PIXELS // 10**6} megapixels")
    return width, height


def _describe_non_jpeg(data: bytes) -> str:
    if not data:
        return "the frame is empty"
    for magic, name in _OTHER_FORMATS.items():
        if data[: len(magic)] == magic:
            return f"the frame is not a JPEG: its signature indicates {name}"
    return f"the frame is not a JPEG: it starts with {data[:4].hex(' ').upper()}, not FF D8"
