import io
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

from sammi import FrameError
from sammi.jpeg import thumbnail, turbojpeg_adapter
from testkit.jpeg_frames import assert_features_match, make_image, read_frame, read_with_libjpeg, save_jpeg

BASELINE = save_jpeg(make_image((330, 250)))


@pytest.mark.skipif(not shutil.which("jpegtran"), reason="needs jpegtran")
@pytest.mark.parametrize("options", [["-progressive"], ["-arithmetic"], ["-arithmetic", "-progressive"]])
def test_progressive_and_arithmetic_frames_preserve_coefficients(options):
    transcoded = subprocess.run(["jpegtran", *options], input=BASELINE, capture_output=True, check=True).stdout
    assert_features_match(read_frame(transcoded, 25), *read_with_libjpeg(BASELINE))


@pytest.mark.parametrize("progressive", [False, True])
def test_rgb_frame_matches_ycbcr_frame(progressive):
    rgb, ycbcr = save_jpeg(keep_rgb=True, quality=98, progressive=progressive), save_jpeg(quality=98, subsampling=0)
    np.testing.assert_allclose(read_frame(rgb).blocks, read_frame(ycbcr).blocks, atol=8)


def test_missing_library_accepts_baseline_and_names_package_for_progressive(monkeypatch, tmp_path):
    monkeypatch.setattr("ctypes.util.find_library", lambda _: str(tmp_path / "absent.so"))
    monkeypatch.setattr("sys.prefix", str(tmp_path))
    turbojpeg_adapter.load_library.cache_clear()
    assert read_frame(BASELINE).width == 330
    with pytest.raises(FrameError, match=r"progressive .* install libturbojpeg0"):
        read_frame(save_jpeg(progressive=True))


@pytest.mark.parametrize(("width", "expected"), [(10, 42), (80, 83), (100, 165), (200, 330), (999, 330)])
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_thumbnail_has_smallest_scale_of_at_least_requested_width(width, expected, mode):
    image = make_image((330, 250)).convert(mode)
    scaled = Image.open(io.BytesIO(thumbnail(save_jpeg(image), width)))
    assert scaled.width == expected
    assert np.abs(np.asarray(scaled.convert(mode), int) - image.reduce(round(330 / expected))).mean() < 20


def test_thumbnail_accepts_stray_bytes_and_rejects_truncation():
    assert thumbnail(BASELINE[:20] + b"\0\0\0" + BASELINE[20:], 80) == thumbnail(BASELINE, 80)
    with pytest.raises(FrameError, match="truncated"):
        thumbnail(BASELINE[:-900], 80)
