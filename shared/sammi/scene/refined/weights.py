"""The network's shape, its trained float32 weights, and their fixed-point quantisation."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sammi.jit.aligned import copy_aligned

INPUT_COUNT = 80
CHANNEL_COUNT = 32
DILATIONS = (1, 2, 4, 1)
GRID_MARGIN = max(DILATIONS)  # blocks
CELLS_PER_SIDE = 4  # logits per side of a block
OUTPUT_COUNT = CELLS_PER_SIDE * CELLS_PER_SIDE
LAYER_SHAPES = (
    (INPUT_COUNT + 1, CHANNEL_COUNT),
    (len(DILATIONS), 9 + 1, CHANNEL_COUNT),
    (len(DILATIONS), CHANNEL_COUNT + 1, CHANNEL_COUNT),
    (CHANNEL_COUNT + 1, OUTPUT_COUNT),
)
# Int16 value of 1.0 in activations and logits. Trained values stay below 20; they saturate at 32.
ACTIVATION_SCALE = 2**10
INPUT_SCALE = 2**15  # int16 value of 1.0 in the inputs, which lie between -1 and 1
_INT16_MAX = 2**15 - 1


class Weights(NamedTuple):
    """Float32 weights in `LAYER_SHAPES`. The last row of each layer is its bias."""

    input_layer: np.ndarray
    depthwise: np.ndarray
    pointwise: np.ndarray
    output_layer: np.ndarray

    @classmethod
    def from_flat(cls, values: Sequence[float]) -> Weights:
        """Return the weights stored in the flat list `values`, in field order."""
        parts = np.split(np.array(values, np.float32), np.cumsum([math.prod(shape) for shape in LAYER_SHAPES[:-1]]))
        return cls(*(part.reshape(shape) for part, shape in zip(parts, LAYER_SHAPES, strict=True)))


class QuantisedWeights(NamedTuple):
    """Fixed-point weights. The 1×1 layers are in execution order, padded to one shape."""

    depthwise: np.ndarray  # int16 [layer, tap, channel], in units of 2**-16; the last tap is the bias
    pointwise: np.ndarray  # int16 [layer, input pair, output, input within the pair]
    biases: np.ndarray  # int32 [layer, output]
    shifts: np.ndarray  # [layer]: the layer's weights are in units of 2**-shift

    @classmethod
    def from_weights(cls, weights: Weights) -> QuantisedWeights:
        """Return `weights` quantised so that no int32 accumulator can overflow."""
        # Scale each depthwise filter so that its largest tap is 0.5, or its bias is 8. The next 1×1 layer compensates.
        depthwise = weights.depthwise.astype(float)
        channel_scales = np.abs(depthwise * np.array([2] * 9 + [1 / 8])[:, None]).max(axis=1) + 1e-9
        depthwise *= np.array([2**16] * 9 + [ACTIVATION_SCALE])[:, None] / channel_scales[:, None]
        # Products round down, so alternate taps are negated and subtracted, which cancels the bias.
        depthwise[:, 1:-1:2] *= -1
        layers = np.zeros((len(DILATIONS) + 2, INPUT_COUNT + 1, CHANNEL_COUNT))
        for layer, matrix in zip(layers, (weights.input_layer, *weights.pointwise, weights.output_layer), strict=True):
            layer[: len(matrix) - 1, : matrix.shape[1]], layer[-1, : matrix.shape[1]] = matrix[:-1], matrix[-1]
        layers[0, :-1] *= ACTIVATION_SCALE / INPUT_SCALE
        layers[1:-1, :CHANNEL_COUNT] *= channel_scales[:, :, None]
        # Select the largest shift for which no input can overflow a 32-bit sum.
        layers[:, -1] *= ACTIVATION_SCALE / 2**15  # Treat the bias as the weight of a maximal input.
        max_magnitudes = np.maximum(np.abs(layers).sum(axis=1) / 1.99, np.abs(layers).max(axis=1)).max(axis=1)
        shifts = np.log2(_INT16_MAX / np.maximum(max_magnitudes, 2**-8)).clip(0).astype(np.int64)
        units = 2.0 ** shifts[:, None]
        pairs = (layers[:, :-1] * units[:, None]).reshape(len(layers), -1, 2, CHANNEL_COUNT).swapaxes(2, 3)
        biases = (layers[:, -1] * 2**15 + 0.5) * units  # Adding 0.5 makes the right shift round to nearest.
        return cls(
            _round_to_int(depthwise, np.int16), _round_to_int(pairs, np.int16), _round_to_int(biases, np.int32), shifts
        )


def _round_to_int(values: np.ndarray, dtype: type[np.signedinteger]) -> np.ndarray:
    return copy_aligned(values.round().clip(-np.iinfo(dtype).max, np.iinfo(dtype).max).astype(dtype))
