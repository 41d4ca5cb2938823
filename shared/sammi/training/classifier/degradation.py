"""Gives composited images the defects of real cameras and of the scene model's background."""

import numpy as np
from PIL import Image, ImageFilter

from sammi.classification.crop import BACKGROUND_COEFFICIENT_COUNT, IMAGE_COEFFICIENT_COUNT
from sammi.errors import FrameError
from sammi.jpeg import read_features
from sammi.result import BLOCK_SIZE, Box
from sammi.synthetic import encode_jpeg
from sammi.training.classifier.sprites import sample_log_uniform

BACKGROUND_FEATURES = [*range(BACKGROUND_COEFFICIENT_COUNT), -2, -1]  # those of an image that a scene model stores
_BLACK_DC = -1024  # the luma DC coefficient of a black block


def simulate_camera(
    image: Image.Image, background: Image.Image, box: Box, rng: np.random.Generator
) -> tuple[Image.Image, Image.Image, Box]:
    """Return both images and the box after a random frame edge, exposure, infrared switch, blur and noise."""
    x, y, width, height = box
    if rng.random() < 0.2:
        bounds = [0, 0, *image.size]
        edge, inset = int(rng.integers(4)), int(rng.integers(-2, 2)) * BLOCK_SIZE
        inset = min(inset, (width, height)[edge % 2] // (2 * BLOCK_SIZE) * BLOCK_SIZE)
        position = (x + inset, y + inset, x + width - inset, y + height - inset)[edge]
        bounds[edge] = min(max(position, 0), image.width)
        left, top, right, bottom = bounds
        image, background = image.crop((left, top, right, bottom)), background.crop((left, top, right, bottom))
        width, height = min(x + width, right) - max(x, left), min(y + height, bottom) - max(y, top)
        x, y = max(x - left, 0), max(y - top, 0)

    gain = sample_log_uniform(rng, 0.25, 0.7) if rng.random() < 0.15 else sample_log_uniform(rng, 0.8, 1.3)
    gamma = sample_log_uniform(rng, 0.7, 1.3)
    if rng.random() < 0.08:  # overexposed, as under an infrared lamp
        gain, gamma = rng.uniform(1.1, 1.6), rng.uniform(0.45, 0.8)
        image, background = image.convert("L").convert("RGB"), background.convert("L").convert("RGB")
    image = adjust_levels(image, gain, gamma)
    if rng.random() < 0.2:  # The background was learned in other light.
        gain, gamma = gain * sample_log_uniform(rng, 0.6, 1.6), gamma * sample_log_uniform(rng, 0.7, 1.4)
        if rng.random() < 0.3:
            image, background = _switch_to_infrared(image, background, rng)
    background = adjust_levels(background, gain, gamma)
    if rng.random() < 0.6:
        blur = ImageFilter.UnsharpMask(1.2, 90, 0) if rng.random() < 0.3 else ImageFilter.BoxBlur(rng.uniform(0.1, 0.9))
        image, background = image.filter(blur), background.filter(blur)
    noise = rng.standard_normal((image.height, image.width, 1), np.float32) * sample_log_uniform(rng, 0.5, 6)
    return Image.fromarray((np.asarray(image) + noise).clip(0, 255).astype(np.uint8)), background, (x, y, width, height)


def adjust_levels(image: Image.Image, gain: float, gamma: float = 1.0) -> Image.Image:
    """Return `image` with each level, as a fraction of 255, raised to `gamma` and multiplied by `gain`."""
    levels = (255 * gain * (np.arange(256) / 255) ** gamma).clip(0, 255).astype(np.uint8)
    return Image.frombytes(image.mode, image.size, image.tobytes().translate(levels.tobytes()))


def _switch_to_infrared(
    image: Image.Image, background: Image.Image, rng: np.random.Generator
) -> tuple[Image.Image, Image.Image]:
    """Return the pair with one of its images in grey."""
    matrix = (*rng.dirichlet((3, 2, 1)).tolist(), rng.uniform(0, 30))
    if rng.random() < 0.5:
        return image.convert("L", matrix).convert("RGB"), background
    return image, background.convert("L", matrix).convert("RGB")


def read_blocks(image: Image.Image, quality: int) -> np.ndarray:
    """Return `Features.blocks` of `image` as a JPEG of `quality`."""
    (features,) = read_features([encode_jpeg(image, quality)], IMAGE_COEFFICIENT_COUNT)
    if isinstance(features, FrameError):
        raise features
    return features.blocks


def corrupt_background(
    background: np.ndarray, image: np.ndarray, box: Box, label: str, rng: np.random.Generator
) -> None:
    """Modify the blocks of `background` as a scene model's are modified, in and around `box`."""
    x, y, width, height = (value // BLOCK_SIZE for value in box)
    margin = int(rng.integers(3))
    near = np.s_[max(y - margin, 0) : y + height + margin, max(x - margin, 0) : x + width + margin]
    blocks = background[near]
    if rng.random() < (0.4 if label in ("removed", "departed") else 0.12):  # Some blocks have learned the image.
        is_learned = rng.random(blocks.shape[:2]) < rng.uniform(0.05, 0.35)
        blocks[is_learned] = image[near][is_learned][:, BACKGROUND_FEATURES]
    if rng.random() < (0.5 if label == "light" else 0.25):  # Each block has followed the light by its own gain.
        spread = sample_log_uniform(rng, 0.04, 0.3)
        gains = np.exp(rng.normal(0, spread, blocks.shape[:2]) * (rng.random(blocks.shape[:2]) < rng.uniform(0.3, 1)))
        blocks[..., 0] -= _BLACK_DC
        blocks[:] = blocks * gains[..., None]
        blocks[..., 0] += _BLACK_DC
    if rng.random() < 0.03:  # A very low JPEG quality leaves only each block's brightness.
        background[..., 1:] = 0
