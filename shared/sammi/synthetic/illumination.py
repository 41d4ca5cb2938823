"""Illumination changes: global and local gain, flicker, a moving light and cloud shadows."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property, lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from sammi.synthetic.rendered_frame import (
    FULL_FRAME,
    Curve,
    Effect,
    Region,
    RenderedFrame,
    Size,
    evaluate_curve,
    sample_smooth_noise,
    to_image,
)
from sammi.synthetic.textures import make_pink_noise


def apply_gains(frame: RenderedFrame, gains: tuple[float, ...], mask: Image.Image | None = None) -> None:
    """Multiply the red, green and blue channels by `gains`, blended through `mask` if one is given."""
    scaled = frame.image.point(np.outer(gains, np.arange(256)).round().clip(0, 255).astype(int).ravel().tolist())
    frame.image.paste(scaled, None, mask)


@lru_cache(maxsize=8)
def _make_region_mask(size: Size, box: tuple[int, int, int, int], softness: float) -> Image.Image:
    mask = Image.new("L", size)
    ImageDraw.Draw(mask).rectangle(box, 255)
    return mask.filter(ImageFilter.GaussianBlur(softness * size[1]))


@dataclass(eq=False)
class Light(Effect):
    """A gain applied to `region`. `Light([(5, 1), (5.3, 0.5)])` halves the brightness at 5 s."""

    gain: Curve
    region: Region = FULL_FRAME
    _: KW_ONLY
    softness: float = 0.05  # the width of the region's edge, in frame heights
    warmth: float = 0.0  # above 0 the gain changes red more than blue; below 0, blue more than red

    def draw(self, frame: RenderedFrame, time: float) -> None:
        gain = self.get_gain(time)
        if gain != 1:
            mask = (
                None
                if self.region == FULL_FRAME
                else _make_region_mask(frame.image.size, frame.to_pixel_box(self.region), self.softness)
            )
            apply_gains(frame, (gain ** (1 + self.warmth), gain, gain ** (1 - self.warmth)), mask)

    def get_gain(self, time: float) -> float:
        """Return the brightness factor at `time`."""
        return evaluate_curve(self.gain, time)


@dataclass(eq=False)
class Flicker(Light):
    """A randomly oscillating gain. `gain` is the standard deviation of its logarithm."""

    gain: Curve = 0.1
    _: KW_ONLY
    hertz: float = 6.0

    def get_gain(self, time: float) -> float:
        return float(np.exp(evaluate_curve(self.gain, time) * sample_smooth_noise(self.seed, time, self.hertz)[0]))


@dataclass(eq=False, kw_only=True)
class MovingLight(Effect):
    """A bright patch, as from headlights, that crosses the frame in `duration` seconds every `period` seconds."""

    start: float = 0.0
    y: float = 0.65
    radius: float = 0.25  # in frame heights
    gain: float = 1.7
    duration: float = 3.0
    period: float = 20.0

    def draw(self, frame: RenderedFrame, time: float) -> None:
        progress = (time - self.start) % self.period / self.duration
        if progress < 1:
            width, height = frame.image.size
            radius = self.radius * height
            x = progress * (width + 4 * radius) - 2 * radius
            profile_x = np.exp(-(((np.arange(width, dtype=np.float32) - x) / radius) ** 4))
            profile_y = np.exp(-(((np.arange(height, dtype=np.float32) - self.y * height) / radius) ** 4))
            apply_gains(frame, (self.gain,) * 3, to_image(255 * np.outer(profile_y, profile_x)))


@dataclass(eq=False, kw_only=True)
class Clouds(Effect):
    """Soft shadows that drift across the whole frame."""

    gain: float = 0.65
    speed: float = 0.08  # frame widths per second

    def draw(self, frame: RenderedFrame, time: float) -> None:
        left = self.speed * time * 32 % 256
        mask = self._shadow_texture.resize(frame.image.size, Image.Resampling.BILINEAR, (left, 0, left + 32, 24))
        apply_gains(frame, (self.gain, self.gain, self.gain**0.85), mask)

    @cached_property
    def _shadow_texture(self) -> Image.Image:
        strip = make_pink_noise(np.random.default_rng(self.seed), (128, 24), 1.0)
        # Mirrored tiling makes the texture periodic, so the scrolling has no discontinuity.
        return to_image(110 + 130 * np.hstack([strip, strip[:, ::-1], strip]))
