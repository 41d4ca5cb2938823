"""A compact descriptor of how a stationary blob differs from its background, for recognising it again.

It is a grid of mean differences in luma and chroma. The grid is centred on the changed pixels and scaled to their
spread, so it does not depend on how the blob aligns with the 8×8 blocks. It is divided by the crop's brightness, so it
does not depend on exposure either.
"""

import numpy as np

from sammi.classification.interface import Crop
from sammi.jit.decorators import entry_kernel, inline_kernel

GRID_SIZE = 4  # cells per side
APPEARANCE_BYTES = 3 * GRID_SIZE**2
_CELL_WIDTH = 3.4 / GRID_SIZE  # in standard deviations; a uniform rectangle spans ±1.73
_MIN_DEVIATION = 0.5  # pixels; keeps the grid of a one-pixel change wider than that pixel
_CHROMA_GAIN = 2.0  # A higher value separates colours better, and tolerates less change of white balance.
_RGB_TO_YIQ = np.array([[0.299, 0.587, 0.114], [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]])
_UNIT = 64  # the encoded value of a difference that equals the brightness
_MIN_BRIGHTNESS = 16.0  # grey levels; bounds the amplification of noise in a dark crop


def compute_appearance(crop: Crop) -> bytes:
    """Return the `APPEARANCE_BYTES` signed bytes that describe the blob of `crop`."""
    x, y, width, height = crop.box
    image, background = (pixels[y : y + height, x : x + width].copy() for pixels in (crop.image, crop.background))
    profiles, cells = np.zeros((2, max(image.shape))), np.zeros((GRID_SIZE, GRID_SIZE, 3))
    descriptor = np.empty(cells.shape, np.int8)
    _compute_descriptor(image, background, profiles, np.empty((*profiles.shape, GRID_SIZE)), cells, descriptor)
    return descriptor.tobytes()


@entry_kernel
def _compute_descriptor(
    image: np.ndarray,
    background: np.ndarray,
    profiles: np.ndarray,
    weights: np.ndarray,
    cells: np.ndarray,
    descriptor: np.ndarray,
) -> None:
    """Fill `descriptor` from the blob's RGB `image` and `background`.

    `profiles` [axis, pixel], `weights` [axis, pixel, cell] and `cells` are scratch; the first and last must be zero.
    """
    height, width, _ = image.shape
    image_sum = background_sum = 0
    for y in range(height):
        for x in range(width):
            energy = 1
            for channel in range(3):
                new, old = int(np.int64(image[y, x, channel])), int(np.int64(background[y, x, channel]))
                image_sum, background_sum, energy = image_sum + new, background_sum + old, energy + (new - old) ** 2
            profiles[0, y] += energy
            profiles[1, x] += energy
    _fill_cell_weights(profiles[0, :height], weights[0])
    _fill_cell_weights(profiles[1, :width], weights[1])
    for y in range(height):
        for column in range(GRID_SIZE):
            for channel in range(3):
                difference = 0.0
                for x in range(width):
                    difference += weights[1, x, column] * (np.float64(image[y, x, channel]) - background[y, x, channel])
                for row in range(GRID_SIZE):
                    cells[row, column, channel] += weights[0, y, row] * difference
    scale = _UNIT / max(max(image_sum, background_sum) / image.size, _MIN_BRIGHTNESS)
    for row, column, component in np.ndindex(GRID_SIZE, GRID_SIZE, 3):
        value = 0.0
        for channel in range(3):
            value += cells[row, column, channel] * _RGB_TO_YIQ[component, channel]
        value *= _CHROMA_GAIN * scale if component else scale
        descriptor[row, column, component] = min(max(np.rint(value), -127), 127)


@inline_kernel
def _fill_cell_weights(profile: np.ndarray, weights: np.ndarray) -> None:
    """Write the [pixel, cell] `weights` that average each cell along one axis. `profile` is each pixel's weight."""
    total = moment = variance = 0.0
    for pixel in range(len(profile)):
        total, moment = total + profile[pixel], moment + profile[pixel] * (pixel + 0.5)
    centre = moment / total
    for pixel in range(len(profile)):
        variance += profile[pixel] * (pixel + 0.5 - centre) ** 2 / total
    cell_width = _CELL_WIDTH * max(np.sqrt(variance), _MIN_DEVIATION)
    for pixel in range(len(profile)):
        for cell in range(GRID_SIZE):
            start = centre + (cell - GRID_SIZE / 2) * cell_width
            weights[pixel, cell] = max(min(start + cell_width, pixel + 1) - max(start, pixel), 0) / cell_width
