import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from sammi import FrameError
from sammi.jpeg import read_features
from testkit.jpeg_frames import (
    SAMPLING_420,
    SAMPLING_422,
    SAMPLING_GREY,
    assert_features_match,
    encode_coefficients,
    make_coefficients,
    make_image,
    read_frame,
    read_with_libjpeg,
    save_jpeg,
)

SAMPLINGS = [
    *(SAMPLING_GREY, SAMPLING_420, SAMPLING_422, SAMPLING_GREY * 3, ((2, 2),)),
    *(((1, 2), (1, 1), (1, 1)), ((4, 1), (1, 1), (1, 1)), ((4, 2), (1, 1), (1, 1)), ((3, 1), (1, 1), (3, 1))),
    *(((2, 2), (1, 2), (1, 2)), ((2, 2), (2, 1), (1, 2)), ((1, 4), (1, 2), (1, 1)), ((2, 1), (2, 1), (2, 1))),
]
seeds = st.integers(0, 2**32)
luma_counts = st.sampled_from([6, 6, 25, 1, 7, 9, 48])


@settings(max_examples=100)
@given(
    seeds,
    st.tuples(st.integers(1, 300), st.integers(1, 200)),
    luma_counts,
    st.sampled_from(["RGB", "L"]),
    st.fixed_dictionaries(
        {
            "quality": st.integers(1, 100),
            "subsampling": st.integers(0, 2),
            "optimize": st.booleans(),
            "progressive": st.sampled_from([False, False, False, True]),
            "restart_marker_blocks": st.sampled_from([0, 0, 1, 7]),
        }
    ),
)
def test_libjpeg_encoded_frame_matches_libjpeg_coefficients(seed, size, luma_count, mode, options):
    jpeg = save_jpeg(make_image(size, seed, noise=seed % 15).convert(mode), **options)
    features = read_frame(jpeg, luma_count)
    assert (features.width, features.height) == size
    assert_features_match(features, *read_with_libjpeg(jpeg))


@settings(max_examples=150)
@given(
    seeds,
    st.tuples(st.integers(1, 120), st.integers(1, 90)),
    luma_counts,
    st.sampled_from(SAMPLINGS),
    st.sampled_from([0, 0.02, 0.2, 1]),
    st.fixed_dictionaries(
        {
            "step": st.sampled_from([1, 1, 7, 300]),
            "interval": st.sampled_from([0, 0, 1, 5, 9999]),
            "interleaved": st.sampled_from([True, True, False]),
            "one_table": st.booleans(),
        }
    ),
)
def test_random_sampling_and_huffman_codes_round_trip(seed, size, luma_count, sampling, density, options):
    rng = np.random.default_rng(seed)
    planes = make_coefficients(rng, size, sampling, density, 1023 // options["step"])
    jpeg = encode_coefficients(planes, size, sampling, rng, **options)
    features = read_frame(jpeg, luma_count)
    assert_features_match(features, [plane * options["step"] for plane in planes], sampling)
    assert_features_match(features, *read_with_libjpeg(jpeg))


def make_bottom_heavy_image(size):
    """Return an image whose last rows hold nearly all the bytes, so that the first lane exhausts its slots."""
    image = Image.new("RGB", size, "gray")
    image.paste(make_image((size[0], 64), noise=60), (0, size[1] - 64))
    return image


@pytest.mark.parametrize("luma_count", [6, 48])
@pytest.mark.parametrize(
    "make_frame",
    [
        lambda size: make_image((480, 270)).resize(size),
        make_bottom_heavy_image,
        lambda size: Image.new("RGB", size, "red"),
    ],
    ids=["textured", "bottom-heavy", "flat"],
)
def test_multi_stripe_frame_matches_libjpeg(make_frame, luma_count):
    jpeg = save_jpeg(make_frame((1920, 1080)), optimize=True)
    assert_features_match(read_frame(jpeg, luma_count), *read_with_libjpeg(jpeg))


def test_chroma_features_are_yiq_in_dc_units():
    block = read_frame(save_jpeg(Image.new("RGB", (16, 16), (200, 60, 20)), quality=100)).blocks[1, 1]
    assert block[[0, 6, 7]] / 8 == pytest.approx([97.3 - 128, 96.3, 17.2], abs=1)


def test_steps_equal_quantisation_table_in_zigzag_order():
    assert read_frame(save_jpeg(quality=50)).steps.tolist() == [16, 11, 12, 14, 12, 10, 17, 17]
    assert read_frame(save_jpeg(make_image().convert("L"), quality=50), 2).steps.tolist() == [16, 11, 1, 1]


def test_invalid_frame_yields_error_at_its_index():
    valid = save_jpeg()
    results = read_features([valid, valid[:-500], bytearray(valid), b"", memoryview(valid)])
    assert [isinstance(result, FrameError) for result in results] == [False, True, False, True, False]
    assert all(np.array_equal(result.blocks, results[0].blocks) for result in results[::2])


@pytest.mark.parametrize("luma_count", [0, 49])
def test_luma_count_out_of_range_raises_value_error(luma_count):
    with pytest.raises(ValueError, match="from 1 to 48"):
        read_features([], luma_count)


def test_concurrent_reads_match_sequential_reads():
    jpegs = [save_jpeg(make_image((400, 300), seed), optimize=True, subsampling=seed % 3) for seed in range(6)]
    expected = [pickle.dumps(read_frame(jpeg)) for jpeg in jpegs]
    with ThreadPoolExecutor(4) as pool:
        assert [pickle.dumps(features) for features in pool.map(read_frame, jpegs * 50)] == expected * 50
