"""The built-in network's architecture, its fixed-point weights and their file format."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sammi.classification.interface import ClassScores
from sammi.errors import CheckpointError, ConfigError
from sammi.serialization import deserialize_state, serialize_state

WEIGHTS_VERSION = 1
DEFAULT_WEIGHTS_PATH = Path(__file__).with_name("default.weights")
MAX_WEIGHTS_BYTES = 4 << 20
CROP_SIZE = 40  # pixels
INPUT_CHANNEL_COUNT = 8
# The network's outputs. The last two together are `ClassScores.background`.
LABELS = (*ClassScores._fields[:4], "removed", "departed")
ACTIVATION_SCALE = 2**8  # Activations and logits are int16 in units of its reciprocal, so they saturate at 128.
_KIND = "classify"


class Layer(NamedTuple):
    """A convolution followed by a ReLU, except in the last layer."""

    kernel_size: int
    stride: int
    padding: int
    channel_count: int  # a multiple of 32, the widest vector of sums


# The sides of the outputs are 10, 10, 5, 5, 3, 1 and 1. The last layer's channels past `LABELS` are unused.
LAYERS = (
    Layer(6, 4, 1, 32),
    Layer(3, 1, 1, 32),
    Layer(3, 2, 1, 64),
    Layer(3, 1, 1, 64),
    Layer(3, 1, 0, 64),
    Layer(3, 1, 0, 96),
    Layer(1, 1, 0, 32),
)
# Of each layer's matrix: a row for each [kernel row, kernel column, input channel], then one for the bias.
MATRIX_SHAPES = tuple(
    (layer.kernel_size**2 * input_count + 1, layer.channel_count)
    for layer, input_count in zip(
        LAYERS, (INPUT_CHANNEL_COUNT, *(layer.channel_count for layer in LAYERS)), strict=False
    )
)


class LayerWeights(NamedTuple):
    matrix: np.ndarray  # int16 [pair of inputs, output channel, index in the pair], in units of 2**-shift
    bias: np.ndarray  # int32 [output channel], in the units of the sums
    shift: int


def quantize_weights(matrices: Sequence[np.ndarray]) -> list[LayerWeights]:
    """Return float `matrices` of `MATRIX_SHAPES` in fixed point, as precise as cannot overflow a 32-bit sum."""
    layers = []
    for matrix in matrices:
        weights, bias = matrix[:-1].astype(float), matrix[-1].astype(float) * ACTIVATION_SCALE
        max_sum = (np.abs(weights).sum(axis=0) * 2**15 + np.abs(bias)).max()
        shift = int(np.log2(min(2**30 / max(max_sum, 1), 2**14 / max(np.abs(weights).max(), 1))))
        pairs = (weights * 2**shift).round().reshape(-1, 2, len(bias)).swapaxes(1, 2)
        # Adding 0.5 makes the right shift round to nearest.
        layers.append(LayerWeights(pairs.astype(np.int16, "C"), ((bias + 0.5) * 2**shift).astype(np.int32), shift))
    return layers


def dequantize_weights(weights: Sequence[LayerWeights]) -> list[np.ndarray]:
    """Return the float matrices that `quantize_weights` was given, to within its rounding."""
    return [
        np.vstack([pairs.swapaxes(1, 2).reshape(-1, len(bias)) / 2**shift, (bias / 2**shift - 0.5) / ACTIVATION_SCALE])
        for pairs, bias, shift in weights
    ]


def save_weights(weights: Sequence[LayerWeights], path: Path) -> None:
    """Write `weights` to `path`, in format `WEIGHTS_VERSION`."""
    path.write_bytes(serialize_state(_KIND, WEIGHTS_VERSION, [layer._asdict() for layer in weights]))


def load_weights(path: str | os.PathLike[str]) -> list[LayerWeights]:
    """Return the weights in the file at `path`. Raises `ConfigError` if it is unreadable, corrupt or too new."""
    try:
        if Path(path).stat().st_size > MAX_WEIGHTS_BYTES:
            raise ValueError(f"it is over the limit of {MAX_WEIGHTS_BYTES >> 20} MiB")
        layers = [LayerWeights(**layer) for layer in deserialize_state(_KIND, WEIGHTS_VERSION, Path(path).read_bytes())]
        # The kernels check no bounds, so an array of another shape or type must not reach them.
        actual = [(layer.matrix.shape, layer.matrix.dtype, layer.bias.shape, layer.bias.dtype) for layer in layers]
        if actual != [((rows // 2, columns, 2), np.int16, (columns,), np.int32) for rows, columns in MATRIX_SHAPES]:
            raise ValueError("its layers do not match the network's")
    except (OSError, CheckpointError, ValueError, TypeError, AttributeError) as error:
        raise ConfigError(f"cannot load classifier weights from {path}: {error}") from None
    return layers
