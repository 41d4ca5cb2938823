"""Arrays that start at a 64-byte cache line. A SIMD load across two lines takes twice as long."""

import math

import numpy as np
from numpy.typing import DTypeLike

_CACHE_LINE_BYTES = 64


def allocate_aligned(*shape: int, dtype: DTypeLike = np.int16) -> np.ndarray:
    """Return an uninitialised, aligned array."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.empty(size + _CACHE_LINE_BYTES, np.uint8)
    start = -buffer.__array_interface__["data"][0] % _CACHE_LINE_BYTES
    return buffer[start : start + size].view(dtype).reshape(shape)


def copy_aligned(values: np.ndarray) -> np.ndarray:
    """Return an aligned, C-contiguous copy of `values`."""
    copy = allocate_aligned(*values.shape, dtype=values.dtype)
    copy[:] = values
    return copy
