"""Re-encodes JPEG frames whose pixels are not the displayed image: EXIF orientations, and AVI1's separate fields."""

import io
import struct

import numpy as np
lazy from PIL import Image, ImageOps

from sammi.errors import FrameError
from sammi.jpeg.markers import read_frame_size

_EXIF_SIGNATURE, _AVI1_SIGNATURE = b"Exif\x00\x00", b"AVI1"
_SEARCH_BYTES = 256  # both segments belong at the start, and only a JFIF segment or a short comment precedes them
_ORIENTATION_TAG = 0x0112
_TOP_FIELD, _BOTTOM_FIELD = 1, 2  # AVI1's polarity; 0 is a progressive frame
_IMAGE_START = b"\xff\xd8\xff"
_JPEG_QUALITY = 85  # fixed, since a change of quantisation would be detected as motion


def needs_correction(jpeg: bytes) -> bool:
    """Returns whether `jpeg` has an EXIF orientation or is an AVI1 field. It reads only the header."""
    return bool(read_field_polarity(jpeg)) or has_orientation(jpeg)


def read_field_polarity(jpeg: bytes | bytearray) -> int:
    """Returns 1 for a top field, 2 for a bottom field, and 0 for a whole frame."""
    offset = jpeg.find(_AVI1_SIGNATURE, 0, _SEARCH_BYTES) + len(_AVI1_SIGNATURE)
    if offset < 10 or offset >= len(jpeg) or jpeg[offset - 8 : offset - 6] != b"\xff\xe0":
        return 0
    return jpeg[offset] if jpeg[offset] in (_TOP_FIELD, _BOTTOM_FIELD) else 0


def rotate_upright(jpeg: bytes) -> bytes:
    """Returns `jpeg` with its EXIF orientation applied, or unchanged if it has none or cannot be decoded."""
    if not has_orientation(jpeg) or not (image := _decode_image(jpeg)):
        return jpeg
    return _encode_image(ImageOps.exif_transpose(image))


class GeometryCorrector:
    """Corrects the frames of one stream. A field is held until the next frame shows whether it has a partner."""

    def __init__(self) -> None:
        self._held_field: bytes | None = None
        self._is_interlaced = False  # some cameras mark every progressive frame with the same polarity

    def correct_frame(self, jpeg: bytes) -> bytes | None:
        """Returns the whole upright frame that `jpeg` completes, or None if `jpeg` is the first of two fields."""
        if not (polarity := read_field_polarity(jpeg)):
            return rotate_upright(jpeg)
        second_offset = jpeg.find(_IMAGE_START, len(_IMAGE_START))
        if second_offset > 0 and read_field_polarity(jpeg[second_offset:]):
            return _weave_fields(jpeg[:second_offset], jpeg[second_offset:])
        held_field, self._held_field = self._held_field, jpeg
        if held_field is None:
            return None
        if read_field_polarity(held_field) != polarity:
            self._held_field, self._is_interlaced = None, True
            return _weave_fields(held_field, jpeg)
        return _weave_fields(held_field, held_field) if self._is_interlaced else jpeg


def has_orientation(jpeg: bytes) -> bool:
    """Returns whether `jpeg` has an EXIF orientation other than upright."""
    start = jpeg.find(_EXIF_SIGNATURE, 0, _SEARCH_BYTES) + len(_EXIF_SIGNATURE)
    if start < len(_EXIF_SIGNATURE):
        return False
    byte_order = "<" if jpeg.startswith(b"II", start) else ">"
    try:
        directory = start + struct.unpack_from(f"{byte_order}I", jpeg, start + 4)[0]
        for index in range(struct.unpack_from(f"{byte_order}H", jpeg, directory)[0]):
            tag, value = struct.unpack_from(f"{byte_order}H6xH", jpeg, directory + 2 + 12 * index)
            if tag == _ORIENTATION_TAG:
                return 2 <= value <= 8
    except struct.error:
        pass
    return False


def _weave_fields(first: bytes, second: bytes) -> bytes:
    """Returns the frame whose lines alternate between two fields, or `first` if they do not form one."""
    top, bottom = map(_decode_image, (first, second) if read_field_polarity(first) == _TOP_FIELD else (second, first))
    if not top or not bottom or top.size != bottom.size:
        return first
    lines = np.stack([np.asarray(top), np.asarray(bottom)], axis=1)
    return _encode_image(Image.fromarray(lines.reshape(2 * top.height, top.width, 3)))


def _decode_image(jpeg: bytes) -> Image.Image | None:
    try:
        read_frame_size(jpeg)  # applies the size limits
        # A frame may lack the end-of-image marker, which Pillow requires.
        return Image.open(io.BytesIO(jpeg + b"\xff\xd9"), formats=["JPEG"]).convert("RGB")
    except FrameError, OSError:
        return None


def _encode_image(image: Image.Image) -> bytes:
    image.save(jpeg := io.BytesIO(), "JPEG", quality=_JPEG_QUALITY)
    return jpeg.getvalue()
