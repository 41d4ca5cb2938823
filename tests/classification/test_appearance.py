import numpy as np
import pytest

from sammi.classification.appearance import APPEARANCE_BYTES, GRID_SIZE, compute_appearance
from sammi.classification.interface import Crop


def describe_rectangle(rows, columns, colour, box=(4, 4, 30, 28)):
    """Return the [row, column, component] descriptor of a rectangle on a background of grey level 128."""
    background = np.full((40, 40, 3), 128, np.uint8)
    image = background.copy()
    image[rows, columns] = colour
    return np.frombuffer(compute_appearance(Crop(image, background, box)), np.int8).reshape(GRID_SIZE, GRID_SIZE, 3)


def test_uniform_object_has_its_luma_and_chroma_difference_in_every_cell():
    descriptor = describe_rectangle(slice(8, 28), slice(10, 26), (128, 28, 128))
    assert (descriptor == [-29, 27, 52]).all()  # -100 of green in YIQ, × 64 / 128, with the chroma doubled


def test_descriptor_is_independent_of_the_position_within_the_box():
    first = describe_rectangle(slice(6, 16), slice(6, 20), 20)
    assert (first == describe_rectangle(slice(18, 28), slice(15, 29), 20)).all()


@pytest.mark.parametrize("box", [(0, 0, 1, 1), (39, 0, 2, 41), (4, 4, 30, 28)])
def test_unchanged_crop_has_a_zero_descriptor(box):
    assert describe_rectangle(slice(0), slice(0), 0, box).tobytes() == bytes(APPEARANCE_BYTES)
