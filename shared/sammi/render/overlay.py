"""Draws boxes, zones, lines and ignored areas on a frame."""

import io
from collections.abc import Iterable

from PIL import Image, ImageDraw
lazy import av

from sammi.config.rules import RuleSettings
from sammi.errors import FrameError
from sammi.jpeg.reduced import read_camera_size
from sammi.render.privacy import Masks, blank_masks
from sammi.result import Box

type DrawableFrame = bytes | av.VideoFrame  # a JPEG, or a decoded video frame

_BOX_COLOUR, _BORDER_COLOUR = (255, 59, 48), (0, 0, 0, 150)
_ZONE_COLOUR, _LINE_COLOUR, _IGNORED_COLOUR = (56, 189, 248), (250, 204, 21), (0, 0, 0, 120)
_ZONE_FILL_ALPHA = 36  # of 255
_MIN_LINE_WIDTH = 2  # pixels
_LINE_WIDTH_DIVISOR = 240  # the line width is the image's width divided by this
_JPEG_QUALITY = 78  # of 100; higher gives larger reports and evidence files


def draw_overlay(
    frame: DrawableFrame,
    boxes: Iterable[Box] = (),
    settings: RuleSettings | None = None,
    max_size: int | None = None,
    masks: Masks = (),
) -> Image.Image:
    """Return `frame` as an RGB image with `boxes`, in the camera's pixels, and the shapes of `settings` drawn on it.

    The image is downscaled so that neither side exceeds `max_size` pixels, and `masks` are blanked. Raises FrameError
    if `frame` cannot be decoded.
    """
    image, full_width = (
        _decode_jpeg(frame, max_size) if isinstance(frame, bytes) else _convert_video_frame(frame, max_size)
    )
    draw = ImageDraw.Draw(blank_masks(image, masks), "RGBA")
    line_width = max(_MIN_LINE_WIDTH, round(image.width / _LINE_WIDTH_DIVISOR))

    def to_pixels(points: Iterable[tuple[float, float]]) -> list[tuple[float, float]]:
        return [(x * image.width, y * image.height) for x, y in points]

    if settings:
        for polygon in settings.ignore:
            draw.polygon(to_pixels(polygon), _IGNORED_COLOUR)
        for zone in settings.zones:
            draw.polygon(to_pixels(zone.polygon), (*_ZONE_COLOUR, _ZONE_FILL_ALPHA))
            draw.line(to_pixels([*zone.polygon, zone.polygon[0]]), _ZONE_COLOUR, line_width)
        for line in settings.lines:
            draw.line(to_pixels([line.start, line.end]), _LINE_COLOUR, line_width)
    for box in boxes:
        x, y, width, height = (round(value * image.width / full_width) for value in box)
        # Drawn outside the box, so that a small object stays visible, with a dark border for contrast.
        for margin, colour, thickness in ((line_width + 1, _BORDER_COLOUR, 1), (line_width, _BOX_COLOUR, line_width)):
            left, top = max(0, x - margin), max(0, y - margin)
            right, bottom = min(image.width, x + width + margin) - 1, min(image.height, y + height + margin) - 1
            draw.rectangle((left, top, max(left, right), max(top, bottom)), outline=colour, width=thickness)
    return image


def blank_jpeg(jpeg: bytes, masks: Masks) -> bytes:
    """Return `jpeg` with `masks` blanked and no metadata, or `jpeg` itself if there is no mask. Raises FrameError."""
    return encode_image(draw_overlay(jpeg, masks=masks)) if masks else jpeg


def enlarge_jpeg(jpeg: bytes) -> bytes:
    """Return a reduced `jpeg` at the camera's size. Raises FrameError if it cannot be decoded."""
    image, _ = _decode_jpeg(jpeg, None)
    return encode_image(image.resize(read_camera_size(jpeg) or image.size, Image.Resampling.BILINEAR))


def _decode_jpeg(jpeg: bytes, max_size: int | None) -> tuple[Image.Image, int]:
    """Return the image, and the width of the camera's frames."""
    try:
        # A frame may lack the end-of-image marker, which Pillow requires.
        source = Image.open(io.BytesIO(jpeg + b"\xff\xd9"), formats=["JPEG"])
        full_width, _ = read_camera_size(jpeg) or source.size
        if max_size:
            source.thumbnail((max_size, max_size), Image.Resampling.BILINEAR, reducing_gap=1)
        return source.convert("RGB"), full_width
    except (OSError, Image.DecompressionBombError) as error:
        raise FrameError(f"the frame cannot be drawn: {error}") from None


def _convert_video_frame(frame: av.VideoFrame, max_size: int | None) -> tuple[Image.Image, int]:
    divisor = max(max(frame.width, frame.height) / max_size, 1) if max_size else 1
    width, height = (max(round(side / divisor), 1) for side in (frame.width, frame.height))
    return frame.to_image(width=width, height=height, threads=1), frame.width


def encode_image(image: Image.Image, format: str = "JPEG") -> bytes:
    """Return `image` encoded in the Pillow `format`. A JPEG has no chroma subsampling."""
    image.save(data := io.BytesIO(), format, quality=_JPEG_QUALITY, subsampling=0)
    return data.getvalue()
