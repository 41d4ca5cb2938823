"""Computes features from pixels, equal within quantisation to those of the same image as a 4:2:0 JPEG."""

import functools
from typing import Any, NamedTuple

import numpy as np

from sammi.errors import FrameError
from sammi.frames.projection import LANES, ZIGZAG, Projection, get_dct_basis, make_projection, project_samples
from sammi.jit.decorators import entry_kernel
from sammi.jpeg import Features
from sammi.jpeg.scan_layout import CHROMA_TO_IQ
from sammi.result import BLOCK_SIZE
from sammi.scale import reduce_size

# Pixels have no quantisation, but the methods derive their noise floor from it. These are the steps of JPEG quality 80,
# at which the services store video: luma in zigzag order, and the chroma DC.
_LUMA_STEPS = (6, 4, 5, 6, 5, 4, 6, 6, 5, 6, 7, 7, 6, 8, 10, 16, 10, 10, 9, 9, 10, 20, 14, 15, 12)
_CHROMA_STEP = 7

_CHROMA_TO_YIQ = np.array([(0, *CHROMA_TO_IQ[1]), (0, *CHROMA_TO_IQ[2])])
_RGB_TO_CHROMA = np.array([(-0.168736, 0.5), (-0.331264, -0.418688), (0.5, -0.081312)])
_RGB_TO_YIQ = _RGB_TO_CHROMA @ _CHROMA_TO_YIQ + [(0.299, 0, 0), (0.587, 0, 0), (0.114, 0, 0)]
_LIMITED_LUMA_GAIN, _LIMITED_CHROMA_GAIN = 255 / 219, 255 / 224
# The contribution of each channel of a plane to Y, I and Q.
_CHANNEL_WEIGHTS = {
    "y": np.array([(1.0, 0, 0)]),
    "cb": _CHROMA_TO_YIQ[:1],
    "cr": _CHROMA_TO_YIQ[1:],
    "cbcr": _CHROMA_TO_YIQ,
    "rgb": _RGB_TO_YIQ,
    "bgr": _RGB_TO_YIQ[::-1],
    "rgba": np.vstack([_RGB_TO_YIQ, (0, 0, 0)]),
}
# FFmpeg's pixel formats that are read in place: the channels of each plane.
_PLANE_CHANNELS = {
    **dict.fromkeys(("yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p"), ("y", "cb", "cr")),
    "nv12": ("y", "cbcr"),
    "gray": ("y",),
    "rgb24": ("rgb",),
    "bgr24": ("bgr",),
}
_FULL_COLOUR_RANGE = 2  # AVCOL_RANGE_JPEG


class Plane(NamedTuple):
    """A view of 8-bit samples."""

    samples: np.ndarray  # flat and read-only
    shape: tuple[int, int, int]  # height, width, channels
    line_stride: int
    channels: str  # a key of `_CHANNEL_WEIGHTS`
    is_limited_range: bool = False


def get_array_planes(image: np.ndarray) -> list[Plane]:
    """Return the plane of a grey, RGB or RGBA `image`. Raises FrameError for another type or shape."""
    channel_count = image.shape[2] if image.ndim == 3 else 1
    if image.dtype != np.uint8 or image.ndim not in (2, 3) or channel_count not in (1, 3, 4):
        raise FrameError(
            "an image must be a uint8 array of shape (height, width), (height, width, 3) or (height, width, 4), "
            f"got {image.dtype} of shape {image.shape}"
        )
    channels = {1: "y", 3: "rgb", 4: "rgba"}[channel_count]
    if channels == "rgb" and image.strides[2] < 0:  # `bgr_image[..., ::-1]` is read without a copy.
        image, channels = image[..., ::-1], "bgr"
    samples = np.ascontiguousarray(image).reshape(-1)
    samples.flags.writeable = False  # A writable array has another Numba type, and would trigger a compilation.
    height, width = image.shape[:2]
    return [Plane(samples, (height, width, channel_count), width * channel_count, channels)]


def get_video_planes(frame: Any) -> list[Plane]:
    """Return the planes of the PyAV `frame`. Raises FrameError if FFmpeg cannot convert its pixel format."""
    if frame.format.name not in _PLANE_CHANNELS or any(plane.line_size < 0 for plane in frame.planes):
        try:
            frame = frame.reformat(format="yuvj420p", src_color_range=frame.color_range, dst_color_range="JPEG")
        except (ValueError, OSError) as error:
            raise FrameError(f"the pixel format {frame.format.name} cannot be converted: {error}") from None
    name = frame.format.name
    is_limited = name.startswith(("yuv4", "nv")) and frame.color_range != _FULL_COLOUR_RANGE
    planes = []
    for plane, channels in zip(frame.planes, _PLANE_CHANNELS[name], strict=True):
        samples = np.frombuffer(memoryview(plane).toreadonly(), np.uint8)
        shape = plane.height, plane.width, len(_CHANNEL_WEIGHTS[channels])
        planes.append(Plane(samples, shape, plane.line_size, channels, is_limited))
    return planes


def compute_features(planes: list[Plane], luma_count: int, scale: int) -> Features:
    """Return the features of the image in `planes`, with each side divided by `scale`."""
    luma_plane = planes[0]
    height, width, _ = luma_plane.shape
    rows, columns = reduce_size(height, width, BLOCK_SIZE * scale)
    blocks = np.empty((rows, columns, luma_count + 2), np.int16)
    projection = _get_luma_projection(luma_plane.channels, luma_plane.is_limited_range, luma_count, scale)
    project_samples(*luma_plane[:3], scale, *projection, blocks)
    for plane in planes:
        if plane.channels != "y":
            # As in a 4:2:0 JPEG, 2×2 blocks share their chroma.
            chroma = np.empty((*reduce_size(rows, columns, 2), LANES), np.int16)
            tile_height = 2 * BLOCK_SIZE * scale // (1 if plane.shape[0] == height else 2)
            tile_width = 2 * BLOCK_SIZE * scale // (1 if plane.shape[1] == width else 2)
            projection = _get_chroma_projection(plane.channels, plane.is_limited_range, tile_height, tile_width)
            project_samples(*plane[:3], tile_height, *projection, chroma)
            _add_chroma(chroma, blocks)
    return Features(*reduce_size(width, height, scale), blocks, _get_steps(luma_count))


@entry_kernel
def _add_chroma(chroma: np.ndarray, blocks: np.ndarray) -> None:
    rows, columns, feature_count = blocks.shape
    for row in range(rows):
        for column in range(columns):
            for index in range(2):
                blocks[row, column, np.uint64(feature_count - 2 + index)] += chroma[row >> 1, column >> 1, index]


@functools.cache
def _get_luma_projection(channels: str, is_limited_range: bool, luma_count: int, scale: int) -> Projection:
    gain, constant = 1.0, np.zeros(luma_count + 2)
    if is_limited_range:
        gain, constant[0] = _LIMITED_LUMA_GAIN, BLOCK_SIZE * ((128 - 16) * _LIMITED_LUMA_GAIN - 128)
    vertical, horizontal = get_dct_basis() / scale, get_dct_basis(scale)
    channel_weights = gain * _CHANNEL_WEIGHTS[channels][:, 0]
    matrix = np.zeros((BLOCK_SIZE, BLOCK_SIZE * scale * len(channel_weights), luma_count + 2))
    for index, (v, u) in enumerate(ZIGZAG[:luma_count]):
        matrix[..., index] = np.outer(vertical[v], np.outer(horizontal[u], channel_weights))
    return make_projection(matrix, constant)


@functools.cache
def _get_chroma_projection(channels: str, is_limited_range: bool, tile_height: int, tile_width: int) -> Projection:
    gain = BLOCK_SIZE / (tile_height * tile_width) * (_LIMITED_CHROMA_GAIN if is_limited_range else 1)
    weights = np.tile(gain * _CHANNEL_WEIGHTS[channels][:, 1:], (tile_width, 1))
    return make_projection(np.pad(weights, [(0, 0), (0, LANES - 2)])[None])


@functools.cache
def _get_steps(luma_count: int) -> np.ndarray:
    luma_steps = [_LUMA_STEPS[min(index, len(_LUMA_STEPS) - 1)] for index in range(luma_count)]
    steps = np.array([*luma_steps, _CHROMA_STEP, _CHROMA_STEP], np.int16)
    steps.flags.writeable = False
    return steps
