import av
import pytest
from PIL import Image

from sammi.render.clip import ClipWriter
from sammi.render.overlay import encode_image


def write_and_decode(path, frames):
    with ClipWriter(path, "yard", (2, 2, 4, 4)) as clip:
        for frame in frames:
            clip.add_frame(*frame)
    with av.open(path) as video:
        return [(frame.time, frame.to_image()) for frame in video.decode(video=0)]


def make_jpeg(size=(160, 120), colour=(200, 40, 40)):
    return encode_image(Image.new("RGB", size, colour))


@pytest.mark.parametrize(
    ("size", "encoded_size"), [((161, 119), (162, 120)), ((8, 8), (8, 8)), ((2560, 360), (1280, 180))]
)
def test_clip_has_even_bounded_size_and_preserves_colour(tmp_path, size, encoded_size):
    [(_, image)] = write_and_decode(tmp_path / "clip.mp4", [(make_jpeg(size), 5.0)])
    assert image.size == encoded_size
    if size > (8, 8):
        assert image.getpixel((100, 100)) == pytest.approx((200, 40, 40), abs=5)


def test_clip_preserves_timing_and_skips_invalid_frames(tmp_path):
    times = [10, 10.2, 10.21, 10.1, 10.5, 70, 70.25]
    frames = [(make_jpeg((160, 120) if time < 70 else (320, 180)), time) for time in times]
    frames.insert(4, (b"\xff\xd8 corrupt", 10.4))
    decoded = write_and_decode(tmp_path / "clip.mp4", frames)
    assert [time for time, _ in decoded] == pytest.approx([0, 0.2, 0.5, 1.5, 1.75])
    data = (tmp_path / "clip.mp4").read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")
