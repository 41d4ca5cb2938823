"""Sensor, lens and mounting effects: noise, blur, infrared, obstruction, timestamp overlay, shift and jitter."""

import math
from dataclasses import KW_ONLY, dataclass
from datetime import datetime, timedelta
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from sammi.synthetic.rendered_frame import (
    FULL_FRAME,
    OUTSIDE,
    Colour,
    Curve,
    Effect,
    Region,
    RenderedFrame,
    evaluate_curve,
    sample_smooth_noise,
    to_image,
)

_NOISE_OFFSET_COUNT = 1 << 16  # each frame slices one precomputed noise array at one of this many offsets


@lru_cache(maxsize=4)
def _generate_noise(pixel_count: int, sigma: float) -> np.ndarray:
    rng = np.random.default_rng(0)
    luma, chroma = (rng.standard_normal((pixel_count + _NOISE_OFFSET_COUNT, planes), np.float32) for planes in (1, 3))
    return (sigma * (0.87 * luma + 0.5 * chroma)).round().astype(np.int16)


@dataclass(eq=False)
class Noise(Effect):
    """Sensor noise with a standard deviation of `sigma` grey levels and a grain size of `grain` pixels."""

    sigma: float = 2.0
    grain: int = 1

    def draw(self, frame: RenderedFrame, time: float) -> None:
        width, height = frame.image.size
        rows, columns = -(-height // self.grain), -(-width // self.grain)
        offset = self.make_rng(time).integers(_NOISE_OFFSET_COUNT)
        noise = _generate_noise(rows * columns, self.sigma)[offset : offset + rows * columns].reshape(rows, columns, 3)
        if self.grain > 1:
            noise = noise.repeat(self.grain, 1).repeat(self.grain, 0)[:height, :width]
        frame.image = to_image(np.asarray(frame.image) + noise)


@dataclass(eq=False)
class Blur(Effect):
    """Defocus blur of `radius` pixels."""

    radius: Curve = 5.0

    def draw(self, frame: RenderedFrame, time: float) -> None:
        radius = evaluate_curve(self.radius, time)
        # Up to a radius of 1, one box-filter pass approximates the Gaussian at a third of the cost.
        frame.image = frame.image.filter(
            ImageFilter.GaussianBlur(radius) if radius > 1 else ImageFilter.BoxBlur(radius)
        )


@dataclass(eq=False)
class Infrared(Effect):
    """Night mode: greyscale, with red and green weighted more than in daylight."""

    contrast: Curve = 0.8

    def draw(self, frame: RenderedFrame, time: float) -> None:
        contrast = evaluate_curve(self.contrast, time)
        mix = (0.6 * contrast, 0.35 * contrast, 0.05 * contrast, 120 * (1 - contrast))
        frame.image = frame.image.convert("L", mix).convert("RGB")


@dataclass(eq=False)
class LensObstruction(Effect):
    """An opaque fill over `region`. The covered pixels are excluded from scoring."""

    region: Region = FULL_FRAME
    colour: Colour = (28, 26, 26)

    def draw(self, frame: RenderedFrame, time: float) -> None:
        frame.image.paste(self.colour, frame.to_pixel_box(self.region))
        frame.ground_truth.paste(OUTSIDE, frame.to_pixel_box(self.region))


@dataclass(eq=False)
class TimestampOverlay(Effect):
    """A burned-in date and time, which shows `origin` at time 0."""

    region: Region = (0, 0, 0.6, 0.08)
    origin: datetime = datetime(2026, 12, 31, 23, 59, 45)

    def draw(self, frame: RenderedFrame, time: float) -> None:
        left, top, right, bottom = frame.to_pixel_box(self.region)
        text = f"{self.origin + timedelta(seconds=math.floor(time)):%Y-%m-%d %H:%M:%S}"
        text_image = _render_text(text, right - left, bottom - top)
        frame.image.paste(text_image, (left, top), text_image)


@lru_cache(maxsize=2)
def _render_text(text: str, width: int, height: int) -> Image.Image:
    image = Image.new("RGBA", (width, height))
    font = ImageFont.load_default(max(min(0.85 * height, 1.75 * width / len(text)), 1))
    ImageDraw.Draw(image).text((2, height / 2), text, "white", font, "lm", stroke_width=1, stroke_fill="black")
    return image


def _translate(frame: RenderedFrame, right: float, down: float) -> None:
    """Translate the image and its ground truth by (`right`, `down`) pixels, with symmetric padding."""
    width, height = frame.image.size
    margin = math.ceil(max(abs(right), abs(down))) + 2
    box = (margin - right, margin - down, margin - right + width, margin - down + height)

    def resample(image: Image.Image, resampling: Image.Resampling) -> Image.Image:
        pixels = np.asarray(image)
        padded = np.pad(pixels, [(margin, margin)] * 2 + [(0, 0)] * (pixels.ndim - 2), "symmetric")
        return Image.fromarray(padded).resize((width, height), resampling, box)

    frame.image = resample(frame.image, Image.Resampling.BICUBIC)
    frame.ground_truth = resample(frame.ground_truth, Image.Resampling.NEAREST)


@dataclass(eq=False)
class CameraShift(Effect):
    """A lasting translation by `right` and `down` pixels. With curves as values, the camera pans."""

    right: Curve = 16.0
    down: Curve = 0.0

    def draw(self, frame: RenderedFrame, time: float) -> None:
        _translate(frame, evaluate_curve(self.right, time), evaluate_curve(self.down, time))


@dataclass(eq=False)
class Shake(Effect):
    """Camera jitter with a standard deviation of `pixels`, at about `hertz`."""

    pixels: Curve = 2.0
    _: KW_ONLY
    hertz: float = 3.0
    exposure: float = 0.02  # seconds; a longer exposure gives more motion blur

    def draw(self, frame: RenderedFrame, time: float) -> None:
        pixels = evaluate_curve(self.pixels, time)
        if pixels:
            amplitude = pixels * np.random.default_rng(self.seed).permutation([1, 0.5])
            exposure_start, exposure_end = (
                amplitude * sample_smooth_noise(self.seed, time + fraction * self.exposure, self.hertz, 2)
                for fraction in (0, 1)
            )
            _translate(frame, *(exposure_start + exposure_end) / 2)
            blur_x, blur_y = np.abs(exposure_end - exposure_start) / 2
            if max(blur_x, blur_y) > 0.25:
                frame.image = frame.image.filter(ImageFilter.BoxBlur((blur_x, blur_y)))
