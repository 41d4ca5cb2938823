import io
import subprocess
import sys

import av
import numpy as np
import pytest
from PIL import Image

from sammi import ConfigError, SourceError, read_frames
from sammi.sources.jpeg_encoder import JpegEncoder
from sammi.sources.rate_limiter import FrameRateLimiter
from testkit.fake_sources import FRAMES, JPEG_A, JPEG_B, JPEG_C, encode_part, encode_parts
from testkit.video_files import BACKGROUND_RGB, write_video


def read_timestamps(*args, **options):
    return [round(timestamp, 3) for _, timestamp in read_frames(*args, **options)]


@pytest.mark.parametrize(
    "data",
    [encode_parts(), JPEG_A + JPEG_B + JPEG_C, JPEG_C[700:] + JPEG_A + JPEG_B + JPEG_C],
    ids=["multipart", "bare", "mid-frame"],
)
def test_mjpeg_is_detected_by_content_regardless_of_extension(tmp_path, data):
    (path := tmp_path / "capture.mp4").write_bytes(data)
    assert list(read_frames(path)) == [(JPEG_A, 0), (JPEG_B, 0.04), (JPEG_C, 0.08)]
    assert read_timestamps(str(path), fps=2) == [0, 0.5, 1]


def test_capture_timestamps_set_intervals_and_tolerate_discontinuities(tmp_path):
    source_timestamps = [b"184659.5", b"184660.0", b"5.0", b"5.25", b"1800000000.0", b"1800000001.0"]
    (path := tmp_path / "a").write_bytes(
        b"".join(encode_part(JPEG_A, b"--B\r\nX-Timestamp: %s\r\n\r\n" % s) for s in source_timestamps)
    )
    assert read_timestamps(path) == [0, 0.5, 1, 1.25, 1.625, 2.625]
    assert read_timestamps(path, fps=1) == [0, 1, 2, 3, 4, 5]


def test_image_directory_is_read_in_natural_order(tmp_path):
    for name, data in {
        "In10.JPG": JPEG_C,
        "in2.jpeg": JPEG_B,
        "in1.jpg": JPEG_A,
        "._in1.jpg": b"x",
        "notes.txt": b"x",
    }.items():
        (tmp_path / name).write_bytes(data)
    (tmp_path / "in11.png").write_bytes(b"broken")
    Image.fromarray(np.full((8, 8), 100 * 257, np.uint16)).save(tmp_path / "in12.png")
    *jpegs, unreadable, converted = (jpeg for jpeg, _ in read_frames(tmp_path))
    assert (jpegs, unreadable) == (FRAMES, b"")
    assert Image.open(io.BytesIO(converted), formats=["JPEG"]).getpixel((0, 0)) == (100, 100, 100)


@pytest.mark.parametrize("suffix", ["avi", "mkv", "mov"])
def test_mjpeg_in_a_container_is_not_transcoded(tmp_path, suffix):
    packets = write_video(path := tmp_path / f"clip.{suffix}", "mjpeg")
    assert [jpeg for jpeg, _ in read_frames(path)] == packets


@pytest.mark.parametrize(
    "encoding",
    [{}, {"colorspace": 1, "color_range": 1}, {"colorspace": 6, "color_range": 2}, {"codec": "libx265"}],
    ids=["untagged", "BT.709", "full range", "H.265"],
)
def test_transcoded_video_has_correct_colours_and_constant_quantisation(tmp_path, encoding):
    write_video(path := tmp_path / "clip.mp4", **encoding)
    images = [Image.open(io.BytesIO(jpeg)) for jpeg, _ in read_frames(path)]
    assert len(images) == 12
    assert all(image.quantization == images[0].quantization for image in images)
    for position, colour in {(100, 30): BACKGROUND_RGB, (4, 4): (0, 0, 0), (24, 4): (255, 255, 255)}.items():
        assert images[-1].getpixel(position) == pytest.approx(colour, abs=6)


@pytest.mark.parametrize(
    ("size", "pixel_format"), [((161, 97), "yuv444p"), ((30, 18), "yuv420p10le"), ((64, 48), "gray")]
)
def test_encoder_accepts_any_size_and_pixel_format(size, pixel_format):
    frame = av.VideoFrame.from_image(Image.new("RGB", size, (90, 90, 90))).reformat(format=pixel_format)
    image = Image.open(io.BytesIO(JpegEncoder().encode(frame)))
    assert image.size == size
    assert image.getpixel((size[0] - 1, size[1] - 1)) == pytest.approx((90, 90, 90), abs=3)


def test_video_timestamps_are_preserved(tmp_path):
    write_video(path := tmp_path / "clip.mkv", pts_values=[50, 51, 52, 60, 61, 90], options={"preset": "fast"})
    assert read_timestamps(path) == [0, 0.1, 0.2, 1, 1.1, 4]
    write_video(path := tmp_path / "clip.h264", pts_values=range(4))
    assert read_timestamps(path) == [0, 0.1, 0.2, 0.3]


def test_corrupt_video_frame_leaves_later_indices_and_timestamps_unchanged(tmp_path):
    packets = write_video(path := tmp_path / "clip.mp4", pts_values=range(20))
    path.write_bytes(path.read_bytes().replace(packets[7][4:], b"\xff" * (len(packets[7]) - 4), 1))
    frames = list(read_frames(path))
    assert len(frames) == 20
    assert frames[7][0] == b""
    assert [timestamp for _, timestamp in frames] == pytest.approx([index / 10 for index in range(20)])


def test_unreadable_source_error_names_the_path_and_cause(tmp_path):
    write_video(tmp_path / "complete.mp4")
    (tmp_path / "partial.mp4").write_bytes((tmp_path / "complete.mp4").read_bytes()[:1000])
    (tmp_path / "list.txt").write_text("ffconcat version 1.0\nfile complete.mp4\n")
    (tmp_path / "empty").touch()
    (tmp_path / "directory").mkdir()
    expected_messages = {
        "partial.mp4": "truncated",
        "list.txt": "no frames",
        "empty": "no frames",
        "directory": "no frames",
    }
    for name, message in (expected_messages | {"missing": "no such file"}).items():
        with pytest.raises(SourceError, match=f"{name}: .*{message}"):
            list(read_frames(tmp_path / name))
    with pytest.raises(ConfigError, match="fps"):
        read_frames(tmp_path, fps=0)


def test_standard_input_is_read_without_importing_numba():
    code = "import sys, sammi.sources.camera; print(len(list(sammi.read_frames('-'))), 'numba' in sys.modules)"
    assert (
        subprocess.run([sys.executable, "-c", code], input=encode_parts(), capture_output=True).stdout == b"3 False\n"
    )


def test_rate_limiter_spaces_frames_evenly_and_tolerates_jitter():
    rate_limiter = FrameRateLimiter(5)
    assert set(np.diff([frame for frame in range(250) if rate_limiter.accept_frame(frame / 25)][1:])) == {5}
    rate_limiter, jitter = FrameRateLimiter(10), np.random.default_rng(0).uniform(-0.02, 0.02, 500)
    assert all(rate_limiter.accept_frame(frame / 10 + delay) for frame, delay in enumerate(jitter))
