"""Reduces a 4:2:0 video frame by averaging, into JPEG's colour space. FFmpeg's scaler takes several times as long."""

import functools

import numpy as np

from sammi.jit.decorators import entry_kernel, inline_kernel
from sammi.scale import reduce_size

_FRACTION_BITS = 18  # of the fixed-point colour matrix
# From BT.709's Y, Cb and Cr to BT.601's.
_BT709_TO_BT601 = np.array([(1, 0.101579, 0.196076), (0, 0.989854, -0.110653), (0, -0.072453, 0.983398)])


def reduce_planes(
    planes: list[np.ndarray], width: int, scale: int, is_full_range: bool, is_bt709: bool
) -> list[np.ndarray]:
    """Returns full-range BT.601 planes with each side divided by `scale`, and the luma's rounded up to even.

    `planes` are the read-only Y, Cb and Cr lines of a frame that is `width` pixels wide.
    """
    rows, columns = reduce_size(len(planes[0]), width, 2 * scale)
    outputs = [np.empty((factor * rows, factor * columns), np.uint8) for factor in (2, 1, 1)]
    line_sums, tile_sums = np.empty(2 * columns * scale, np.uint16), np.empty((3, 2 * columns), np.int32)
    matrix = _get_colour_matrix(scale, is_full_range, is_bt709)
    _reduce_frame(*planes, width, scale, matrix, line_sums, tile_sums, *outputs)
    return outputs


@functools.cache
def _get_colour_matrix(scale: int, is_full_range: bool, is_bt709: bool) -> np.ndarray:
    """Returns the fixed-point weights of a tile's Y, Cb and Cr sums in each output, followed by a constant."""
    gains, black_level = ((1, 1, 1), 0) if is_full_range else ((255 / 219, 255 / 224, 255 / 224), 16)
    weights = (_BT709_TO_BT601 if is_bt709 else np.eye(3)) * gains
    constants = np.array((0.5, 128.5, 128.5)) - weights @ (black_level, 128, 128)
    return (np.column_stack([weights / scale**2, constants]) * 2**_FRACTION_BITS).round().astype(np.int32)


@entry_kernel
def _reduce_frame(
    luma: np.ndarray,
    cb: np.ndarray,
    cr: np.ndarray,
    width: int,
    scale: int,
    matrix: np.ndarray,
    line_sums: np.ndarray,
    tile_sums: np.ndarray,
    luma_out: np.ndarray,
    cb_out: np.ndarray,
    cr_out: np.ndarray,
) -> None:
    rows, columns = cb_out.shape
    luma_terms, cb_sums, cr_sums = tile_sums[0], tile_sums[1], tile_sums[2]
    luma_sums = cb_sums  # the chroma sums are no longer needed by then
    for row in range(rows):
        _sum_tiles(cb, (width + 1) // 2, row, scale, line_sums, cb_sums[:columns])
        _sum_tiles(cr, (width + 1) // 2, row, scale, line_sums, cr_sums[:columns])
        _mix_lines(cb_sums, matrix[1, 1], cr_sums, matrix[1, 2], matrix[1, 3], cb_out[row])
        _mix_lines(cb_sums, matrix[2, 1], cr_sums, matrix[2, 2], matrix[2, 3], cr_out[row])
        cb_weight, cr_weight = matrix[0, 1], matrix[0, 2]
        for column in range(columns):
            term = np.int32(cb_weight * cb_sums[column] + cr_weight * cr_sums[column])
            luma_terms[2 * column] = luma_terms[2 * column + 1] = term
        for luma_row in range(2 * row, 2 * row + 2):
            _sum_tiles(luma, width, luma_row, scale, line_sums, luma_sums)
            _mix_lines(luma_sums, matrix[0, 0], luma_terms, 1, matrix[0, 3], luma_out[luma_row])


@inline_kernel
def _sum_tiles(plane: np.ndarray, width: int, row: int, scale: int, line_sums: np.ndarray, out: np.ndarray) -> None:
    """Writes to `out` the sum of each `scale` × `scale` tile in `row`, repeating the edges of `plane`."""
    for line_index in range(scale):
        line = plane[min(row * scale + line_index, len(plane) - 1)]
        if line_index == 0:
            for index in range(width):
                line_sums[index] = line[index]
        else:
            for index in range(width):
                line_sums[index] += line[index]
    line_sums[width : len(out) * scale] = line_sums[width - 1]
    # A constant scale lets the compiler vectorise the loop.
    if scale == 2:
        _sum_columns(line_sums, 2, out)
    elif scale == 3:
        _sum_columns(line_sums, 3, out)
    elif scale == 4:
        _sum_columns(line_sums, 4, out)
    else:
        _sum_columns(line_sums, scale, out)


@inline_kernel
def _sum_columns(line_sums: np.ndarray, scale: int, out: np.ndarray) -> None:
    for column in range(len(out)):
        total = 0
        for index in range(scale):
            total += line_sums[np.uint64(column * scale + index)]
        out[column] = np.uint16(total)


@inline_kernel
def _mix_lines(
    first: np.ndarray, first_weight: int, second: np.ndarray, second_weight: int, constant: int, out: np.ndarray
) -> None:
    for index in range(len(out)):
        value = np.int32(first_weight * first[index] + second_weight * second[index] + constant)
        out[index] = min(max(value, np.int32(0)), np.int32(255 << _FRACTION_BITS)) >> _FRACTION_BITS
