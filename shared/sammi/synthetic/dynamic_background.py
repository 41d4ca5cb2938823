"""Dynamic backgrounds: foliage, water and rain."""

from dataclasses import KW_ONLY, dataclass, field

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from sammi.synthetic.rendered_frame import (
    BACKGROUND,
    Colour,
    Effect,
    Region,
    RenderedFrame,
    Size,
    sample_smooth_noise,
    to_image,
)
from sammi.synthetic.textures import make_smooth_noise

_SUPERSAMPLING = 3  # textures are this much larger than the frame, so nearest-neighbour warping is smooth
_WAVE_COUNT = 6  # half have a long wavelength and low frequency, and half the opposite


class _WarpedLayer:
    """An RGBA image that is displaced by a sum of standing waves."""

    def __init__(self, image: Image.Image, waves: np.ndarray) -> None:
        self._shape = waves.shape[1:]  # 2 (y, x), rows, columns
        self._waves = _SUPERSAMPLING * waves.reshape(len(waves), -1).astype(np.float32)
        self._base_coordinates = _SUPERSAMPLING * np.indices(self._shape[1:], np.float32) + 1
        self._pixels = np.asarray(image).view(np.uint32)[..., 0]

    def warp(self, amplitudes: np.ndarray) -> Image.Image:
        displacements = np.einsum("w,wp->p", amplitudes.astype(np.float32), self._waves).reshape(self._shape)
        rows, columns = (self._base_coordinates + displacements).astype(np.int32)
        height, width = self._pixels.shape
        sampled = self._pixels.take(rows.clip(0, height - 1) * width + columns.clip(0, width - 1))
        return Image.fromarray(sampled[..., None].view(np.uint8))


@dataclass(eq=False)
class _WarpedEffect(Effect):
    region: Region = (0, 0, 1, 0.5)
    _: KW_ONLY
    colour: Colour = (70, 100, 45)
    low_frequency_amplitude: float = 3.0  # pixels
    high_frequency_amplitude: float = 0.8  # pixels
    hertz: float = 0.6
    gust_strength: float = 0.6  # amplitude modulation, from 0 (constant) to 1 (strong)
    _layers: dict[Size, _WarpedLayer] = field(default_factory=dict, init=False, repr=False)

    def render_texture(self, rng: np.random.Generator, size: Size) -> Image.Image:
        raise NotImplementedError

    def draw(self, frame: RenderedFrame, time: float) -> None:
        left, top, right, bottom = frame.to_pixel_box(self.region)
        size = right - left, bottom - top
        if size not in self._layers:
            rng = np.random.default_rng(self.seed)
            cell_sizes = [frame.image.height / factor for factor in (2, 4, 8, 20, 35, 50)]
            waves = np.array(
                [
                    [make_smooth_noise(rng, size, cell_size) * factor for factor in (0.35, 0.7)]
                    for cell_size in cell_sizes
                ]
            )
            self._layers[size] = _WarpedLayer(
                self.render_texture(rng, (_SUPERSAMPLING * size[0], _SUPERSAMPLING * size[1])), waves
            )
        gust_gain = np.exp(0.7 * self.gust_strength * sample_smooth_noise([self.seed, 1], time, 0.12)[0])
        low_frequency = self.low_frequency_amplitude * sample_smooth_noise(
            [self.seed, 2], time, self.hertz, _WAVE_COUNT // 2
        )
        high_frequency = self.high_frequency_amplitude * sample_smooth_noise(
            [self.seed, 3], time, 5 * self.hertz, _WAVE_COUNT // 2
        )
        layer = self._layers[size].warp(gust_gain * np.concatenate([low_frequency, high_frequency]))
        frame.image.paste(layer, (left, top), layer)
        frame.ground_truth.paste(BACKGROUND, (left, top), layer.getchannel("A").point([0] * 128 + [255] * 128))


@dataclass(eq=False, kw_only=True)
class Foliage(_WarpedEffect):
    """Swaying branches. They are behind the actors in `Scene.background_effects`, and in front in `Scene.effects`."""

    leaf_radius: float = 2.5  # pixels
    density: float = 0.8  # the mean number of leaves that cover a pixel

    def render_texture(self, rng: np.random.Generator, size: Size) -> Image.Image:
        image = Image.new("RGBa", size)
        draw = ImageDraw.Draw(image)
        radius = self.leaf_radius * _SUPERSAMPLING
        count = min(int(self.density * size[0] * size[1] / (3 * radius**2)), 12000) + 1
        branches = rng.uniform(0.1, 0.9, (int(rng.integers(8, 40)), 2)) * size
        trunk = rng.uniform(0.3, 0.7) * size[0]
        for x, y in branches:
            draw.line([(trunk, min(y + abs(x - trunk), size[1])), (x, y)], (45, 36, 30), int(rng.integers(2, 7)))
        draw.line([(trunk, 0.2 * size[1]), (trunk, size[1])], (58, 48, 40), size[0] // 50 + 2)
        branch_indices = rng.integers(len(branches), size=count)
        centres = branches[branch_indices] + rng.normal(0, 0.065, (count, 2)) * size
        half_sizes = radius * rng.uniform(0.5, 1.4, (count, 2))
        log_gains = rng.normal(0, 0.25, (len(branches), 1))[branch_indices] + rng.normal(
            0, rng.uniform(0.25, 0.7), (count, 1)
        )
        fills = (np.exp(log_gains + rng.normal(0, 0.1, (count, 3))) * self.colour).clip(0, 255).astype(int)
        for box, fill in zip(
            np.hstack([centres - half_sizes, centres + half_sizes]).tolist(), fills.tolist(), strict=True
        ):
            draw.ellipse(box, tuple(fill))
        return image.filter(ImageFilter.BoxBlur(1)).convert("RGBA")


@dataclass(eq=False)
class Water(_WarpedEffect):
    """Ripples with specular highlights."""

    region: Region = (0, 0.6, 1, 1)
    _: KW_ONLY
    colour: Colour = (70, 100, 120)
    high_frequency_amplitude: float = 2.5
    gust_strength: float = 0.2

    def render_texture(self, rng: np.random.Generator, size: Size) -> Image.Image:
        unstretched_size = size[0] // 4 + 1, size[1]  # stretched horizontally below, to imitate perspective
        wave_heights = make_smooth_noise(rng, unstretched_size, rng.uniform(5, 16)) + 0.6 * make_smooth_noise(
            rng, unstretched_size, 4
        )
        highlights = rng.uniform(0, 200) * (wave_heights - 1.3).clip(0)
        rgb = np.exp(rng.uniform(0.08, 0.3) * wave_heights)[..., None] * self.colour + highlights[..., None]
        return to_image(rgb).resize(size, Image.Resampling.BILINEAR).convert("RGBA")


@dataclass(eq=False)
class Rain(Effect):
    """Bright streaks at new random positions in every frame."""

    streak_count: int = 12
    length: float = 0.12  # in frame heights

    def draw(self, frame: RenderedFrame, time: float) -> None:
        width, height = frame.image.size
        draw = ImageDraw.Draw(frame.image, "RGBA")
        for x, y, proximity in self.make_rng(time).random((self.streak_count, 3)).tolist():
            length = self.length * height * (0.5 + proximity)
            endpoints = [(x * width, y * height - length / 2), (x * width + 0.15 * length, y * height + length / 2)]
            draw.line(endpoints, (255, 255, 255, int(90 + 140 * proximity)), 1 + int(proximity * height / 160))
