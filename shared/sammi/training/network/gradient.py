"""The floating-point forward pass of the segmentation network, and the gradient of its cross-entropy loss.

One example is processed at a time, so that its activations stay in the CPU cache. Row 0 of each buffer represents
inactive blocks and is zero.
"""

from typing import NamedTuple

import numpy as np

from sammi.jit.aligned import allocate_aligned
from sammi.jit.decorators import inline_kernel, no_alloc_kernel
from sammi.jit.simd_float import Vector, load_vector, make_vector, multiply_add, reduce_sum, store_vector
from sammi.scene.refined.weights import (
    CHANNEL_COUNT,
    DILATIONS,
    INPUT_COUNT,
    INPUT_SCALE,
    OUTPUT_COUNT,
    Weights,
)
from sammi.training.network.dataset import CELL_PIXELS, UNSCORED
from sammi.training.network.rollouts import DISTINCT_DILATIONS, MAX_EXAMPLE_BLOCKS, Example

_TILE_ROWS = 8  # `_add_product` is unrolled for this value
_LANES = 16
_ZEROS = (0,) * _LANES
_TAP_COUNT = 9
_LAYER_COUNT = len(DILATIONS)
_DILATION_INDICES = tuple(DISTINCT_DILATIONS.index(dilation) for dilation in DILATIONS)
_MAX_LOGIT = 16  # The sigmoid is 0 or 1 beyond this, to float32 precision.
_SQUARING_COUNT = 10  # exp(x) is computed as (1 + x / n) ** n, with n = 2 ** this
_STEP_SLOPE = 1e30  # min(x × this, 1) is the derivative of a ReLU whose output is x


class Buffers(NamedTuple):
    """Float32 activations and their gradients, with one row per block."""

    inputs: np.ndarray
    hidden: np.ndarray  # [layer, block, channel]: the input of each residual layer, and of the output layer
    filtered: np.ndarray  # [layer, block, channel]: the output of each depthwise convolution
    logits: np.ndarray
    logit_gradient: np.ndarray
    hidden_gradient: np.ndarray
    filtered_gradient: np.ndarray

    @classmethod
    def allocate(cls) -> Buffers:
        """Return uninitialised buffers that fit any example."""
        rows = MAX_EXAMPLE_BLOCKS + _TILE_ROWS
        shapes = [(rows, INPUT_COUNT), (_LAYER_COUNT + 1, rows, CHANNEL_COUNT), (_LAYER_COUNT, rows, CHANNEL_COUNT)]
        shapes += [(rows, OUTPUT_COUNT)] * 2 + [(rows, CHANNEL_COUNT)] * 2
        return cls(*(allocate_aligned(*shape, dtype=np.float32) for shape in shapes))


def compute_gradient(weights: Weights, examples: list[Example], buffers: Buffers) -> tuple[Weights, float]:
    """Return the gradient of the weighted cross-entropy and the weighted squared error, summed over `examples`.

    Afterwards, `buffers.logits` holds the logits of the last example, from row 1.
    """
    gradient = Weights(*(allocate_aligned(*part.shape, dtype=np.float32) for part in weights))
    for part in gradient:
        part.fill(0)
    transposed = tuple(np.ascontiguousarray(part[..., :-1, :].mT) for part in (weights.pointwise, weights.output_layer))
    return gradient, sum(_process_example(weights, *transposed, buffers, gradient, *example) for example in examples)


@no_alloc_kernel
def _process_example(
    weights: Weights,
    pointwise_transposed: np.ndarray,
    output_transposed: np.ndarray,
    buffers: Buffers,
    gradient: Weights,
    inputs: np.ndarray,
    neighbours: np.ndarray,
    ground_truth: np.ndarray,
    weight: float,
) -> float:
    """Add the example's gradient to `gradient`, and return its weighted squared error."""
    row_count = (len(inputs) // _TILE_ROWS + 1) * _TILE_ROWS
    _run_forward(weights, buffers, inputs, neighbours, row_count)
    squared_error = _differentiate_loss(buffers, ground_truth, weight, row_count)

    hidden_gradient, filtered_gradient = buffers.hidden_gradient[:row_count], buffers.filtered_gradient[:row_count]
    logit_gradient = buffers.logit_gradient[:row_count]
    _add_layer_gradient(buffers.hidden[_LAYER_COUNT], logit_gradient, gradient.output_layer)
    _backpropagate_layer(logit_gradient, output_transposed, buffers.hidden[_LAYER_COUNT], hidden_gradient)
    for layer in range(_LAYER_COUNT - 1, -1, -1):
        _add_layer_gradient(buffers.filtered[layer], hidden_gradient, gradient.pointwise[layer])
        _backpropagate_layer(hidden_gradient, pointwise_transposed[layer], buffers.filtered[layer], filtered_gradient)
        _backpropagate_depthwise(weights.depthwise[layer], buffers, layer, neighbours, gradient.depthwise[layer])
    _add_layer_gradient(buffers.inputs, hidden_gradient, gradient.input_layer)
    return squared_error


@inline_kernel
def _run_forward(
    weights: Weights, buffers: Buffers, inputs: np.ndarray, neighbours: np.ndarray, row_count: int
) -> None:
    """Fill `row_count` rows of the activations. Rows beyond the example's blocks are padding, and have no gradient."""
    block_count = len(inputs)
    buffers.inputs[0] = 0
    buffers.inputs[block_count + 1 : row_count] = 0
    for block in range(block_count):
        store_vector(buffers.inputs, (block + 1, 0), load_vector(inputs, (block, 0), INPUT_COUNT) * (1 / INPUT_SCALE))
    _apply_layer(buffers.inputs, weights.input_layer, buffers.hidden[0, :row_count])
    for layer in range(_LAYER_COUNT + 1):
        hidden = buffers.hidden[layer]
        for row in range(row_count):
            total = load_vector(hidden, (row, 0), CHANNEL_COUNT)
            if layer:
                total += load_vector(buffers.hidden, (layer - 1, row, 0), CHANNEL_COUNT)
            store_vector(hidden, (row, 0), max(total, 0) * int(row > 0))
        if layer == _LAYER_COUNT:
            break
        taps, filtered = weights.depthwise[layer], buffers.filtered[layer]
        filtered[0] = 0
        filtered[block_count + 1 : row_count] = 0
        for block in range(block_count):
            total = load_vector(taps, (_TAP_COUNT, 0), CHANNEL_COUNT)
            for tap in range(_TAP_COUNT):
                source = load_vector(hidden, (neighbours[block, _DILATION_INDICES[layer], tap], 0), CHANNEL_COUNT)
                total = multiply_add(source, load_vector(taps, (tap, 0), CHANNEL_COUNT), total)
            store_vector(filtered, (block + 1, 0), max(total, 0))
        _apply_layer(filtered, weights.pointwise[layer], buffers.hidden[layer + 1, :row_count])
    _apply_layer(buffers.hidden[_LAYER_COUNT], weights.output_layer, buffers.logits[:row_count])


@inline_kernel
def _differentiate_loss(buffers: Buffers, ground_truth: np.ndarray, weight: float, row_count: int) -> float:
    """Fill `buffers.logit_gradient`, and return the weighted squared error."""
    buffers.logit_gradient[0] = 0
    buffers.logit_gradient[len(ground_truth) + 1 : row_count] = 0
    squared_error = 0.0
    for block in range(len(ground_truth)):
        logits = min(max(load_vector(buffers.logits, (block + 1, 0), OUTPUT_COUNT), -_MAX_LOGIT), _MAX_LOGIT)
        odds_against = 1 - logits * 0.5**_SQUARING_COUNT
        for _ in range(_SQUARING_COUNT):
            odds_against *= odds_against
        labels = load_vector(ground_truth, (block, 0), OUTPUT_COUNT)
        is_scored = min(abs(labels - np.int8(UNSCORED)), 1)  # `load_vector` reads bytes as signed
        errors = (1 / (1 + odds_against) - labels * (1 / CELL_PIXELS)) * is_scored
        store_vector(buffers.logit_gradient, (block + 1, 0), errors * weight)
        squared_error += reduce_sum(errors * errors)
    return squared_error * weight


@inline_kernel
def _backpropagate_depthwise(
    taps: np.ndarray, buffers: Buffers, layer: int, neighbours: np.ndarray, tap_gradient: np.ndarray
) -> None:
    """Add to `tap_gradient`, and move `buffers.hidden_gradient` to the input of residual layer `layer`."""
    for block in range(len(neighbours)):
        hidden = load_vector(buffers.hidden, (layer, block + 1, 0), CHANNEL_COUNT)
        total = load_vector(buffers.hidden_gradient, (block + 1, 0), CHANNEL_COUNT)
        for tap in range(_TAP_COUNT):
            # Adjacency is symmetric, so the block that reads this one through `tap` is at the opposite tap.
            reader = neighbours[block, _DILATION_INDICES[layer], _TAP_COUNT - 1 - tap]
            reader_gradient = load_vector(buffers.filtered_gradient, (reader, 0), CHANNEL_COUNT)
            total = multiply_add(reader_gradient, load_vector(taps, (tap, 0), CHANNEL_COUNT), total)
            _add_to_row(tap_gradient, tap, reader_gradient * hidden)
        _add_to_row(tap_gradient, _TAP_COUNT, load_vector(buffers.filtered_gradient, (block + 1, 0), CHANNEL_COUNT))
        store_vector(buffers.hidden_gradient, (block + 1, 0), total * min(hidden * _STEP_SLOPE, 1))


@inline_kernel
def _add_to_row(array: np.ndarray, row: int, addend: Vector) -> None:
    store_vector(array, (row, 0), load_vector(array, (row, 0), CHANNEL_COUNT) + addend)


@inline_kernel
def _apply_layer(source: np.ndarray, layer: np.ndarray, output: np.ndarray) -> None:
    """Compute output = source @ layer[:-1] + layer[-1]."""
    for row in range(len(output)):
        for column in range(0, output.shape[1], _LANES):
            store_vector(output, (row, column), load_vector(layer, (len(layer) - 1, column), _LANES))
    _add_product(source, layer[:-1], output)


@inline_kernel
def _add_layer_gradient(source: np.ndarray, output_gradient: np.ndarray, layer_gradient: np.ndarray) -> None:
    """Add the gradient of a 1×1 layer's weights and bias to `layer_gradient`."""
    _add_product(source.T, output_gradient, layer_gradient[:-1])
    for column in range(0, output_gradient.shape[1], _LANES):
        total = load_vector(layer_gradient, (len(layer_gradient) - 1, column), _LANES)
        for row in range(len(output_gradient)):
            total += load_vector(output_gradient, (row, column), _LANES)
        store_vector(layer_gradient, (len(layer_gradient) - 1, column), total)


@inline_kernel
def _backpropagate_layer(
    output_gradient: np.ndarray, transposed: np.ndarray, source: np.ndarray, source_gradient: np.ndarray
) -> None:
    """Fill `source_gradient` with the gradient before the ReLU whose output, `source`, is a 1×1 layer's input."""
    source_gradient.reshape(-1)[:] = 0
    _add_product(output_gradient, transposed, source_gradient)
    for row in range(len(source_gradient)):
        is_positive = min(load_vector(source, (row, 0), CHANNEL_COUNT) * _STEP_SLOPE, 1)
        store_vector(source_gradient, (row, 0), load_vector(source_gradient, (row, 0), CHANNEL_COUNT) * is_positive)


@no_alloc_kernel
def _add_product(left: np.ndarray, right: np.ndarray, output: np.ndarray) -> None:
    """Compute output += left @ right. `left` may have spare rows and columns; `output` has whole tiles."""
    for row in range(0, len(output), _TILE_ROWS):
        for column in range(0, output.shape[1], _LANES):
            a = b = c = d = e = f = g = h = make_vector(_ZEROS)
            for inner in range(len(right)):
                factor = load_vector(right, (inner, column), _LANES)
                a = multiply_add(left[np.uint64(row), inner], factor, a)
                b = multiply_add(left[np.uint64(row + 1), inner], factor, b)
                c = multiply_add(left[np.uint64(row + 2), inner], factor, c)
                d = multiply_add(left[np.uint64(row + 3), inner], factor, d)
                e = multiply_add(left[np.uint64(row + 4), inner], factor, e)
                f = multiply_add(left[np.uint64(row + 5), inner], factor, f)
                g = multiply_add(left[np.uint64(row + 6), inner], factor, g)
                h = multiply_add(left[np.uint64(row + 7), inner], factor, h)
            for offset, total in enumerate((a, b, c, d, e, f, g, h)):
                store_vector(
                    output, (row + offset, column), load_vector(output, (row + offset, column), _LANES) + total
                )
