"""Fixed-point inference of the segmentation network, a sparse CNN evaluated on the active blocks only.

The layers are a 1×1 convolution, residual pairs of a depthwise 3×3 and a 1×1 convolution, and a 1×1 output layer with
one logit per 2×2 pixels. Inactive blocks have zero activations.
"""

import numpy as np

from sammi.jit.decorators import inline_kernel
from sammi.jit.row_length import assert_row_length
from sammi.jit.simd_int import (
    ACCUMULATOR_LANES,
    IntVector,
    accumulate_pair_products,
    apply_relu,
    load_int_vector,
    multiply_high,
    saturating_add,
    saturating_subtract,
    shift_and_narrow,
    store_int_vector,
)
from sammi.scene.refined.weights import CHANNEL_COUNT, DILATIONS, GRID_MARGIN, OUTPUT_COUNT, QuantisedWeights

TILE_ROWS = 6  # blocks that share each load of a weight; `_multiply_tile` is unrolled for this value
_OUTPUT_LAYER = len(DILATIONS) + 1


@inline_kernel
def run_network(
    weights: QuantisedWeights,
    active_index: np.ndarray,
    active: np.ndarray,
    inputs: np.ndarray,
    hidden: np.ndarray,
    filtered: np.ndarray,
    logits: np.ndarray,
) -> None:
    """Fill `logits` for the `active` blocks.

    Row 0 of each array represents inactive blocks, and `TILE_ROWS` rows pad the end.
    """
    row_count = len(active)
    assert_row_length(weights.depthwise, CHANNEL_COUNT)
    assert weights.pointwise.shape[2:] == (CHANNEL_COUNT, 2)
    hidden[0] = 0
    _apply_pointwise(weights, 0, inputs, hidden, row_count, False)
    for layer, dilation in enumerate(DILATIONS):
        _apply_depthwise(hidden, weights.depthwise[layer], dilation, active_index, active, filtered)
        _apply_pointwise(weights, layer + 1, filtered, hidden, row_count, True)
    for index in range(1, row_count, TILE_ROWS):
        bias = load_int_vector(weights.biases, (_OUTPUT_LAYER, 0), OUTPUT_COUNT)
        for offset, sums in enumerate(_multiply_tile(weights.pointwise[_OUTPUT_LAYER], 0, bias, hidden, index)):
            store_int_vector(logits, (index + offset, 0), shift_and_narrow(sums, weights.shifts[_OUTPUT_LAYER]))


@inline_kernel
def _apply_depthwise(
    hidden: np.ndarray,
    taps: np.ndarray,
    dilation: int,
    active_index: np.ndarray,
    active: np.ndarray,
    output: np.ndarray,
) -> None:
    """Write the ReLU of a dilated 3×3 convolution of each channel of `hidden` to `output`."""
    grid, width = active_index.reshape(-1), active_index.shape[1]
    # Loaded once, since LLVM cannot prove that the stores leave them unchanged.
    rows, bias = (_load_tap_row(taps, 0), _load_tap_row(taps, 1), _load_tap_row(taps, 2)), _load_channels(taps, 9)
    for index in range(1, len(active)):
        corner = (active[index, 0] + GRID_MARGIN - dilation) * width + active[index, 1] + GRID_MARGIN - dilation
        result = bias
        for dy in range(3):
            for dx in range(3):
                neighbour = index if dy == dx == 1 else grid[np.uint64(corner + (dy * width + dx) * dilation)]
                product = multiply_high(_load_channels(hidden, neighbour), rows[dy][dx])
                result = saturating_subtract(result, product) if (dy + dx) % 2 else saturating_add(result, product)
        store_int_vector(output, (index, 0), apply_relu(result))


@inline_kernel
def _load_tap_row(taps: np.ndarray, dy: int) -> tuple[IntVector, ...]:
    return _load_channels(taps, 3 * dy), _load_channels(taps, 3 * dy + 1), _load_channels(taps, 3 * dy + 2)


@inline_kernel
def _load_channels(array: np.ndarray, row: int) -> IntVector:
    return load_int_vector(array, (row, 0), CHANNEL_COUNT)


@inline_kernel
def _apply_pointwise(
    weights: QuantisedWeights, layer: int, source: np.ndarray, hidden: np.ndarray, row_count: int, is_residual: bool
) -> None:
    """Write the ReLU of source @ weights + bias for `layer` to `hidden`, which is added first if `is_residual`."""
    matrix, shift = weights.pointwise[layer], weights.shifts[layer]
    for index in range(1, row_count, TILE_ROWS):
        for first_channel in range(0, CHANNEL_COUNT, ACCUMULATOR_LANES):
            bias = load_int_vector(weights.biases, (layer, first_channel), ACCUMULATOR_LANES)
            for offset, sums in enumerate(_multiply_tile(matrix, first_channel, bias, source, index)):
                position, values = (index + offset, first_channel), shift_and_narrow(sums, shift)
                if is_residual:
                    values = saturating_add(load_int_vector(hidden, position, ACCUMULATOR_LANES), values)
                store_int_vector(hidden, position, apply_relu(values))


@inline_kernel
def _multiply_tile(
    matrix: np.ndarray, first_channel: int, bias: IntVector, source: np.ndarray, index: int
) -> tuple[IntVector, ...]:
    """Return source @ matrix + bias for `TILE_ROWS` rows from `index`, and the `len(bias)` channels from
    `first_channel`.
    """
    a = b = c = d = e = f = bias
    for pair in range(source.shape[1] // 2):
        start = pair, first_channel, 0
        a = accumulate_pair_products(a, source, (index, 2 * pair), matrix, start)
        b = accumulate_pair_products(b, source, (index + 1, 2 * pair), matrix, start)
        c = accumulate_pair_products(c, source, (index + 2, 2 * pair), matrix, start)
        d = accumulate_pair_products(d, source, (index + 3, 2 * pair), matrix, start)
        e = accumulate_pair_products(e, source, (index + 4, 2 * pair), matrix, start)
        f = accumulate_pair_products(f, source, (index + 5, 2 * pair), matrix, start)
    return a, b, c, d, e, f
