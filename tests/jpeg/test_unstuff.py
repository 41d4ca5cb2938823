import numpy as np
import pytest

from sammi.jpeg.markers import EOI
from sammi.jpeg.unstuff import MARKER_BYTES, get_stream_capacity, unstuff_scan

ENCODED_MARKER = b"\xff" * (MARKER_BYTES - 1) + b"\xfe"


@pytest.mark.parametrize("ff_probability", [0, 0.005, 0.03, 0.5, 1])
def test_stuffed_zeros_and_restart_markers_are_handled_at_every_chunk_offset(ff_probability):
    rng = np.random.default_rng(0)
    for length in range(400):
        data = np.where(rng.random((2, length)) < ff_probability, 255, rng.integers(0, 255, (2, length)))
        intervals = [row.astype(np.uint8).tobytes() for row in data]
        jpeg = b"\xff\xd0".join(interval.replace(b"\xff", b"\xff\0") for interval in intervals) + b"\xff\xd9"
        stream = np.empty(get_stream_capacity(jpeg, 1), np.uint8)
        size, marker = unstuff_scan(jpeg, 0, 1, stream)
        assert (stream[:size].tobytes(), marker) == (ENCODED_MARKER.join([*intervals, b""]), EOI)
