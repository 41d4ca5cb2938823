import re
import subprocess
import sys

import numpy as np
import pytest

from sammi import FrameError
from sammi.jpeg import read_features
from sammi.jpeg.markers import DHT, DQT, MAX_BYTES, SOS, read_frame_size
from testkit.jpeg_frames import find_scan_start, make_image, make_segment, read_frame, replace_segments, save_jpeg

SOF = 0xC0
BASELINE, WITH_RESTARTS, PROGRESSIVE = save_jpeg(), save_jpeg(restart_marker_rows=1), save_jpeg(progressive=True)
SCAN_START = find_scan_start(BASELINE)
RESTART_OFFSETS = [match.start() for match in re.finditer(rb"\xff[\xd0-\xd7]", WITH_RESTARTS)]


def set_frame_size(width, height, jpeg=BASELINE, marker=SOF):
    return replace_segments(
        jpeg, marker, lambda header: header[:1] + height.to_bytes(2) + width.to_bytes(2) + header[5:]
    )


def set_payload_byte(marker, index, byte):
    return replace_segments(BASELINE, marker, lambda payload: payload[:index] + bytes([byte]) + payload[index + 1 :])


INVALID_FRAMES = [
    ("empty", b""),
    ("indicates a PNG", b"\x89PNG\r\n\x1a\n"),
    ("indicates HTML", b"<html>Busy</html>"),
    ("starts with 00 00 00 01", b"\0\0\0\1\x67"),
    ("limit of 16 MiB", BASELINE + bytes(MAX_BYTES)),
    ("limit of 50 megapixels", set_frame_size(10_000, 5001)),
    ("limit of 50 megapixels", set_frame_size(65_535, 65_535, PROGRESSIVE, 0xC2)),
    ("limit of 1024 segments", BASELINE[:2] + make_segment(0xFE, b"") * 2000 + BASELINE[2:]),
    ("limit of 8 KiB", replace_segments(BASELINE, DQT, lambda table: table * 100)),
    ("limit of 100 scans", PROGRESSIVE[:-2] + PROGRESSIVE[PROGRESSIVE.rindex(b"\xff\xda") : -2] * 100),
    ("too short for 7000×7000", set_frame_size(7000, 7000)),
    ("too short for 7000×7000", set_frame_size(7000, 7000, PROGRESSIVE, 0xC2)),
    ("width is zero", set_frame_size(0, 120)),
    ("DNL", set_frame_size(160, 0)),
    ("12-bit", set_payload_byte(SOF, 0, 12)),
    ("lossless", BASELINE.replace(b"\xff\xc0", b"\xff\xc3", 1)),
    ("hierarchical", BASELINE.replace(b"\xff\xc0", b"\xff\xc5", 1)),
    ("CMYK", save_jpeg(make_image().convert("CMYK"))),
    ("no frame header", replace_segments(BASELINE, SOF, lambda _: None)),
    ("sampling factor is outside", set_payload_byte(SOF, 7, 0x02)),
    ("over 10 blocks", set_payload_byte(SOF, 7, 0x44)),
    ("unknown component", set_payload_byte(SOS, 1, 9)),
    ("quantisation table .* missing", replace_segments(BASELINE, DQT, lambda _: None)),
    ("quantisation table .* malformed", replace_segments(BASELINE, DQT, lambda table: table[:-1])),
    ("Huffman table .* missing", set_payload_byte(SOS, 2, 0x33)),
    ("Huffman table .* malformed", replace_segments(BASELINE, DHT, lambda table: table[:-1])),
    (
        "Huffman table .* malformed",
        replace_segments(BASELINE, DHT, lambda table: table[:1] + bytes([3, *[0] * 15, 0, 1, 2])),
    ),
    ("truncated inside its FFC4", BASELINE[: SCAN_START - 40]),
    ("before its first scan", BASELINE[: SCAN_START - 14]),
    ("ends before the last block", set_frame_size(160, 140)),
    ("more blocks than the image", set_frame_size(160, 100)),
    ("invalid Huffman code", BASELINE[:2000] + b"\xff\0\xff\0\xff\0\0" + BASELINE[2000:]),
    ("DC coefficient out of range", replace_segments(BASELINE, DQT, lambda table: table[:1] + b"\x80" + table[2:])),
    ("part of its scan is missing", WITH_RESTARTS[: RESTART_OFFSETS[1]] + WITH_RESTARTS[RESTART_OFFSETS[2] :]),
    ("part of its scan is missing", WITH_RESTARTS[: RESTART_OFFSETS[1] - 100] + WITH_RESTARTS[RESTART_OFFSETS[1] :]),
    ("ends before the last block", WITH_RESTARTS[: RESTART_OFFSETS[-1]]),
    ("truncated", PROGRESSIVE[:-300]),
    ("truncated", PROGRESSIVE[:-300] + b"\xff\xd9"),
    ("truncated", PROGRESSIVE[: PROGRESSIVE.rindex(b"\xff\xda")]),
    ("truncated", save_jpeg(keep_rgb=True)[:-300] + b"\xff\xd9"),
]


@pytest.mark.parametrize(("cause", "jpeg"), INVALID_FRAMES, ids=[cause for cause, _ in INVALID_FRAMES])
def test_invalid_frame_error_names_cause(cause, jpeg):
    read_frame(BASELINE)  # Cached headers must not bypass validation.
    with pytest.raises(FrameError, match=cause):
        read_frame(jpeg)


@pytest.mark.parametrize("options", [{}, {"optimize": True}, {"restart_marker_blocks": 2}, {"progressive": True}])
def test_frame_truncated_at_any_offset_is_rejected(options):
    jpeg = save_jpeg(make_image((48, 40)), **options)
    results = read_features([jpeg[:length] for length in range(len(jpeg) - 3)])
    assert all(isinstance(result, FrameError) for result in results)


def test_frame_with_lost_or_repeated_packet_is_rejected():
    jpeg, rng = save_jpeg(make_image((640, 480))), np.random.default_rng(0)
    offsets = rng.integers(SCAN_START, len(jpeg) - 1500, 100)
    results = read_features(
        [
            jpeg[: offset + repeated] + jpeg[offset + skipped :]
            for offset in offsets
            for repeated, skipped in [(0, 1400), (1400, 0)]
        ]
    )
    assert all(isinstance(result, FrameError) for result in results)


def test_read_frame_size_enforces_pixel_limit():
    assert read_frame_size(set_frame_size(10_000, 5000)) == (10_000, 5000)
    with pytest.raises(FrameError, match="50 megapixels"):
        read_frame_size(set_frame_size(10_000, 5001))


def test_markers_and_thumbnail_do_not_import_numba():
    code = "import sys; from sammi.jpeg import markers, thumbnail; sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
