"""Image and ground-truth buffers of one synthetic frame, and the base class of effects."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

# CDnet's values in a ground-truth mask.
BACKGROUND, SHADOW, OUTSIDE, UNKNOWN, FOREGROUND = 0, 50, 85, 170, 255

Size = tuple[int, int]  # width, height, in pixels
Colour = tuple[int, int, int]
Region = tuple[float, float, float, float]  # left, top, right, bottom, as fractions of the frame
Curve = float | Sequence[tuple[float, float]]  # a constant, or linearly interpolated (time, value) pairs
FULL_FRAME: Region = (0, 0, 1, 1)


@dataclass
class RenderedFrame:
    """An RGB image and its ground-truth mask, which effects modify in place."""

    image: Image.Image
    ground_truth: Image.Image

    @classmethod
    def from_image(cls, image: Image.Image) -> RenderedFrame:
        """Return a frame with an RGB copy of `image` and an all-background mask."""
        return cls(image.convert("RGB"), Image.new("L", image.size, BACKGROUND))

    def to_pixel_box(self, region: Region) -> tuple[int, int, int, int]:
        """Return `region` as (left, top, right, bottom) in pixels, at least 1×1."""
        width, height = self.image.size
        left, top = round(region[0] * width), round(region[1] * height)
        return left, top, max(round(region[2] * width), left + 1), max(round(region[3] * height), top + 1)


@dataclass(eq=False, kw_only=True)
class Effect:
    """An image transformation that is active from `start` until `end` seconds. Calling it transforms an RGB array."""

    start: float = -math.inf
    end: float = math.inf
    seed: int = 0

    def __call__(self, rgb: np.ndarray, time: float) -> np.ndarray:
        frame = RenderedFrame.from_image(Image.fromarray(rgb))
        self.apply(frame, time)
        return np.asarray(frame.image)

    def apply(self, frame: RenderedFrame, time: float) -> None:
        """Modify `frame` if the effect is active at `time`."""
        if self.start <= time < self.end:
            self.draw(frame, time)

    def draw(self, frame: RenderedFrame, time: float) -> None:
        """Modify `frame` for `time`. Subclasses implement this."""
        raise NotImplementedError

    def make_rng(self, time: float) -> np.random.Generator:
        """Return a generator that is seeded by `seed` and by `time` rounded to milliseconds."""
        return np.random.default_rng([self.seed, round(time * 1000) % 2**63])


def evaluate_curve(curve: Curve, time: float) -> float:
    """Return the value of `curve` at `time`."""
    if isinstance(curve, int | float):
        return curve
    times, values = zip(*curve, strict=True)
    return float(np.interp(time, times, values))


def sample_smooth_noise(seed: int | Sequence[int], time: float, hertz: float, count: int = 1) -> np.ndarray:
    """Return the values at `time` of `count` band-limited random signals, of unit variance and about `hertz`."""
    frequency_offsets, phase = np.random.default_rng(seed).random((2, count, 4))
    return np.sin(2 * np.pi * (hertz * 2 ** (2 * frequency_offsets - 1) * time + phase)).sum(axis=1) / math.sqrt(2)


def to_image(values: np.ndarray) -> Image.Image:
    """Return `values`, clipped to 0..255, as an 8-bit image."""
    return Image.fromarray(values.clip(0, 255).astype(np.uint8))


def encode_jpeg(pixels: Image.Image | np.ndarray, quality: int = 80, subsampling: str = "4:2:0") -> bytes:
    """Return `pixels` as a baseline JPEG."""
    image = Image.fromarray(pixels) if isinstance(pixels, np.ndarray) else pixels
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=quality, subsampling=subsampling)
    return jpeg.getvalue()
