"""Makes labelled crops by pasting sprites into backgrounds, or relighting them, and simulating camera and detector."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from sammi.classification.crop import Region, decode_crop
from sammi.classification.weights import CROP_SIZE
from sammi.result import BLOCK_SIZE, Box
from sammi.synthetic import make_demo_scene, make_random_scene, textures
from sammi.training.classifier.degradation import (
    BACKGROUND_FEATURES,
    adjust_levels,
    corrupt_background,
    read_blocks,
    simulate_camera,
)
from sammi.training.classifier.extraction import Extraction, Sample
from sammi.training.classifier.sprites import choose_item, make_sprite, sample_log_uniform

_LABEL_FRACTIONS = {"object": 0.29, "person": 0.23, "vehicle": 0.14, "light": 0.1, "removed": 0.14, "departed": 0.1}
_SIZE_RANGES = {"object": (9, 84), "person": (22, 110), "vehicle": (24, 120), "light": (10, 90)}  # longer side, pixels
_PARTIAL_FRACTIONS = {"object": 0.2, "person": 0.45, "vehicle": 0.3}  # of blobs that cover only a part of the sprite
_JPEG_QUALITIES = [35, 60, 80, 80, 90]
_MIN_DIFFERENCE = 14  # grey levels by which a pixel must change to count as foreground


def render_backgrounds(count: int, rng: np.random.Generator) -> list[Image.Image]:
    """Return `count` empty backgrounds of the kinds that `sammi.synthetic` draws."""
    backgrounds = []
    for index in range(count):
        seed = int(rng.integers(10_000, 2**30))  # above the seeds that tests use
        scene = make_demo_scene(seed, (480, 360)) if index % 3 == 2 else make_random_scene(seed)
        pixels = textures.draw_default_background((320, 240), seed) if index % 3 == 1 else scene.background
        backgrounds.append(Image.fromarray(np.asarray(pixels).clip(0, 255).astype(np.uint8)))
    return backgrounds


def composite_samples(extraction: Extraction, count: int, fold: int, rng: np.random.Generator) -> list[Sample]:
    """Return `count` samples made from the backgrounds and cut-outs of `extraction`."""
    samples = []
    for label in rng.choice(list(_LABEL_FRACTIONS), count, p=list(_LABEL_FRACTIONS.values())).tolist():
        while not (pair := _composite_pair(label, extraction, rng)):
            pass
        image, background, box = simulate_camera(*pair, rng)
        quality = choose_item(rng, _JPEG_QUALITIES)
        image_blocks = read_blocks(image, quality)
        background_blocks = read_blocks(background, quality).take(BACKGROUND_FEATURES, axis=2)
        corrupt_background(background_blocks, image_blocks, box, label, rng)
        crop = decode_crop(image_blocks, background_blocks, image.size, box, CROP_SIZE)
        samples.append(Sample(crop, frozenset({label}), fold, ""))
    return samples


def _composite_pair(
    label: str, extraction: Extraction, rng: np.random.Generator
) -> tuple[Image.Image, Image.Image, Box] | None:
    """Return an image, its background and a blob's box, or None if the change is too faint to be a blob."""
    subject = {"removed": "object", "departed": "person" if rng.random() < 0.7 else "vehicle"}.get(label, label)
    size = sample_log_uniform(rng, *_SIZE_RANGES[subject])
    side = -(-Region.from_box((0, 0, int(size) + 2 * BLOCK_SIZE, 0)).side // BLOCK_SIZE) * BLOCK_SIZE
    before = _cut_background(extraction, side, rng)
    centre = side / 2 + rng.uniform(-4, 4, 2)
    if subject == "light" and rng.random() < 0.08:
        before, after, mask = _draw_captions(before, centre, size, rng)
    elif subject == "light":
        after, mask = _relight_image(before, centre, size, rng)
    else:
        after, mask = _paste_subject(subject, before, centre, size, extraction, rng)
    box = _find_box(before, after, mask, rng.random() < _PARTIAL_FRACTIONS.get(subject, 0.5), rng)
    if box is None:
        return None
    image, background = (before, after) if label in ("removed", "departed") else (after, before)
    if label in ("person", "vehicle") and rng.random() < 0.25:  # The model has learned another who was there before.
        background, _ = _paste_subject(label, background, centre + size * rng.normal(0, 0.2, 2), size, extraction, rng)
    if label != "person" and rng.random() < 0.25:  # someone beside it, who is not the blob
        height = min(size * rng.uniform(1.6, 4.5) if subject == "object" else rng.uniform(25, 100), 160)
        sprite = _resize_sprite(make_sprite("person", extraction, rng), height, rng)
        offset = rng.choice([-1, 1]) * (box[2] + sprite.width) * rng.uniform(0.4, 0.9)
        foot = box[1] + box[3] * rng.uniform(0.5, 1.3)
        corner = int(box[0] + box[2] / 2 + offset - sprite.width / 2), int(foot - sprite.height)
        subject_image = image.copy()
        image.paste(sprite, corner, sprite)
        if label == subject != "light":
            image.paste(subject_image, None, mask)
    return image, background, box


def _cut_background(extraction: Extraction, side: int, rng: np.random.Generator) -> Image.Image:
    source = choose_item(rng, extraction.backgrounds)
    extent = min(side * sample_log_uniform(rng, 0.7, 1.8), *source.size)
    left, top = rng.uniform(0, source.width - extent), rng.uniform(0, source.height - extent)
    return source.resize((side, side), Image.Resampling.BILINEAR, (left, top, left + extent, top + extent))


def _resize_sprite(sprite: Image.Image, longer_side: float, rng: np.random.Generator) -> Image.Image:
    scales = longer_side / max(sprite.size) * np.exp(rng.normal(0, 0.1, 2))
    size = max(round(sprite.width * scales[0]), 3), max(round(sprite.height * scales[1]), 3)
    return sprite.resize(size, Image.Resampling.BILINEAR)


def _paste_subject(
    subject: str, before: Image.Image, centre: np.ndarray, size: float, extraction: Extraction, rng: np.random.Generator
) -> tuple[Image.Image, Image.Image]:
    """Return `before` with a sprite of `subject` at `centre`, and the sprite's mask."""
    layer = Image.new("RGBA", before.size)
    is_group = subject == "person" and rng.random() < 0.2
    for _ in range(rng.integers(2, 5) if is_group else 1):
        sprite = _resize_sprite(make_sprite(subject, extraction, rng), size * (0.75 if is_group else 1), rng)
        if rng.random() < (0.2 if subject == "person" else 0.07):  # behind a desk or a wall
            sprite = sprite.crop((0, 0, sprite.width, max(int(sprite.height * rng.uniform(0.45, 0.8)), 3)))
        left, top = centre + is_group * size * rng.uniform(-1, 1, 2) * (0.3, 0.15) - np.array(sprite.size) / 2
        layer.alpha_composite(sprite, (int(left), int(top)))
    after, mask = before.copy(), layer.getchannel("A")
    if rng.random() < 0.6:  # its shadow
        darkness, offset = rng.uniform(0.1, 0.55), size * rng.normal((0, 0.06), (0.08, 0.04))
        shadow = mask.filter(ImageFilter.BoxBlur(size * rng.uniform(0.02, 0.12)))
        after.paste((0, 0, 0), tuple(offset.astype(int).tolist()), adjust_levels(shadow, darkness))
    after.paste(layer, None, adjust_levels(mask, rng.uniform(0.55, 0.9)) if rng.random() < 0.1 else mask)
    return after, mask


def _relight_image(
    before: Image.Image, centre: np.ndarray, size: float, rng: np.random.Generator
) -> tuple[Image.Image, Image.Image]:
    """Return `before` under a shadow, a patch of light or other lamps, and a mask of where a blob may form."""
    mask = Image.new("L", before.size)
    angles = np.sort(rng.uniform(0, 2 * np.pi, rng.integers(4, 9)))
    outline = np.stack([np.cos(angles), np.sin(angles)], axis=1) * rng.uniform(0.3, 0.7, 2) * size
    ImageDraw.Draw(mask).polygon((centre + outline).ravel().tolist(), 255)
    lit, is_local = Image.new("L", before.size), rng.random() < 0.45
    stretch = 1 if is_local else np.array([sample_log_uniform(rng, 1, 7), sample_log_uniform(rng, 1, 7)])
    ImageDraw.Draw(lit).polygon((centre + outline * stretch).ravel().tolist(), 255)
    lit = lit.filter(ImageFilter.GaussianBlur(size * sample_log_uniform(rng, 0.05 if is_local else 0.01, 0.25)))
    gains = np.exp(rng.choice([-0.7, 1]) * rng.uniform(0.25, 1) + rng.normal(0, 0.06, 3))
    glare = rng.uniform(0, 90) if gains[0] > 1 and rng.random() < 0.3 else 0
    relit = before.point((np.arange(256) * gains[:, None] + glare).clip(0, 255).astype(int).ravel().tolist())
    return Image.composite(relit, before, lit), mask


def _draw_captions(
    scene: Image.Image, centre: np.ndarray, size: float, rng: np.random.Generator
) -> tuple[Image.Image, Image.Image, Image.Image]:
    """Return `scene` with a burned-in time, the same with other digits at `centre`, and the mask of those digits."""
    font, position = ImageFont.load_default(min(size, 26)), centre.tolist()
    before, after, mask = scene.copy(), scene.copy(), Image.new("L", scene.size)
    day, second, stroke_width = rng.integers(10, 29), rng.integers(10, 60), int(rng.integers(2))
    for image in (before, after):
        text = f"-{day} {second}:{rng.integers(10, 60)}:{second} {day}"
        ImageDraw.Draw(image).text(position, text, "white", font, "mm", stroke_width=stroke_width, stroke_fill="black")
    ImageDraw.Draw(mask).text(position, "88", 255, font, "mm")
    return before, after, mask


def _find_box(
    before: Image.Image, after: Image.Image, mask: Image.Image, is_partial: bool, rng: np.random.Generator
) -> Box | None:
    """Return the box in whole blocks that a detector might give for the change within `mask`, or a part of it."""
    is_inside = np.asarray(mask) > 127
    difference = np.abs(np.asarray(after, np.int16) - np.asarray(before))
    is_changed = is_inside & (
        np.maximum(np.maximum(difference[..., 0], difference[..., 1]), difference[..., 2]) > _MIN_DIFFERENCE
    )
    coverage = np.asarray(Image.fromarray(is_changed.astype(np.float32)).reduce(BLOCK_SIZE))
    rows, columns = np.nonzero(coverage > rng.uniform(0.1, 0.45))
    if not len(rows) or is_changed.sum() < 0.45 * is_inside.sum():
        return None
    if is_partial:
        index = rng.integers(len(rows))
        reach = rng.uniform(0.1, 0.6, 2) * (np.ptp(rows) + 1, np.ptp(columns) + 1)
        is_in_range = (np.abs(rows - rows[index]) <= reach[0]) & (np.abs(columns - columns[index]) <= reach[1])
        rows, columns = rows[is_in_range], columns[is_in_range]
    corners = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
    corners += (rng.random(4) < 0.12) * np.array([-1, -1, 1, 1])
    left, top, right, bottom = (corners.clip(0, len(coverage)) * BLOCK_SIZE).tolist()
    return left, top, right - left, bottom - top
