"""Removes byte stuffing and markers from a scan's entropy-coded data."""

import numpy as np

from sammi.jit.decorators import entry_kernel, inline_kernel
from sammi.jit.simd_float import prefetch_row
from sammi.jpeg.intrinsics import COPY_CHUNK_BYTES, copy_until_ff
from sammi.jpeg.markers import RST0

PADDING_BYTES = 8192  # trailing zeros; more than a lane reads in synchronisation, one round and one MCU combined
MARKER_BYTES = 8
_PREFETCH_BYTES = 2048  # read-ahead that hides the memory latency of a JPEG that is not in the CPU cache


def get_stream_capacity(jpeg: bytes, restart_count: int) -> int:
    """Return an upper bound, in bytes, on the unstuffed and padded size of any scan of `jpeg`."""
    return len(jpeg) + MARKER_BYTES * (min(restart_count, len(jpeg) // 2) + 1) + PADDING_BYTES


@entry_kernel
def unstuff_scan(jpeg: bytes, start: int, restart_count: int, stream: np.ndarray) -> tuple[int, int]:
    """Copy the scan at `start` to `stream` without stuffed zeros, encoding each marker as 63 ones and a zero.

    Return the stream's size in bytes (0 if a restart marker is missing) and the marker that ended the scan (0 if none).
    """
    size = restart_index = marker = 0
    while True:
        start, size = _copy_chunks(jpeg, start, stream, size)
        while start < len(jpeg) and jpeg[start] != 0xFF:
            stream[size] = jpeg[start]
            start, size = start + 1, size + 1
        while start < len(jpeg) and jpeg[start] == 0xFF:
            start += 1
        marker = jpeg[start] if start < len(jpeg) else 0
        if start < len(jpeg) and not marker:
            stream[size] = 0xFF
            start, size = start + 1, size + 1
            continue
        for index in range(MARKER_BYTES):
            stream[size + index] = 0xFF - (index == MARKER_BYTES - 1)
        start, size = start + 1, size + MARKER_BYTES
        if restart_index == restart_count or marker != RST0 + restart_index % 8:
            break
        restart_index += 1
    for index in range(PADDING_BYTES):
        stream[np.uint64(size + index)] = 0
    return size if restart_index == restart_count else 0, marker


@inline_kernel
def _copy_chunks(jpeg: bytes, start: int, stream: np.ndarray, size: int) -> tuple[int, int]:
    """Copy chunks that contain at most one 0xFF, with its stuffed zero. Return the new `start` and `size`.

    It stops at the first 0xFF of any other chunk, or near the end of `jpeg`. Until then `start` advances by a constant,
    so the next load does not wait for this chunk's contents.
    """
    while start + 2 * COPY_CHUNK_BYTES + 2 <= len(jpeg):
        prefetch_row(jpeg, start + _PREFETCH_BYTES)
        head_count = copy_until_ff(jpeg, start, stream, size)
        tail_count = copy_until_ff(jpeg, start + head_count + 2, stream, size + head_count + 1)
        # One arithmetic condition, because a branch on whether there is a 0xFF would be unpredictable.
        ff_count = head_count // COPY_CHUNK_BYTES ^ 1
        has_second_ff = head_count + 2 + tail_count < COPY_CHUNK_BYTES
        if ff_count * (jpeg[np.uint64(start + head_count + 1)] + has_second_ff + (head_count == COPY_CHUNK_BYTES - 1)):
            return start + head_count, size + head_count
        start, size = start + COPY_CHUNK_BYTES, size + COPY_CHUNK_BYTES - ff_count
    return start, size
