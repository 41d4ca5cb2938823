"""Random RGBA images of objects, people and vehicles, to paste into backgrounds."""

import numpy as np
from PIL import Image, ImageDraw

from sammi.synthetic import Bag, Box, Car, Pedestrian, Shape, make_stationary_path, textures
from sammi.synthetic.actors import Actor
from sammi.training.classifier.extraction import Extraction
from sammi.training.classifier.solids import render_case, render_person, render_vehicle

_REAL_FRACTIONS = {"object": 0.17, "person": 0.6, "vehicle": 0.3}  # of sprites that are cut-outs from footage
_SOLID_FRACTIONS = {"object": 0.3, "person": 0.75, "vehicle": 0.88}  # of the others, that are three-dimensional models
_SOLID_RENDERERS = {"object": render_case, "person": render_person, "vehicle": render_vehicle}
_SYNTHETIC_OBJECT_FRACTION = 0.14  # of the other objects, that are actors of `sammi.synthetic`
_CANVAS_SIDE = 64  # pixels, of a generated object


def sample_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def choose_item[T](rng: np.random.Generator, items: list[T]) -> T:
    return items[rng.integers(len(items))]


def make_sprite(label: str, extraction: Extraction, rng: np.random.Generator) -> Image.Image:
    """Return a tightly cropped RGBA image of an "object", "person" or "vehicle"."""
    if label in extraction.cutouts and rng.random() < _REAL_FRACTIONS[label]:
        sprite = _recolour_sprite(choose_item(rng, choose_item(rng, extraction.cutouts[label])), rng)
    elif rng.random() < _SOLID_FRACTIONS[label]:
        sprite = _add_texture(_SOLID_RENDERERS[label](lambda: _choose_colour(rng), rng), extraction, rng)
    elif label == "object" and rng.random() > _SYNTHETIC_OBJECT_FRACTION:
        sprite = _generate_object(extraction, rng)
    else:
        sprite = _render_actor(label, rng)
    if rng.random() < 0.5:
        sprite = sprite.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    # Any angle stands for a person who lies down, an object on its side, or an overhead camera.
    if rng.random() < 0.6:
        angle = rng.uniform(0, 360) if rng.random() < (0.1 if label == "vehicle" else 0.5) else rng.normal(0, 10)
        sprite = sprite.rotate(angle, Image.Resampling.BILINEAR, expand=True)
    return sprite.crop(sprite.getbbox())


def _recolour_sprite(sprite: Image.Image, rng: np.random.Generator) -> Image.Image:
    sprite = sprite.reduce(max(max(sprite.size) // 100, 1))
    pixels = np.array(sprite)
    colours = pixels[..., rng.permutation(3) if rng.random() < 0.3 else slice(3)] / np.float32(255)
    gains = np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.08, 3))
    pixels[..., :3] = (255 * gains * colours ** sample_log_uniform(rng, 0.55, 1.4)).clip(0, 255)
    return Image.fromarray(pixels)


def _choose_colour(rng: np.random.Generator) -> tuple[int, int, int]:
    """Return a colour that is dark in four cases of ten, as luggage and coats are."""
    return textures.sample_colour(rng, rng.uniform(0.1, 1), rng.uniform(8, 60) if rng.random() < 0.4 else None)


def _render_actor(label: str, rng: np.random.Generator) -> Image.Image:
    actor: Actor
    if label == "person":
        path = [(0, 0.5, 0.8), (1, *rng.normal((0.5, 0.8), 0.1)), (3, 0.5, 0.8), (9, 0.5, 0.8)]
        actor = Pedestrian(
            path, width_scale=rng.uniform(0.9, 1.5), sitting_interval=(3, 9) if rng.random() < 0.4 else None
        )
        if rng.random() < 0.7:
            actor.trouser_colour, actor.hair_colour = _choose_colour(rng), _choose_colour(rng)
    elif label == "vehicle":
        actor = Car(make_stationary_path(0.5, 0.8), aspect=rng.uniform(1.1, 3.4))
    else:
        actor = choose_item(rng, [Bag, Bag, Box, Shape])(
            make_stationary_path(0.5, 0.8), aspect=sample_log_uniform(rng, 0.6, 1.7)
        )
    actor.height, actor.seed = 0.6 if label == "person" else 0.33, int(rng.integers(2**30))
    actor.texture = sample_log_uniform(rng, 0.03, 0.5)
    actor.pattern = Image.fromarray(rng.normal(120, 35 * actor.texture, (12, 9)).clip(0, 255).astype(np.uint8))
    if rng.random() < 0.8:
        actor.colour = _choose_colour(rng)
    sprite = actor.render_sprite(rng.uniform(0, 8), (100, 100), None)
    assert sprite
    return sprite.image


def _generate_object(extraction: Extraction, rng: np.random.Generator) -> Image.Image:
    """Return a bag, case, box or bundle: a random silhouette with panels, shading and a texture from footage."""
    image = Image.new("RGBA", (_CANVAS_SIDE, _CANVAS_SIDE))
    draw, colour = ImageDraw.Draw(image), np.array(_choose_colour(rng))

    def vary_colour(spread: float) -> tuple[int, ...]:
        return tuple((colour * np.exp(rng.normal(0, spread)) + rng.uniform(0, 30 * spread)).clip(0, 255).astype(int))

    # A superellipse is anything from an oval to a rectangle. It is tapered, sheared and dented.
    angles = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    unit = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    points = np.sign(unit) * np.abs(unit) ** choose_item(rng, [0.01, 0.15, 0.3, 0.5, 0.7, 1.0])
    points[:, 0] *= 1 + rng.normal(0.06, 0.1) * points[:, 1]
    points[:, 1] += rng.normal(0, 0.12) * points[:, 0]
    dents = np.sum([np.sin(lobes * angles + rng.uniform(0, 7)) / lobes for lobes in (2, 3, 5, 7)], axis=0)
    points *= (1 + choose_item(rng, [0, 0, 0.08, 0.2]) * dents)[:, None]
    aspect = sample_log_uniform(rng, 0.42, 2.6)
    radii = 21 * np.array([min(aspect, 1), min(1 / aspect, 1)])
    centre = np.array([32, 36])
    points = centre + points * radii
    if rng.random() < 0.35:  # the top and one side
        depth = rng.uniform(0.2, 0.6) * radii.min() * np.array([rng.uniform(-1, 1), -1])
        side_colour = vary_colour(0.5)
        for fraction in (1, 0.66, 0.33):
            draw.polygon((points + fraction * depth).ravel().tolist(), side_colour)
    if rng.random() < 0.4:  # a handle
        half_width, top, rise = radii[0] * rng.uniform(0.25, 0.7), centre[1] - radii[1], rng.uniform(4, 15)
        bounds = (32 - half_width, top - rise, 32 + half_width, top + rise)
        draw.rounded_rectangle(bounds, int(rng.integers(1, 8)), None, vary_colour(0.5), int(rng.integers(1, 4)))
    if rng.random() < 0.25:  # a loose strap
        start = choose_item(rng, list(points))
        draw.line((start + rng.normal(0, 4, (4, 2)).cumsum(axis=0) - 2).ravel().tolist(), vary_colour(0.3), 2)
    draw.polygon(points.ravel().tolist(), vary_colour(0))
    alpha = image.getchannel("A")
    for _ in range(rng.integers(5)):  # pockets, labels, zips and highlights
        corners = np.sort(centre + radii * rng.uniform(-1, 1, (2, 2)), axis=0).ravel().tolist()
        fill = _choose_colour(rng) if rng.random() < 0.25 else vary_colour(0.45)
        getattr(draw, choose_item(rng, ["rectangle", "ellipse", "line", "line"]))(corners, fill)

    if rng.random() < 0.2:
        image = _cut_texture(extraction, _CANVAS_SIDE, rng)
    image.putalpha(alpha)
    return _add_texture(image, extraction, rng)


def _add_texture(image: Image.Image, extraction: Extraction, rng: np.random.Generator) -> Image.Image:
    """Return the square RGBA `image` with shading, and with the detail of a patch of footage."""
    pixels, alpha = np.array(image, np.float32)[..., :3], image.getchannel("A")
    texture = np.asarray(_cut_texture(extraction, image.width, rng), np.float32)[..., 1:2]
    detail = (texture - texture.mean()) / (texture.std() + 8)
    pixels += detail * sample_log_uniform(rng, 0.03, 0.33) * (pixels[..., 1:2] + 30)
    ramp = np.linspace(-1, 1, image.width, dtype=np.float32)
    pixels = pixels * (1 + rng.normal(0, 0.2) * ramp + rng.normal(-0.15, 0.2) * ramp[:, None])[..., None]
    image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    image.putalpha(alpha)
    return image


def _cut_texture(extraction: Extraction, size: int, rng: np.random.Generator) -> Image.Image:
    """Return a patch of a background or of someone's clothes, so that fabric alone does not indicate a person."""
    if "person" in extraction.cutouts and rng.random() < 0.5:
        source = choose_item(rng, choose_item(rng, extraction.cutouts["person"]))
        top = rng.uniform(0.18, 0.4) * source.height
        bounds = (0.25 * source.width, top, 0.75 * source.width, top + 0.3 * source.height)
    else:
        source = choose_item(rng, extraction.backgrounds)
        side = min(sample_log_uniform(rng, 12, 70), *source.size)
        left, top = rng.uniform(0, source.width - side), rng.uniform(0, source.height - side)
        bounds = (left, top, left + side, top + side)
    return source.resize((size, size), Image.Resampling.BILINEAR, bounds).convert("RGB")
