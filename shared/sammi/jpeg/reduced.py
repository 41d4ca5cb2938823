"""The comment segment in which a reduced video frame records the camera's frame size."""

import struct

from sammi.jpeg.markers import MAX_PIXELS

JFIF_HEADER_BYTES = 20  # SOI and APP0, which must precede every other segment

_PREFIX = b"\xff\xfe\x00\x16SAMMI size 1"  # the digit is the format's version
_SIZE = struct.Struct(">II")
_OFFSET = 2 * JFIF_HEADER_BYTES  # after the JFIF header and the segment that marks a transcoded frame


def build_size_segment(width: int, height: int) -> bytes:
    """Return the segment for a camera whose frames are `width` × `height` pixels."""
    return _PREFIX + _SIZE.pack(width, height)


def read_camera_size(jpeg: bytes) -> tuple[int, int] | None:
    """Return the camera's (width, height) in pixels if `jpeg` is a reduced frame, and otherwise None."""
    if not jpeg.startswith(_PREFIX, _OFFSET) or len(jpeg) < _OFFSET + len(_PREFIX) + _SIZE.size:
        return None
    width, height = _SIZE.unpack_from(jpeg, _OFFSET + len(_PREFIX))
    return (width, height) if 0 < width * height <= MAX_PIXELS else None
