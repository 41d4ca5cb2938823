import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from sammi import FrameError
from sammi.frames.reader import read_frame
from sammi.scale import get_scale
from testkit.jpeg_frames import ZIGZAG, make_image, save_jpeg

FULL_SIZE = 8192  # an `analysis_width` that reduces nothing
# ITU-T T.81, A.3.3
DCT_MATRIX = np.array(
    [[np.cos((2 * x + 1) * u * np.pi / 16) / (2 if u else 8**0.5) for x in range(8)] for u in range(8)]
)


def make_smooth_image(size):
    return make_image((40, 30), noise=0).resize(size, Image.Resampling.BICUBIC)


def measure_difference(frame, expected_frame, luma_count=6, analysis_width=FULL_SIZE):
    """Return the largest luma difference and the mean chroma difference, in DCT units, in all but the edge blocks."""
    actual = read_frame(frame, luma_count, analysis_width).features
    expected = read_frame(expected_frame, luma_count, FULL_SIZE).features
    assert actual[:2] == expected[:2]
    differences = np.abs(actual.blocks - expected.blocks)[:-1, :-1]
    return differences[..., :-2].max(), differences[..., -2:].mean()


@pytest.mark.parametrize(
    ("size", "expected_scale"),
    [((768, 576), 1), ((960, 720), 1), ((1280, 720), 2), ((1920, 1080), 2), ((1080, 1920), 2), ((3840, 2160), 4)],
)
def test_default_scale_depends_on_pixel_count(size, expected_scale):
    assert get_scale(*size) == expected_scale


@pytest.mark.parametrize("luma_count", [6, 25, 32])
def test_rgb_features_equal_jpeg_features_within_quantisation(luma_count):
    image = make_image((203, 117))
    luma_error, chroma_error = measure_difference(np.asarray(image), save_jpeg(image, quality=100), luma_count)
    assert luma_error <= 4
    assert chroma_error < 1.5


def test_pixel_steps_equal_those_of_quality_80():
    image = make_image()
    expected = read_frame(save_jpeg(image, quality=80), 25, FULL_SIZE).features.steps
    assert read_frame(np.asarray(image), 25, FULL_SIZE).features.steps.tolist() == expected.tolist()


@pytest.mark.parametrize(
    "pixel_format", ["yuv420p", "yuvj420p", "yuv422p", "yuv444p", "nv12", "rgb24", "bgr24", "yuv420p10le", "rgba"]
)
def test_video_frame_features_equal_array_features(pixel_format):
    pixels = np.asarray(make_smooth_image((202, 118)))
    frame = av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(format=pixel_format)
    luma_error, chroma_error = measure_difference(frame, pixels)
    assert luma_error <= 8
    assert chroma_error <= 8  # one level of an 8-bit sample


def test_array_layouts_give_equal_features():
    pixels = np.asarray(make_image((70, 50)))
    bgr = np.ascontiguousarray(pixels[..., ::-1])
    rgba = np.dstack([pixels, np.full((50, 70), 9, np.uint8)])
    expected = read_frame(pixels, 6, FULL_SIZE).features.blocks
    for layout in (bgr[..., ::-1], rgba, rgba[..., :3], np.asfortranarray(pixels)):
        assert np.array_equal(read_frame(layout, 6, FULL_SIZE).features.blocks, expected)
    assert bgr.flags.writeable


@pytest.mark.parametrize("luma_count", [6, 25, 32])
@pytest.mark.parametrize(("analysis_width", "scale"), [(400, 2), (250, 3), (160, 4)])
def test_reduced_features_equal_those_of_reduced_image(luma_count, analysis_width, scale):
    image = make_smooth_image((603, 451))
    expected = np.asarray(image.reduce(scale))
    for frame in (save_jpeg(image, quality=100), np.asarray(image)):
        luma_error, _ = measure_difference(frame, expected, luma_count, analysis_width)
        assert luma_error <= 8


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(1, 90), st.integers(1, 90), st.integers(4, 100), st.sampled_from([0, 255, None]))
def test_grey_features_equal_dct_of_edge_padded_image(width, height, analysis_width, level):
    pixels = np.random.default_rng(width).integers(0, 256, (height, width), np.uint8)
    if level is not None:
        pixels[:] = level
    features, _, scale = read_frame(pixels, 6, analysis_width)
    rows, columns, _ = features.blocks.shape
    padded = np.pad(pixels, [(0, rows * 8 * scale - height), (0, columns * 8 * scale - width)], "edge")
    blocks = padded.reshape(rows, 8, scale, columns, 8, scale).mean(axis=(2, 5)).swapaxes(1, 2) - 128
    coefficients = DCT_MATRIX @ blocks @ DCT_MATRIX.T
    expected = np.dstack([coefficients[..., v, u] for v, u in ZIGZAG[:6]])
    assert np.abs(features.blocks[..., :6] - expected).max() <= 2
    assert not features.blocks[..., 6:].any()


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (np.zeros((8, 8, 3), np.float32), "uint8 array .* got float32"),
        (np.zeros((3, 80, 60), np.uint8), r"shape \(3, 80, 60\)"),
        (np.zeros((0, 8, 3), np.uint8), "empty"),
        (np.zeros((8000, 8000), np.uint8), "over the limit"),
        ("frame.jpg", "got str"),
        (None, "got NoneType"),
    ],
)
def test_invalid_frame_raises_error_that_names_cause(frame, message):
    with pytest.raises(FrameError, match=message):
        read_frame(frame, 6, FULL_SIZE)
