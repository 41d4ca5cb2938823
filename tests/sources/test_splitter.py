from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sammi import SourceError
from sammi.sources.splitter import Splitter
from testkit.fake_sources import FRAMES, JPEG_A, JPEG_B, JPEG_C, MULTIPART_HEADERS, encode_part, encode_parts, make_jpeg

NO_LENGTH = b"--B\r\nContent-Type: image/jpeg\r\n\r\n"
AUDIO = encode_part(b"\xff\xd8\xff\xe0 \xff\xd9" * 9, b"--B\r\nContent-Type: audio/g711u\r\nContent-Length: %d\r\n\r\n")
XML = encode_part(b"<alarm>--</alarm>", b"--B\r\nContent-Type: application/xml\r\nContent-Length: %d\r\n\r\n")
THUMBNAIL = make_jpeg(9, (8, 8))
WITH_THUMBNAIL = JPEG_A[:2] + b"\xff\xe1" + (len(THUMBNAIL) + 8).to_bytes(2) + b"Exif\0\0" + THUMBNAIL + JPEG_A[2:]
PADDED = JPEG_A[:20] + b"\0\0\0" + WITH_THUMBNAIL[2:]
FILLED = JPEG_A[:2] + b"\xff\xff" + JPEG_A[2:-2] + b"\xff\xff\xff\xd9"
JPEG_VARIANTS = [
    make_jpeg(4, progressive=True),
    make_jpeg(5, restart_marker_blocks=1),
    make_jpeg(6, (320, 180)),
    JPEG_A,
]

# Each case is a stream and its expected frames.
STREAM_CASES = {
    "well-formed": (encode_parts() + b"--B--\r\n", FRAMES),
    "no opening delimiter": (encode_parts(tail=b"\r\n").removeprefix(b"--B\r\n"), FRAMES),
    "two delimiters": (encode_parts(b"--B\r\n--B\r\nContent-Type:image/jpeg\r\nContent-Length:%d\r\n\r\n"), FRAMES),
    "delimiter and header on one line": (encode_parts(b"--BContent-type: image/jpeg\r\n\r\n"), FRAMES),
    "no line end after a frame": (encode_parts(tail=b""), FRAMES),
    "two line ends after a frame": (encode_parts(tail=b"\r\n\r\n"), FRAMES),
    "no blank line after the headers": (encode_parts(b"--B\r\nContent-Length: %d\r\n"), FRAMES),
    "no lengths": (encode_parts(NO_LENGTH, tail=b""), FRAMES),
    "length too long": (encode_parts(length=len(JPEG_A) + 700), FRAMES),
    "length too short": (encode_parts(length=100), FRAMES),
    "length zero": (encode_parts(length=0), FRAMES),
    "length overflowing": (encode_parts(length=10**30), FRAMES),
    "length reaching the next frame's end": (
        encode_part(JPEG_A, length=len(JPEG_A) + len(encode_part(JPEG_B))) + encode_part(JPEG_B) + encode_part(JPEG_C),
        FRAMES,
    ),
    "odd header spelling": (
        encode_parts(b"--B\r\ncontent-TYPE: Image/JPEG;size=9\r\nContent-length:  %d \r\n\r\n"),
        FRAMES,
    ),
    "mislabelled parts": (encode_parts(b"--B\r\nContent-Type: text/plain\r\nContent-Length: %d\r\n\r\n"), FRAMES),
    "bare line feeds": (encode_parts(b"--B\nContent-Type: image/jpeg\r\nContent-Length: %d\n\n", tail=b"\n"), FRAMES),
    "boundary ending in dashes": (encode_parts(b"--data-boundary--\r\nContent-Length: %d\r\n\r\n"), FRAMES),
    "audio and XML parts": (
        AUDIO + encode_part(JPEG_A) + XML + AUDIO + encode_part(JPEG_B) + XML + encode_part(JPEG_C),
        FRAMES,
    ),
    "bare frames": (JPEG_A + JPEG_B + JPEG_C, FRAMES),
    "leading garbage": (b"\xff\xd8\x00--\xff\xff\xd9" * 40 + JPEG_C[700:] + JPEG_A + JPEG_B + JPEG_C, FRAMES),
    "saved with its response headers": (MULTIPART_HEADERS + encode_parts(), FRAMES),
    "thumbnail": (WITH_THUMBNAIL + encode_part(WITH_THUMBNAIL) + JPEG_B, [WITH_THUMBNAIL, WITH_THUMBNAIL, JPEG_B]),
    "padding between segments": (PADDED + JPEG_B, [PADDED, JPEG_B]),
    "fill bytes": (FILLED + JPEG_B, [FILLED, JPEG_B]),
    "bytes after the end": (encode_parts(frames=[JPEG_A + JPEG_C[-513:-2], JPEG_B + bytes(96), JPEG_C]), FRAMES),
    "a second end marker": (encode_parts(frames=[JPEG_A + b"\xff\xd9", JPEG_B, JPEG_C + b"\xff\xd9"]), FRAMES),
    "a second image in a part": (encode_parts(frames=[JPEG_A + THUMBNAIL, JPEG_B, JPEG_C]), FRAMES),
    "no end markers": (
        encode_parts(frames=[JPEG_A[:-2], JPEG_B[:-2], JPEG_C[:-2]]) + b"--B--\r\n",
        [JPEG_A[:-2], JPEG_B[:-2], JPEG_C[:-2]],
    ),
    "no end marker or length": (encode_parts(NO_LENGTH, frames=[JPEG_A[:-2], JPEG_B]), [JPEG_A[:-2], JPEG_B]),
    "scan truncated": (encode_part(JPEG_A[:900], length=len(JPEG_A)) + encode_part(JPEG_B), [JPEG_A[:900], JPEG_B]),
    "scan truncated before audio": (
        encode_part(JPEG_A[:900], length=len(JPEG_A)) + AUDIO + encode_part(JPEG_B),
        [JPEG_A[:900], JPEG_B],
    ),
    "scan truncated, bare": (JPEG_A[:900] + JPEG_B + JPEG_C[:900], [JPEG_A[:900], JPEG_B, JPEG_C[:900]]),
    "header truncated": (
        encode_part(JPEG_A[:230], length=len(JPEG_A)) + encode_part(JPEG_B) + encode_part(JPEG_C),
        [JPEG_A[:230], JPEG_B, JPEG_C],
    ),
    "progressive, restarts and other sizes": (b"".join(JPEG_VARIANTS), JPEG_VARIANTS),
}


def split_frames(data, split_offsets=()):
    splitter = Splitter()
    frames = [
        frame for start, end in pairwise([0, *split_offsets, len(data)]) for frame in splitter.feed(data[start:end])
    ]
    return [jpeg for jpeg, _ in frames + splitter.close()]


@pytest.mark.parametrize("case", STREAM_CASES)
def test_nonstandard_stream_yields_the_same_frames_at_any_chunk_size(case):
    data, frames = STREAM_CASES[case]
    assert split_frames(data) == frames
    for step in (1, 2, 7, 61, 1460) if len(data) < 10_000 else (61, 1460):
        assert split_frames(data, range(step, len(data), step)) == frames


FRAGMENTS = [
    JPEG_A,
    JPEG_B[:-2],
    JPEG_C[:100],
    WITH_THUMBNAIL,
    encode_part(JPEG_A),
    encode_part(JPEG_B[:800]),
    AUDIO,
    XML,
    NO_LENGTH,
    b"\xff",
    b"\xff\xd8",
    b"--",
]


@given(st.lists(st.sampled_from(FRAGMENTS) | st.binary(max_size=9), max_size=12), st.data())
def test_arbitrary_bytes_yield_the_same_frames_for_any_chunking(fragments, draw):
    data = b"".join(fragments)
    split_offsets = sorted(draw.draw(st.lists(st.integers(0, len(data)), max_size=30)))
    assert split_frames(data, split_offsets) == split_frames(data)


def test_frame_is_returned_on_its_last_byte():
    assert Splitter().feed(NO_LENGTH + JPEG_A) == [(JPEG_A, None)]
    assert Splitter().feed(encode_part(JPEG_A, tail=b"", length=10**6)) == [(JPEG_A, None)]


def test_x_timestamp_header_sets_the_frame_timestamp():
    assert Splitter().feed(encode_part(JPEG_A, b"--B\r\nX-Timestamp: 5.044673\r\n\r\n") + JPEG_B) == [
        (JPEG_A, 5.044673),
        (JPEG_B, None),
    ]


@pytest.mark.parametrize(
    ("start", "filler", "message"),
    [
        (JPEG_A[:-2], b"\0", "a frame exceeds the limit of 16 MiB"),
        (b"--B\r\nX-Long: ", b"a", "headers exceed the limit of 16 KiB"),
        (b"", b"\0", "no JPEG image starts within 16 MiB"),
    ],
)
def test_stream_exceeding_a_limit_raises_after_its_valid_frames(start, filler, message):
    splitter = Splitter()
    assert splitter.feed(encode_part(JPEG_B) + start + filler * (16 * 2**20 + 99)) == [(JPEG_B, None)]
    with pytest.raises(SourceError, match=message):
        splitter.feed(filler)


@pytest.mark.parametrize(("name", "count"), [("axis2120.mjpeg", 198), ("no-content-length.mjpeg", 2)])
def test_real_capture_yields_the_expected_complete_frames(reference, name, count):
    data = (reference / "jpeg/cameras" / name).read_bytes()
    frames = split_frames(data, range(1460, len(data), 1460))
    assert len(frames) == count
    assert all(jpeg.endswith(b"\xff\xd9") for jpeg in frames)
