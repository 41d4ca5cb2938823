"""Recordings as recorders, phones and lossy networks leave them."""

import io
import os
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from sammi import SourceError, read_frames
from sammi.jpeg.markers import read_frame_size
from sammi.jpeg.reduced import read_camera_size
from sammi.sources.frame_clock import FrameClock
from sammi.sources.jpeg_encoder import JpegEncoder
from sammi.sources.recording import Recording
from sammi.sources.video_file import VideoFile
from sammi.sources.video_options import VideoOptions
from testkit.fake_sources import MULTIPART_HEADERS, encode_parts, receive_frames, run_fake_server
from testkit.video_files import make_numbered_image, read_frame_number, write_numbered_video

B_FRAMES = {"preset": "veryfast", "bf": "3", "b_strategy": "0", "g": "20", "sc_threshold": "0"}
TENTHS = [index / 10 for index in range(40)]


def read_numbers(*args, **options):
    """Return the number in each frame that is readable, by its time in tenths of a second."""
    return {
        round(seconds * 10): read_frame_number(image)
        for _, image, seconds in Recording(*args, **options).read_frames()
        if image != b""
    }


def count_up(*ranges):
    return {number: number for numbers in ranges for number in numbers}


def replace_values(values, replacements):
    return [replacements.get(index, value) for index, value in enumerate(values)]


def encode_jpeg(pixels, orientation=None, polarity=None):
    exif = Image.Exif()
    if orientation:
        exif[0x0112] = orientation
    Image.fromarray(np.ascontiguousarray(pixels)).save(buffer := io.BytesIO(), "JPEG", quality=95, exif=exif)
    jpeg = buffer.getvalue()
    return jpeg if polarity is None else b"\xff\xd8\xff\xe0\x00\x10AVI1" + bytes([polarity]) + bytes(9) + jpeg[20:]


@pytest.mark.parametrize(
    ("source_timestamps", "expected", "assumed_count"),
    [
        pytest.param(replace_values(TENTHS, {7: 36000, 20: -500, 39: 36000}), TENTHS, 0, id="outliers"),
        pytest.param(replace_values(TENTHS, {9: 50, 10: 50.1, 11: 50.2}), TENTHS, 0, id="run of outliers"),
        pytest.param(replace_values(TENTHS, {0: 36000}), TENTHS, 0, id="late first frame"),
        pytest.param(replace_values(TENTHS, {0: -36000}), TENTHS, 0, id="early first frame"),
        pytest.param(replace_values(TENTHS, {4: 0.3, 9: 0.8, 14: None}), TENTHS, 0, id="duplicates"),
        pytest.param([index // 4 * 0.4 for index in range(40)], TENTHS, 0, id="bursts"),
        pytest.param(TENTHS[:20] + TENTHS[:20], TENTHS, 0, id="step back"),
        pytest.param(TENTHS[:10] + [0.9 + index / 90000 for index in range(30)], TENTHS, 30, id="collapsed"),
        pytest.param([None] * 40, TENTHS, 39, id="missing"),
        pytest.param([0, 0.1, 0.2, 600, 600.1, 600.2, 605], None, 0, id="real gaps"),
        pytest.param([0, 300, 600, 900], None, 0, id="time lapse"),
    ],
)
def test_clock_corrects_only_wrong_timestamps(source_timestamps, expected, assumed_count):
    clock = FrameClock()
    clock.nominal_fps = 10
    timestamps = [seconds for _, seconds in clock.assign_timestamps(enumerate(source_timestamps))]
    assert timestamps == pytest.approx(expected or source_timestamps, abs=1e-3)
    assert clock.assumed_count == assumed_count


@pytest.mark.parametrize("suffix", ["avi", "asf", "mp4", "mkv", "ts", "h264"])
def test_b_frames_have_their_presentation_times(tmp_path, suffix):
    write_numbered_video(path := tmp_path / f"clip.{suffix}", range(30), **B_FRAMES)
    assert read_numbers(path) == count_up(range(30))


def test_b_frames_stamped_in_decoding_order_keep_the_duration(tmp_path):
    def stamp_in_decoding_order(index, packet):
        packet.pts = packet.dts = index

    write_numbered_video(path := tmp_path / "clip.mp4", range(100), edit_packet=stamp_in_decoding_order, **B_FRAMES)
    timestamps = [seconds for _, seconds in read_frames(path)]
    assert timestamps == pytest.approx([index / 10 for index in range(100)], abs=0.35)


@pytest.mark.parametrize("lost_index", [20, 27], ids=["key frame", "P-frame"])
@pytest.mark.parametrize(
    "encoding",
    [{"g": "20"}, {"codec": "libx265", "x265-params": "log-level=none:keyint=20:scenecut=0"}],
    ids=["H.264", "H.265"],
)
def test_frames_after_a_lost_frame_are_unreadable_until_the_next_key_frame(tmp_path, encoding, lost_index):
    path = tmp_path / "clip.ts"
    write_numbered_video(path, range(50), edit_packet=lambda index, _: index != lost_index, **encoding)
    assert read_numbers(path) == count_up(range(lost_index), range(40, 50))
    assert len(list(read_frames(path))) == 49


@pytest.mark.parametrize("lost_index", range(20, 27))
def test_no_wrong_frame_follows_a_loss_among_b_frames(tmp_path, lost_index):
    path = tmp_path / "clip.mkv"
    write_numbered_video(path, range(50), edit_packet=lambda index, _: index != lost_index, **B_FRAMES)
    numbers = read_numbers(path)
    assert numbers == count_up(numbers)
    assert numbers.keys() >= {*range(20), *range(40, 50)}


@pytest.mark.parametrize("codec", ["libx264", "mjpeg"])
@pytest.mark.parametrize(("degrees", "is_mirrored"), [(90, False), (-90, False), (180, False), (0, True), (90, True)])
def test_display_matrix_is_applied(tmp_path, codec, degrees, is_mirrored):
    write_numbered_video(
        path := tmp_path / "clip.mov",
        [11, 12],
        codec=codec,
        edit_image=lambda image: np.rot90(image[:, ::-1] if is_mirrored else image, -degrees // 90),
        prepare=lambda _, stream: stream.set_display_rotation(degrees, hflip=is_mirrored),
    )
    assert [(read_frame_size(jpeg), read_frame_number(jpeg)) for jpeg, _ in read_frames(path)] == [
        ((160, 96), 11),
        ((160, 96), 12),
    ]


@pytest.mark.parametrize(("suffix", "muxer_options"), [("mp4", {"movflags": "faststart"}), ("mkv", {}), ("avi", {})])
def test_truncated_file_yields_its_frames_and_then_says_where_it_ends(tmp_path, suffix, muxer_options):
    write_numbered_video(path := tmp_path / f"clip.{suffix}", range(100), muxer_options=muxer_options)
    os.truncate(path, path.stat().st_size * 6 // 10)
    frames = []
    with pytest.raises(SourceError, match=r"truncated: it ends at 0:0\d of the 0:10"):
        frames.extend(read_frames(path))
    assert len(frames) > 20


def test_consecutive_files_are_one_recording_with_the_gaps_of_their_start_times(tmp_path):
    for name, first_number, second in (("9.mp4", 0, "00"), ("10.mp4", 25, "03"), ("11.mp4", 200, "20")):
        metadata = {"creation_time": f"2027-01-04T10:00:{second}Z"}
        numbers = range(first_number, first_number + 25)
        write_numbered_video(
            tmp_path / name, numbers, prepare=lambda file, _, tags=metadata: file.metadata.update(tags)
        )
    assert read_numbers(tmp_path) == count_up(range(50), range(200, 225))
    assert read_numbers([tmp_path / "9.mp4", tmp_path / "10.mp4"]) == count_up(range(50))


def test_unreadable_file_of_a_recording_fails_after_the_other_files(tmp_path):
    for name in ("1.mp4", "2.mp4", "3.mp4"):
        write_numbered_video(tmp_path / name, range(15))
    os.truncate(tmp_path / "2.mp4", 100)
    frames = []
    with pytest.raises(SourceError, match=r"2\.mp4: the video is corrupt"):
        frames.extend(read_frames(tmp_path))
    assert len(frames) == 30


def test_max_fps_skips_b_frames_and_keeps_frame_numbers(tmp_path):
    write_numbered_video(path := tmp_path / "clip.mp4", range(60), **B_FRAMES)
    frames = list(Recording(path, options=VideoOptions(max_fps=3)).read_frames())
    assert len(frames) == pytest.approx(18, abs=1)
    assert all(number - 1 == read_frame_number(image) == round(seconds * 10) for number, image, seconds in frames)
    with av.open(path) as container:
        decoded_count = sum(image is not None for image, _ in VideoFile(container, VideoOptions()).read_frames(3))
    assert decoded_count < 36


@pytest.mark.parametrize(("analysis_width", "is_exact"), [(None, True), (320, True), (160, False)])
def test_deblocking_is_skipped_only_for_reduced_video(tmp_path, analysis_width, is_exact):
    def add_texture(image):
        return np.asarray(Image.effect_mandelbrot((320, 240), (-2, -1, 1, 1), 50).convert("RGB")) // 2 + image // 2

    path = tmp_path / "clip.mp4"
    write_numbered_video(path, range(2), size=(320, 240), edit_image=add_texture, preset="veryfast", crf="35")
    with av.open(path) as container:
        expected = next(container.decode(video=0)).to_ndarray().astype(int)
    _, image, _ = next(Recording(path, options=VideoOptions(analysis_width=analysis_width)).read_frames())
    error = np.abs(image.to_ndarray() - expected).mean()
    assert error == 0 if is_exact else 0 < error < 2


@pytest.mark.parametrize(("size", "scale"), [((320, 240), 2), ((322, 242), 2), ((640, 360), 3), ((350, 198), 5)])
@pytest.mark.parametrize(
    ("pixel_format", "colorspace", "color_range"), [("yuv420p", 1, 1), ("yuv420p", 6, 2), ("nv12", 6, 1)]
)
def test_reduced_jpeg_equals_the_averaged_image(size, scale, pixel_format, colorspace, color_range):
    colours = np.random.default_rng(0).integers(30, 225, (3, 4, 3), np.uint8)
    image = Image.fromarray(colours).resize(size, Image.Resampling.BILINEAR)
    frame = av.VideoFrame.from_image(image).reformat(
        format=pixel_format, dst_colorspace="ITU709" if colorspace == 1 else "ITU601", dst_color_range=color_range
    )
    frame.colorspace, frame.color_range = colorspace, color_range
    jpeg = JpegEncoder().encode(frame, scale)
    assert read_camera_size(jpeg) == size
    assert np.abs(np.asarray(Image.open(io.BytesIO(jpeg)), int) - np.asarray(image.reduce(scale))).mean() < 3


@pytest.mark.parametrize(("orientation", "turn_count"), [(6, 1), (8, -1), (3, 2)])
def test_exif_orientation_is_applied_to_files_and_cameras(tmp_path, orientation, turn_count):
    jpeg = encode_jpeg(np.rot90(make_numbered_image(77), turn_count), orientation)
    (tmp_path / "1.jpg").write_bytes(jpeg)
    with run_fake_server(MULTIPART_HEADERS + encode_parts(frames=[jpeg] * 2)) as camera:
        frames = [*receive_frames(camera.url, 1), next(read_frames(tmp_path))[0]]
    for frame in frames:
        assert (read_frame_size(frame), read_frame_number(frame)) == ((160, 96), 77)
        assert not Image.open(io.BytesIO(frame)).getexif()


@pytest.mark.parametrize("container", ["bare", "multipart", "avi"])
def test_avi1_fields_are_woven_into_one_frame(tmp_path, container):
    images = [make_numbered_image(number) for number in range(4)]
    frames = [encode_jpeg(image[::2], polarity=1) + encode_jpeg(image[1::2], polarity=2) for image in images]
    path = tmp_path / "clip.avi"
    if container == "avi":
        with av.open(path, "w") as file:
            stream = file.add_stream("mjpeg", 25)
            stream.codec_context.width, stream.codec_context.height, stream.codec_context.pix_fmt = 160, 96, "yuvj420p"
            for index, packet in enumerate(map(av.Packet, frames)):
                packet.stream, packet.pts, packet.dts, packet.time_base = stream, index, index, Fraction(1, 25)
                file.mux(packet)
    else:
        path.write_bytes(b"".join(frames) if container == "bare" else encode_parts(frames=frames))
    assert [(read_frame_size(jpeg), read_frame_number(jpeg), seconds) for jpeg, seconds in read_frames(path)] == [
        ((160, 96), number, number / 25) for number in range(4)
    ]


def test_progressive_frames_with_a_constant_avi1_polarity_are_unchanged(tmp_path):
    frames = [encode_jpeg(make_numbered_image(number), polarity=1) for number in range(4)]
    (path := tmp_path / "clip.mjpeg").write_bytes(b"".join(frames))
    assert [jpeg for jpeg, _ in read_frames(path)] == frames[1:]
