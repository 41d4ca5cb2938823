"""The close-up images of an alarm's box."""

import io

from PIL import Image

from sammi.result import Box
from sammi_services.store.evidence.record import FileName

CROP_SOURCES: dict[FileName, FileName] = {"crop": "picture", "before_crop": "before"}
MIN_HEIGHT_FRACTIONS = {"crop": 1 / 4, "before_crop": 1 / 2}  # of the frame's height


def encode_crop(image: Image.Image, box: Box, name: FileName) -> bytes:
    """Returns a JPEG of the region around `box`, with a 4:3 aspect ratio if the frame allows it."""
    x, y, width, height = box
    min_height = max(round(MIN_HEIGHT_FRACTIONS[name] * image.height), 1)
    crop_height = min(max(round(1.5 * max(height, width * 3 / 4)), min_height), image.height)
    crop_width = min(max(crop_height * 4 // 3, width), image.width)
    # Two thirds of the vertical margin go above the box, where the person beside the object appears.
    left = min(max(x - (crop_width - width) // 2, 0), image.width - crop_width)
    top = min(max(y - (crop_height - height) * 2 // 3, 0), image.height - crop_height)
    buffer = io.BytesIO()
    image.crop((left, top, left + crop_width, top + crop_height)).save(buffer, "JPEG", quality=92, subsampling=0)
    return buffer.getvalue()
