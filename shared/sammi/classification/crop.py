"""Decodes a blob's crop from DCT coefficients, in integer arithmetic so that all CPUs give the same pixels."""

from typing import NamedTuple

import numpy as np

from sammi.classification.interface import Crop
from sammi.frames.projection import ZIGZAG, get_dct_basis
from sammi.jit.aligned import copy_aligned
from sammi.jit.decorators import inline_kernel, kernel
from sammi.jit.simd_int import (
    ACCUMULATOR_LANES,
    accumulate_pair_products,
    load_int_vector,
    shift_and_narrow,
    store_int_vector,
)
from sammi.result import BLOCK_SIZE, Box

IMAGE_COEFFICIENT_COUNT = 32  # luma coefficients per block of the image; the other 32 hold little but noise
BACKGROUND_COEFFICIENT_COUNT = 6  # all that the scene model stores
MIN_REGION_SIDE = 40  # pixels
_REGION_SCALE = 1.5  # A region's side is this multiple of the blob's longer side, plus the padding.
_REGION_PADDING = 28  # pixels; more shows more of a person who is partly stationary, at a lower resolution
_FRACTION_BITS = 12
_LUMA_SHIFT = 8  # bits dropped from a luma pixel, so that it fits in an int16
_ROUNDING = np.full(ACCUMULATOR_LANES, 1 << _LUMA_SHIFT - 1, np.int32)


def _build_luma_basis() -> np.ndarray:
    """Return the DCT basis functions in zigzag order, in fixed point: [pair of coefficients, pixel, index in pair]."""
    cosines = get_dct_basis()
    basis = np.dstack([np.outer(cosines[row], cosines[column]) for row, column in ZIGZAG[:IMAGE_COEFFICIENT_COUNT]])
    pairs = basis.reshape(BLOCK_SIZE**2, -1, 2).swapaxes(0, 1)
    return copy_aligned((pairs * 2**_FRACTION_BITS).round().astype(np.int16))


_LUMA_BASIS = _build_luma_basis()
_IQ_TO_RGB = np.array([[0.956, 0.619], [-0.272, -0.647], [-1.106, 1.703]])
_IQ_DC_TO_RGB = (_IQ_TO_RGB / BLOCK_SIZE * 2**_FRACTION_BITS).round().astype(np.int32)


class Region(NamedTuple):
    """A square in a frame's pixels. It may extend past the frame's edges."""

    left: int
    top: int
    side: int

    @classmethod
    def from_box(cls, box: Box) -> Region:
        """Return the region that shows `box` with its surroundings."""
        x, y, width, height = box
        side = max(int(_REGION_SCALE * max(width, height)) + _REGION_PADDING, MIN_REGION_SIDE)
        return cls(x + (width - side) // 2, y + (height - side) // 2, side)


def decode_crop(image: np.ndarray, background: np.ndarray, frame_size: tuple[int, int], box: Box, size: int) -> Crop:
    """Return the crop around `box`, `size` pixels square.

    `image` and `background` are `Features.blocks` of a frame of `frame_size` (width, height), with
    `IMAGE_COEFFICIENT_COUNT` and `BACKGROUND_COEFFICIENT_COUNT` luma coefficients.
    """
    region = Region.from_box(box)
    pixels = np.zeros((2, size, size, 3), np.uint8)
    _decode_region(image, *frame_size, *region, _LUMA_BASIS, pixels[0])
    _decode_region(background, *frame_size, *region, _LUMA_BASIS, pixels[1])
    x, y, width, height = box
    left, top = (x - region.left) * size // region.side, (y - region.top) * size // region.side
    return Crop(pixels[0], pixels[1], (left, top, -(-width * size // region.side), -(-height * size // region.side)))


@kernel
def _decode_region(
    blocks: np.ndarray, width: int, height: int, left: int, top: int, side: int, basis: np.ndarray, out: np.ndarray
) -> None:
    """Write a region of the frame to `out` as RGB, each pixel as the mean of 2×2 samples."""
    size = len(out)
    xs, ys = np.empty(2 * size, np.uint32), np.empty(2 * size, np.uint32)
    first_column, end_column = _locate_samples(left, side, width, xs)
    first_row, end_row = _locate_samples(top, side, height, ys)
    block_xs = xs // np.uint32(BLOCK_SIZE)
    luma_offsets = block_xs * np.uint32(BLOCK_SIZE**2) + xs % np.uint32(BLOCK_SIZE)
    # These describe one row of blocks: its pixels, and the chroma's contribution to each item of a row of `out`.
    luma, chroma = np.empty((blocks.shape[1], BLOCK_SIZE**2), np.int16), np.empty((size, 3), np.int32)
    luma_sums, chroma_sums, decoded_row = np.empty(size, np.int32), np.empty(3 * size, np.int32), len(blocks)
    flat_luma, flat_chroma = luma.reshape(-1), chroma.reshape(-1)
    for row in range(first_row, end_row):
        luma_sums[:] = chroma_sums[:] = 0
        for sample_y in ys[2 * row : 2 * row + 2]:
            block_y, y = divmod(sample_y, np.uint32(BLOCK_SIZE))
            if block_y != decoded_row:
                _invert_dct(blocks, block_y, block_xs[0], block_xs[-1], basis, luma)
                _convert_chroma(blocks[block_y], block_xs, chroma)
                decoded_row = int(block_y)
            pixels = flat_luma[y * BLOCK_SIZE :]
            for column in range(size):
                luma_sums[column] += pixels[luma_offsets[2 * column]] + pixels[luma_offsets[2 * column + 1]]
            for index in range(3 * size):
                chroma_sums[index] += flat_chroma[index]
        output_row = out[row].reshape(-1)
        for column in range(first_column, end_column):
            for channel in range(3):
                item = np.uint64(3 * column + channel)
                level = (luma_sums[np.uint64(column)] << _LUMA_SHIFT) + chroma_sums[item] >> 2 + _FRACTION_BITS
                output_row[item] = min(max(level + 128, 0), 255)


@inline_kernel
def _locate_samples(start: int, side: int, limit: int, samples: np.ndarray) -> tuple[int, int]:
    """Write two frame coordinates, clamped below `limit`, for each pixel along one axis of a crop.

    The crop covers `side` pixels from `start`. Return the range of its pixels whose centre is inside the frame.
    """
    size, before_count, end = len(samples) // 2, 0, 0
    for pixel in range(size):
        centre = start + (2 * pixel + 1) * side // (2 * size)
        before_count, end = before_count + (centre < 0), end + (centre < limit)
        for index in range(2 * pixel, 2 * pixel + 2):
            position = start + (2 * index + 1) * side // (4 * size) if side > size else centre
            samples[index] = min(max(position, 0), limit - 1)
    return before_count, end


@inline_kernel
def _convert_chroma(blocks: np.ndarray, block_xs: np.ndarray, out: np.ndarray) -> None:
    """Write to `out` [column, channel] the RGB of the summed chroma of each pair of `blocks` at `block_xs`."""
    for column in range(len(out)):
        first, second = blocks[block_xs[2 * column]], blocks[block_xs[2 * column + 1]]
        in_phase, quadrature = first[-2] + second[-2], first[-1] + second[-1]
        for channel in range(3):
            out[column, channel] = in_phase * _IQ_DC_TO_RGB[channel, 0] + quadrature * _IQ_DC_TO_RGB[channel, 1]


@inline_kernel
def _invert_dct(blocks: np.ndarray, row: int, first: int, last: int, basis: np.ndarray, out: np.ndarray) -> None:
    """Write the luma pixels of the blocks from column `first` to `last` in `row` to the same rows of `out`."""
    for column in range(first, last + 1):
        for pixel in range(0, BLOCK_SIZE**2, ACCUMULATOR_LANES):
            sums = load_int_vector(_ROUNDING, (0,), ACCUMULATOR_LANES)
            for pair in range(blocks.shape[2] // 2 - 1):
                sums = accumulate_pair_products(sums, blocks, (row, column, 2 * pair), basis, (pair, pixel, 0))
            store_int_vector(out, (column, pixel), shift_and_narrow(sums, _LUMA_SHIFT))
