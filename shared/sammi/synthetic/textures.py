"""Procedural textures with natural-image statistics. An RGB texture is a float array, from about 0 to 255."""

import numpy as np
from PIL import Image, ImageDraw

from sammi.synthetic.rendered_frame import Colour, Size


def sample_colour(rng: np.random.Generator, saturation: float = 0.5, brightness: float | None = None) -> Colour:
    """Return a random RGB colour around `brightness` (0..255), with an exponentially distributed saturation."""
    brightness = rng.uniform(10, 240) if brightness is None else brightness
    warmth = rng.normal(0.3, 1) * np.array([1, 0.2, -1])  # natural colours lie mostly on the orange-blue axis
    tint = (warmth + rng.normal(0, 0.45, 3)) * saturation * rng.exponential(0.45)
    red, green, blue = (brightness * np.exp(tint - tint.mean())).clip(0, 255)
    return int(red), int(green), int(blue)


def make_smooth_noise(rng: np.random.Generator, size: Size, cell_size: float) -> np.ndarray:
    """Return a plane of about unit variance, with a correlation length of `cell_size` pixels."""
    coarse = rng.standard_normal((int(size[1] / cell_size) + 2, int(size[0] / cell_size) + 2), np.float32)
    return np.asarray(Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC))


def make_pink_noise(rng: np.random.Generator, size: Size, slope: float = 0.0) -> np.ndarray:
    """Return a plane of unit variance with a 1/f spectrum. A `slope` above 0 favours low frequencies."""
    cell_sizes = 1.2 * 2.0 ** np.arange(7)
    plane = np.sum(
        [make_smooth_noise(rng, size, cell_size) * np.float32(cell_size**slope) for cell_size in cell_sizes], axis=0
    )
    return (plane - plane.mean()) / (plane.std() + 1e-6)


def make_flat_texture(rng: np.random.Generator, size: Size, saturation: float = 0.5) -> np.ndarray:
    """Return a uniform colour with low-frequency shading."""
    shading = 1 + rng.uniform(0.01, 0.12) * make_smooth_noise(rng, size, max(size) / rng.uniform(1, 3))
    return shading[..., None] * np.array(sample_colour(rng, saturation), np.float32)


def make_granular_texture(rng: np.random.Generator, size: Size, saturation: float = 0.5) -> np.ndarray:
    """Return a noise texture, like grass, carpet or asphalt."""
    grain = np.exp(rng.uniform(0.03, 0.35) * make_pink_noise(rng, size, rng.uniform(-0.7, 0.3)))
    return make_flat_texture(rng, size, saturation) * grain[..., None]


def make_striped_texture(rng: np.random.Generator, size: Size, saturation: float = 0.5) -> np.ndarray:
    """Return stripes or a grid, at a random angle and period."""
    y, x = np.ogrid[: size[1], : size[0]]
    angle = rng.choice([0, rng.uniform(0, np.pi)]) + rng.choice([0, np.pi / 2]) + rng.normal(0, 0.03)
    period, duty_cycle = np.exp(rng.uniform(np.log(4), np.log(70))), rng.uniform(0.05, 0.5)
    coverage = np.zeros((size[1], size[0]))
    for direction in (angle, angle + np.pi / 2)[: rng.integers(1, 3)]:
        distance = np.abs(((x * np.cos(direction) + y * np.sin(direction)) / period + rng.random()) % 1 - 0.5)
        coverage = np.abs(coverage - ((duty_cycle / 2 - distance) * period + 0.5).clip(0, 1))
    base = make_flat_texture(rng, size, saturation)
    return base + coverage[..., None] * rng.uniform(0.2, 1) * (
        np.array(sample_colour(rng, saturation), np.float32) - base
    )


def make_dead_leaves_texture(rng: np.random.Generator, size: Size, saturation: float = 0.5) -> np.ndarray:
    """Return overlapping shapes of all sizes: the dead-leaves model of natural images."""
    palette = [sample_colour(rng, saturation) for _ in range(rng.integers(3, 12))]
    image = Image.new("RGB", (2 * size[0], 2 * size[1]), palette[0])
    draw = ImageDraw.Draw(image)
    count, rectangle_probability = int(np.exp(rng.uniform(3, 7)) * size[0] * size[1] / 76800) + 8, rng.random()
    # Radii follow a power law, which makes the texture scale-invariant.
    radii = np.sort(rng.uniform(3, 14) / rng.random(count).clip(1e-3) ** 0.6)[::-1]
    centres, half_sizes = rng.random((count, 2)) * image.size, radii[:, None] * np.exp(rng.normal(0, 0.6, (count, 2)))
    fills = np.array(palette)[rng.integers(len(palette), size=count)] * rng.uniform(0.7, 1.2, (count, 1))
    for box, fill in zip(np.hstack([centres - half_sizes, centres + half_sizes]).tolist(), fills.tolist(), strict=True):
        (draw.rectangle if rng.random() < rectangle_probability else draw.ellipse)(
            box, tuple(min(int(channel), 255) for channel in fill)
        )
    return np.asarray(image.reduce(2)) * (1 + rng.uniform(0.02, 0.15) * make_pink_noise(rng, size))[..., None]


def make_random_texture(rng: np.random.Generator, size: Size, saturation: float = 0.5) -> np.ndarray:
    """Return a texture from one of the four generators, chosen at random."""
    generators = (
        make_flat_texture,
        make_flat_texture,
        make_granular_texture,
        make_granular_texture,
        make_striped_texture,
        make_dead_leaves_texture,
        make_dead_leaves_texture,
    )
    return generators[rng.integers(len(generators))](rng, size, saturation)


def draw_default_background(size: Size, seed: int = 0) -> np.ndarray:
    """Return a wall with doors above a light tiled floor, for scenes that specify no background."""
    rng = np.random.default_rng(seed)
    image = Image.new("RGB", (640, 480), (172, 168, 158))
    draw = ImageDraw.Draw(image)
    for left in range(0, 640, 80):
        for top in range(140, 480, 57):
            offset = int(rng.integers(-7, 8))
            draw.rectangle(
                (left, top, left + 80, top + 57), (172 + offset, 168 + offset, 158 + offset), (140, 136, 128)
            )
    draw.rectangle((0, 0, 640, 140), (196, 202, 208))
    draw.rectangle((0, 132, 640, 140), (90, 90, 96))
    for slot_left in range(0, 640, 107):
        left, top = slot_left + int(rng.integers(5, 35)), int(rng.integers(15, 50))
        bottom = 140 if rng.random() < 0.4 else top + int(rng.integers(35, 70))
        draw.rectangle((left, top, left + 60, bottom), sample_colour(rng, 0.7, rng.uniform(60, 170)), (50, 50, 54), 3)
    return np.asarray(image.resize(size, Image.Resampling.LANCZOS)) + 4 * make_pink_noise(rng, size, -0.2)[..., None]
