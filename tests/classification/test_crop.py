"""Decoding of crops from DCT coefficients."""

import io

import numpy as np
import pytest
from PIL import Image

from sammi import Detector
from sammi.classification.crop import IMAGE_COEFFICIENT_COUNT, Region, decode_crop
from sammi.jpeg import read_features
from sammi.synthetic import Box, Scene, encode_jpeg, make_stationary_path

SIZE = (163, 117)  # not a multiple of the block size


def make_jpeg(seed):
    """Seed 0 has fine detail. Seed 1 has only the low frequencies that a scene model stores."""
    levels = np.random.default_rng(seed).integers(30, 220, (8, 10) if seed else (30, 40), np.uint8)
    return encode_jpeg(Image.fromarray(levels).resize(SIZE, Image.Resampling.BICUBIC).convert("RGB"), 95)


def decode_pair(box, size):
    (image,), (background,) = read_features([make_jpeg(0)], IMAGE_COEFFICIENT_COUNT), read_features([make_jpeg(1)])
    return decode_crop(image.blocks, background.blocks, SIZE, box, size)


@pytest.mark.parametrize("box", [(64, 48, 8, 8), (56, 40, 32, 24), (0, 0, 16, 16), (152, 104, 11, 13)])
def test_crop_at_full_size_matches_pillow_and_is_black_outside_the_frame(box):
    left, top, side = Region.from_box(box)
    crop = decode_pair(box, side)
    for actual, seed in ((crop.image, 0), (crop.background, 1)):
        expected = Image.open(io.BytesIO(make_jpeg(seed))).crop((left, top, left + side, top + side))
        assert (
            np.abs(actual - np.asarray(expected, int)).mean() < 2
        )  # grey levels; the crop omits the highest frequencies
    assert crop.box == (box[0] - left, box[1] - top, *box[2:])


@pytest.mark.parametrize("size", [1, 40, 224])
def test_crop_of_whole_frame_has_requested_size(size):
    crop = decode_pair((0, 0, *SIZE), size)
    assert crop.image.shape == crop.background.shape == (size, size, 3)
    assert abs(int(crop.image[size // 2, size // 2, 0]) - 125) < 100


@pytest.mark.parametrize(("start", "end", "is_uncovered"), [(1, 99, False), (0, 20, True)])
def test_crop_shows_the_colour_before_and_after_the_change(start, end, is_uncovered):
    red_box = Box(make_stationary_path(0.5, 0.7, start, end), height=0.25, colour=(200, 20, 20))
    detector = Detector(classifier="none")
    for jpeg, timestamp in Scene([red_box], duration=35).iter_frames(3):
        result = detector.process(jpeg, timestamp)
        if blobs := result.uncovered if is_uncovered else [blob for blob in result.blobs if blob.settled]:
            break
    crop = detector.get_cropper(jpeg).get_crop(max(blobs, key=lambda blob: blob.area).box, is_uncovered, 40)
    redness = [int(pixels[22, 17, 0]) - int(pixels[22, 17, 1]) for pixels in (crop.image, crop.background)]
    assert [value > 80 for value in redness] == [not is_uncovered, is_uncovered]
