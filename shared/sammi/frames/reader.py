"""Reads the features of any accepted type of frame, at its analysis scale."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sammi.errors import FrameError, FrameLimitError
from sammi.frames.projection import LANES
from sammi.frames.reduction import reduce_features
from sammi.jpeg import Features, read_features
from sammi.jpeg.markers import MAX_PIXELS, read_frame_size
from sammi.scale import get_scale
lazy from sammi.frames.pixels import compute_features, get_array_planes, get_video_planes

if TYPE_CHECKING:
    import av

type Frame = bytes | bytearray | memoryview | np.ndarray | av.VideoFrame

_MIN_LUMA_COUNT = LANES - 2


class FrameFeatures(NamedTuple):
    """A frame's features, and how they relate to the frame."""

    features: Features
    size: tuple[int, int]  # the frame's width and height, in pixels
    scale: int  # the factor by which `features` divides each side


def is_jpeg(frame: Frame) -> bool:
    """Return whether `frame` is encoded bytes, as opposed to pixels."""
    return isinstance(frame, bytes | bytearray | memoryview) or (isinstance(frame, np.ndarray) and frame.ndim == 1)


def read_frame(frame: Frame, luma_count: int, analysis_width: int) -> FrameFeatures:
    """Return `luma_count` luma coefficients and the chroma of each block of `frame`, reduced for `analysis_width`.

    Raises FrameError if `frame` is invalid, over a limit, or of another type.
    """
    if type(frame) is bytes or is_jpeg(frame):
        return _read_jpeg(bytes(frame), luma_count, analysis_width)  # type: ignore[arg-type]
    if isinstance(frame, np.ndarray):
        planes = get_array_planes(frame)
    elif hasattr(frame, "reformat"):  # a PyAV frame; importing PyAV to check would cost other users 30 MB
        planes = get_video_planes(frame)
    else:
        raise FrameError(f"a frame must be JPEG bytes, a NumPy image or a PyAV VideoFrame, got {type(frame).__name__}")
    height, width, _ = planes[0].shape
    if not width or not height:
        raise FrameError(f"the image is empty: its size is {width}×{height}")
    if width * height > MAX_PIXELS:
        raise FrameLimitError(f"the frame is {width}×{height}, over the limit of {MAX_PIXELS // 10**6} megapixels")
    scale = get_scale(width, height, analysis_width)
    return FrameFeatures(compute_features(planes, luma_count, scale), (width, height), scale)


def _read_jpeg(jpeg: bytes, luma_count: int, analysis_width: int) -> FrameFeatures:
    source_count = luma_count
    if luma_count != _MIN_LUMA_COUNT and (scale := get_scale(*read_frame_size(jpeg), analysis_width)) > 1:
        # A merged block's frequencies depend only on the lowest frequencies of its parts.
        source_count = _MIN_LUMA_COUNT if luma_count <= LANES * scale else _MIN_LUMA_COUNT + LANES
    (features,) = read_features([jpeg], source_count)
    if isinstance(features, FrameError):
        raise features
    size = features.width, features.height
    scale = get_scale(*size, analysis_width)
    return FrameFeatures(features if scale == 1 else reduce_features(features, luma_count, scale), size, scale)
