"""Linear maps from a block's samples or coefficients to its features, in integers so that all CPUs agree."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import intrinsic

from sammi.jit.decorators import entry_kernel, inline_kernel, kernel
from sammi.jit.simd_int import IntVector, accumulate_pair_products, load_int_vector, shift_and_narrow, store_int_vector
from sammi.result import BLOCK_SIZE

LANES = 8  # inputs that one step reads, and features that it accumulates
ZIGZAG = sorted(np.ndindex(BLOCK_SIZE, BLOCK_SIZE), key=lambda pair: (sum(pair), pair[1 - sum(pair) % 2]))
_MAX_SHIFT = 19  # A feature has up to 12 bits, and its sum has 31.
_ZEROS = np.zeros(LANES, np.int32)

Accumulators = tuple[IntVector, IntVector, IntVector, IntVector]


class Projection(NamedTuple):
    """A linear map in fixed point."""

    weights: np.ndarray  # int16 [feature group, input row, pair of input columns, feature in group × 2]
    rounding: np.ndarray  # int32 [feature]: the constant term
    shift: int  # fraction bits of both


def get_dct_basis(scale: int = 1) -> np.ndarray:
    """Return the [frequency, sample] matrix that averages each `scale` samples and applies JPEG's 8-point DCT."""
    cosines = np.cos(np.outer(np.arange(BLOCK_SIZE), np.arange(BLOCK_SIZE) + 0.5) * np.pi / BLOCK_SIZE) / 2
    cosines[0] /= np.sqrt(2)
    return cosines.repeat(scale, axis=1) / scale


def make_projection(matrix: np.ndarray, constant: np.ndarray | float = 0.0) -> Projection:
    """Return the map `matrix`, of shape [input row, input column, feature], plus `constant` for each feature.

    The number of input columns must be a multiple of `LANES`, and the number of features at least `LANES`.
    """
    row_count, column_count, feature_count = matrix.shape
    shift = min(int(np.log2((2**15 - 1) / np.abs(matrix).max())), _MAX_SHIFT)
    # The last group overlaps the previous one, so that no store passes the end of a block.
    starts = [min(start, feature_count - LANES) for start in range(0, feature_count, LANES)]
    groups = np.stack([matrix[..., start : start + LANES] for start in starts])
    pairs = groups.reshape(len(starts), row_count, column_count // 2, 2, LANES).swapaxes(3, 4)
    weights = (pairs * 2**shift).round().astype(np.int16, "C").reshape(len(starts), row_count, -1, 2 * LANES)
    rounding = ((np.zeros(feature_count) + constant + 0.5) * 2**shift).round().astype(np.int32)
    return Projection(weights, rounding, shift)


@entry_kernel
def project_blocks(source: np.ndarray, weights: np.ndarray, rounding: np.ndarray, shift: int, out: np.ndarray) -> None:
    """Write to each block of `out` the projection of its tile of the block grid `source`, repeating the edges."""
    source_rows, source_columns, depth = source.shape
    scale, line_length = weights.shape[1], source_columns * depth
    values, whole_count = source.reshape(-1), source_columns // scale
    for row in range(out.shape[0]):
        for group in range(len(weights)):
            feature = min(group * LANES, out.shape[2] - LANES)
            for column in range(out.shape[1]):
                sums = _start_sums(rounding, feature)
                for y in range(scale):
                    line_start = min(row * scale + y, source_rows - 1) * line_length
                    for offset in range(0, scale * depth, LANES):
                        index = column * scale * depth + offset
                        if column == whole_count and index >= line_length:
                            index = line_length - depth + offset % depth
                        sums = _accumulate_step(sums, values, line_start + index, weights, group, y, offset)
                store_int_vector(out, (row, column, feature), _finish_sums(sums, shift))


@kernel
def project_samples(
    plane: np.ndarray,
    shape: tuple[int, int, int],
    line_stride: int,
    lines_per_sum: int,
    weights: np.ndarray,
    rounding: np.ndarray,
    shift: int,
    out: np.ndarray,
) -> None:
    """Write to each block of `out` the projection of its tile of an image, repeating the edges.

    `plane` is the flat uint8 image of `shape` (height, width, channels). Each input row of the projection is the sum
    of `lines_per_sum` lines, less 128 for each.
    """
    height, width, channel_count = shape
    sum_count, tile_length, line_length = weights.shape[1], 2 * weights.shape[2], width * channel_count
    strip_length = max(out.shape[1] * tile_length, line_length)
    strip = np.empty(sum_count * strip_length, np.int16)
    for row in range(out.shape[0]):
        for y in range(sum_count):
            sums = strip[y * strip_length : (y + 1) * strip_length]
            for line_index in range(lines_per_sum):
                start = min((row * sum_count + y) * lines_per_sum + line_index, height - 1) * line_stride
                _add_line(plane[start : start + line_length], line_index == 0, sums)
            for index in range(line_length, strip_length):
                sums[index] = sums[index - channel_count]
        for group in range(len(weights)):
            feature = min(group * LANES, out.shape[2] - LANES)
            for column in range(out.shape[1]):
                total = _start_sums(rounding, feature)
                for y in range(sum_count):
                    start = y * strip_length + column * tile_length
                    for offset in range(0, tile_length, LANES):
                        total = _accumulate_step(total, strip, start + offset, weights, group, y, offset)
                store_int_vector(out, (row, column, feature), _finish_sums(total, shift))


@inline_kernel
def _add_line(line: np.ndarray, is_first: bool, sums: np.ndarray) -> None:
    if is_first:
        for index in range(len(line)):
            sums[index] = line[index] - 128
    else:
        for index in range(len(line)):
            sums[index] += line[index] - 128


# The sums are split into one accumulator for each pair of inputs, so that the four multiplications run in parallel.
@inline_kernel
def _start_sums(rounding: np.ndarray, feature: int) -> Accumulators:
    zeros = load_int_vector(_ZEROS, (0,), LANES)
    return load_int_vector(rounding, (feature,), LANES), zeros, zeros, zeros


@inline_kernel
def _accumulate_step(
    sums: Accumulators, values: np.ndarray, start: int, weights: np.ndarray, group: int, y: int, offset: int
) -> Accumulators:
    """Return `sums` plus the `LANES` values from `start`, weighted as the input columns from `offset` in row `y`."""
    pair = offset >> 1
    return (
        accumulate_pair_products(sums[0], values, (start,), weights, (group, y, pair, 0)),
        accumulate_pair_products(sums[1], values, (start + 2,), weights, (group, y, pair + 1, 0)),
        accumulate_pair_products(sums[2], values, (start + 4,), weights, (group, y, pair + 2, 0)),
        accumulate_pair_products(sums[3], values, (start + 6,), weights, (group, y, pair + 3, 0)),
    )


@inline_kernel
def _finish_sums(sums: Accumulators, shift: int) -> IntVector:
    return shift_and_narrow(_add_vectors(_add_vectors(sums[0], sums[1]), _add_vectors(sums[2], sums[3])), shift)


@intrinsic
def _add_vectors(_typing: Any, a: Any, b: Any) -> Any:
    return a(a, b), lambda _context, builder, _signature, args: builder.add(*args)
