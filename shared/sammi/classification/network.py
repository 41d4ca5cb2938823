"""The built-in classifier: a small convolutional network in 16-bit fixed point, so that all CPUs give equal scores."""

import math
import os
from collections.abc import Sequence

import numpy as np

from sammi.classification.interface import ClassScores, Crop
from sammi.classification.weights import (
    ACTIVATION_SCALE,
    CROP_SIZE,
    DEFAULT_WEIGHTS_PATH,
    INPUT_CHANNEL_COUNT,
    LABELS,
    LAYERS,
    LayerWeights,
    load_weights,
)
from sammi.jit.aligned import copy_aligned
from sammi.jit.decorators import inline_kernel, kernel
from sammi.jit.simd_int import (
    ACCUMULATOR_LANES,
    accumulate_pair_products,
    apply_relu,
    load_int_vector,
    shift_and_narrow,
    store_int_vector,
)

_MIN_BRIGHTNESS = 24  # grey levels added to the mean before dividing by it; lower amplifies dark crops and their noise
_TILE_SIZE = 5  # output pixels that share each load of a weight


class NetworkClassifier:
    """Runs the network with the weights that `sammi train --model classifier` writes."""

    crop_size = CROP_SIZE

    def __init__(self, weights: Sequence[LayerWeights]) -> None:
        self._layers = tuple(
            (*layer[:3], copy_aligned(matrix), copy_aligned(bias), shift)
            for layer, (matrix, bias, shift) in zip(LAYERS, weights, strict=True)
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str] = DEFAULT_WEIGHTS_PATH) -> NetworkClassifier:
        """Return a classifier with the weights at `path`. Raises `ConfigError` if they cannot be loaded."""
        return cls(load_weights(path))

    def classify(self, crop: Crop) -> ClassScores:
        """Return the scores of `crop`. Raises `ValueError` unless its images are RGB and `crop_size` pixels square."""
        logits = self.compute_logits(crop)
        highest = max(logits)
        odds = [math.exp(logit - highest) for logit in logits]
        total = sum(odds)
        is_object, person, vehicle, light, removed, departed = (weight / total for weight in odds)
        return ClassScores(is_object, person, vehicle, light, removed + departed, departed)

    def compute_logits(self, crop: Crop) -> list[float]:
        """Return one logit for each of `LABELS`."""
        if not crop.image.shape == crop.background.shape == (CROP_SIZE, CROP_SIZE, 3):
            shapes = f"{crop.image.shape} and {crop.background.shape}"
            raise ValueError(f"image and background must have shape {(CROP_SIZE, CROP_SIZE, 3)}, not {shapes}")
        activations = np.empty((CROP_SIZE, CROP_SIZE, INPUT_CHANNEL_COUNT), np.int16)
        normalize_crop(crop.image, crop.background, *crop.box, activations)
        logits = np.empty(len(LABELS))
        _run_layers(activations, self._layers, logits)
        return logits.tolist()


@kernel
def normalize_crop(
    image: np.ndarray, background: np.ndarray, x: int, y: int, width: int, height: int, out: np.ndarray
) -> None:
    """Write the network's input to `out`, as int16 [row, column, channel] in units of 1 / `ACTIVATION_SCALE`.

    The channels are the image's luma and two colour differences; the same for the background; the absolute difference
    between the two; and the mask of the box. Each image is divided by its own brightness outside the box, so that a
    change of exposure has no effect.
    """
    size = len(image)
    image_sum = background_sum = pixel_count = 0
    for row in range(size):
        for column in range(size):
            image_luma, background_luma = _sum_luma(image, row, column), _sum_luma(background, row, column)
            if image_luma + background_luma and not (y <= row < y + height and x <= column < x + width):
                image_sum += image_luma
                background_sum += background_luma
                pixel_count += 1
    image_mean, background_mean = image_sum // max(pixel_count, 1), background_sum // max(pixel_count, 1)
    image_gain = (ACTIVATION_SCALE << 17) // (image_mean + 4 * _MIN_BRIGHTNESS)
    background_gain = (ACTIVATION_SCALE << 17) // (background_mean + 4 * _MIN_BRIGHTNESS)
    for row in range(size):
        for column in range(size):
            luma, red, blue = _normalize_pixel(image, row, column, image_mean, image_gain)
            old_luma, old_red, old_blue = _normalize_pixel(background, row, column, background_mean, background_gain)
            out[row, column, 0], out[row, column, 1], out[row, column, 2] = luma, red, blue
            out[row, column, 3], out[row, column, 4], out[row, column, 5] = old_luma, old_red, old_blue
            out[row, column, 6] = abs(luma - old_luma) + (abs(red - old_red) + abs(blue - old_blue)) // 2
            out[row, column, 7] = ACTIVATION_SCALE * (y <= row < y + height and x <= column < x + width)


@inline_kernel
def _sum_luma(pixels: np.ndarray, row: int, column: int) -> int:
    """Return four times a pixel's luma."""
    return int(np.int64(pixels[row, column, 0]) + 2 * pixels[row, column, 1] + pixels[row, column, 2])


@inline_kernel
def _normalize_pixel(pixels: np.ndarray, row: int, column: int, mean: int, gain: int) -> tuple[int, int, int]:
    """Return a pixel's luma less `mean`, and its red and blue less its green, times `gain` / 65,536."""
    green = np.int64(pixels[row, column, 1])
    red, blue = 4 * (np.int64(pixels[row, column, 0]) - green), 4 * (np.int64(pixels[row, column, 2]) - green)
    return (_sum_luma(pixels, row, column) - mean) * gain >> 16, int(red * gain >> 16), int(blue * gain >> 16)


@kernel
def _run_layers(activations: np.ndarray, layers: tuple[tuple, ...], logits: np.ndarray) -> None:
    """Fill `logits`. Each of `layers` has the arguments of `_convolve` from `kernel_size` to `shift`."""
    for index in range(len(layers)):
        kernel_size, stride, padding, matrix, bias, shift = layers[index]
        activations = _convolve(activations, kernel_size, stride, padding, matrix, bias, shift, index + 1 < len(layers))
    for label in range(len(logits)):
        logits[label] = activations[0, 0, label] / ACTIVATION_SCALE


@kernel(no_cpython_wrapper=True)
def _convolve(
    inputs: np.ndarray,
    kernel_size: int,
    stride: int,
    padding: int,
    matrix: np.ndarray,
    bias: np.ndarray,
    shift: int,
    has_relu: bool,
) -> np.ndarray:
    """Return one layer's output, as int16 [row, column, channel]."""
    side = (len(inputs) + 2 * padding - kernel_size) // stride + 1
    patches = np.zeros((-(-side * side // _TILE_SIZE) * _TILE_SIZE, 2 * len(matrix)), np.int16)  # in whole tiles
    _extract_patches(inputs, kernel_size, stride, padding, side, patches)
    outputs = np.empty((len(patches), len(bias)), np.int16)
    for channel in range(0, len(bias), ACCUMULATOR_LANES):
        for pixel in range(0, len(patches), _TILE_SIZE):
            a = b = c = d = e = load_int_vector(bias, (channel,), ACCUMULATOR_LANES)
            for pair in range(len(matrix)):
                start = pair, channel, 0
                a = accumulate_pair_products(a, patches, (pixel, 2 * pair), matrix, start)
                b = accumulate_pair_products(b, patches, (pixel + 1, 2 * pair), matrix, start)
                c = accumulate_pair_products(c, patches, (pixel + 2, 2 * pair), matrix, start)
                d = accumulate_pair_products(d, patches, (pixel + 3, 2 * pair), matrix, start)
                e = accumulate_pair_products(e, patches, (pixel + 4, 2 * pair), matrix, start)
            for offset, sums in enumerate((a, b, c, d, e)):
                values = shift_and_narrow(sums, shift)
                store_int_vector(outputs, (pixel + offset, channel), apply_relu(values) if has_relu else values)
    return outputs[: side * side].reshape(side, side, len(bias))


@inline_kernel
def _extract_patches(
    inputs: np.ndarray, kernel_size: int, stride: int, padding: int, side: int, patches: np.ndarray
) -> None:
    """Write the inputs of each output pixel to a row of `patches` (im2col). The padding is not written."""
    input_side, _, channel_count = inputs.shape
    flat_inputs = inputs.reshape(-1)
    for row in range(side):
        for column in range(side):
            top, left = row * stride - padding, column * stride - padding
            first_x, end_x = max(left, 0), min(left + kernel_size, input_side)
            for y in range(max(top, 0), min(top + kernel_size, input_side)):
                source, start = (y * input_side + first_x) * channel_count, (y - top) * kernel_size + first_x - left
                for offset in range(0, (end_x - first_x) * channel_count, INPUT_CHANNEL_COUNT):
                    values = load_int_vector(flat_inputs, (source + offset,), INPUT_CHANNEL_COUNT)
                    store_int_vector(patches, (row * side + column, start * channel_count + offset), values)
