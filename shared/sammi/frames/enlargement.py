"""Converts a segmentation at the analysis scale to the camera's pixels."""

from collections.abc import Callable
from functools import partial

import numpy as np

from sammi.result import Blob, FrameResult


def enlarge_result(result: FrameResult, size: tuple[int, int], scale: int) -> None:
    """Convert `result`, which is in the pixels of a frame divided by `scale`, to those of the camera's `size`."""
    result.width, result.height = size
    result.scale = scale
    result.blobs = [_enlarge_blob(blob, size, scale) for blob in result.blobs]
    result.uncovered = [_enlarge_blob(blob, size, scale) for blob in result.uncovered]
    if result.make_mask:
        result.make_mask = partial(_enlarge_mask, result.make_mask, size, scale)


def _enlarge_blob(blob: Blob, size: tuple[int, int], scale: int) -> Blob:
    x, y, width, height = blob.box
    x, y = x * scale, y * scale
    width, height = min(width * scale, size[0] - x), min(height * scale, size[1] - y)
    area = min(blob.area * scale * scale, width * height)
    return blob._replace(box=(x, y, width, height), area=area, adjacent_area=blob.adjacent_area * scale * scale)


def _enlarge_mask(make_mask: Callable[[], np.ndarray], size: tuple[int, int], scale: int) -> np.ndarray:
    return make_mask().repeat(scale, axis=1)[:, : size[0]].repeat(scale, axis=0)[: size[1]]
