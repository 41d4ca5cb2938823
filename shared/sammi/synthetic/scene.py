"""Renders a background, actors and effects as images, JPEG frames and ground truth."""

import io
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops, ImageFilter

from sammi.synthetic.actors import Actor, Sprite
from sammi.synthetic.rendered_frame import SHADOW, Effect, RenderedFrame, Size, encode_jpeg, to_image
from sammi.synthetic.textures import draw_default_background
from sammi.synthetic.trajectories import interpolate_position

_BINARY_LUT = [0] * 128 + [255] * 128  # a pixel is labelled if its coverage is at least 50%


@dataclass(frozen=True)
class Shadow:
    """A cast shadow: each actor's silhouette, sheared onto the ground plane."""

    offset_x: float = 0.5  # of the shadow's tip, rightward, in actor heights
    offset_y: float = -0.2  # of the shadow's tip, toward the camera, in actor heights; must not be 0
    darkness: float = 0.35
    softness: float = 0.03  # blur radius, in actor heights

    def draw(self, frame: RenderedFrame, sprite: Sprite) -> None:
        """Darken `frame` under the shadow of `sprite`, and label those pixels as shadow."""
        width, height = sprite.image.size
        ground_offset, blur = sprite.ground_row - sprite.top, self.softness * height
        margin = 2 * blur + 0.1 * height + 1
        left = math.floor(min(self.offset_x * ground_offset, 0) - margin)
        top = math.floor(sprite.ground_row + min(self.offset_y * ground_offset, 0) - margin)
        size = (
            int(width + abs(self.offset_x * ground_offset) + 2 * margin),
            int(abs(self.offset_y * ground_offset) + 2 * margin),
        )
        # The inverse affine transform, from shadow pixels to sprite pixels.
        row_offset, shear = (top - sprite.ground_row) / self.offset_y, self.offset_x / self.offset_y
        coefficients = (1, -shear, left - self.offset_x * row_offset, 0, -1 / self.offset_y, ground_offset - row_offset)
        silhouette = sprite.image.getchannel("A").transform(size, Image.Transform.AFFINE, coefficients)
        silhouette = silhouette.filter(ImageFilter.BoxBlur(max(blur, 0.6)))
        corner = sprite.left + left, top
        frame.image.paste((0, 0, 6), corner, silhouette.point([int(self.darkness * level) for level in range(256)]))
        frame.ground_truth.paste(SHADOW, corner, silhouette.point(_BINARY_LUT))


@dataclass(eq=False)
class Scene:
    """A synthetic video with exact ground truth. `duration` is in seconds."""

    actors: Sequence[Actor] = ()
    effects: Sequence[Effect] = ()  # applied in order, after the actors are drawn
    _: KW_ONLY
    duration: float = 10.0
    size: Size = (320, 240)
    fps: float = 10.0
    quality: int = 80
    subsampling: str = "4:2:0"
    background: np.ndarray | None = None  # RGB of any size; None selects the default background
    background_effects: Sequence[Effect] = ()  # applied before the actors are drawn
    horizon: float | None = None  # the vanishing line, as a fraction of the frame height; None disables perspective
    shadows: Sequence[Shadow] = ()
    reflectivity: float = 0.0  # opacity of the actors' floor reflections, from 0 to 1
    seed: int = 0

    def render(self, time: float, background: Image.Image | None = None) -> RenderedFrame:
        """Return the image and ground truth at `time`. `background` overrides the scene's, and sets the size."""
        frame = RenderedFrame.from_image(background or self._background_image)
        for effect in self.background_effects:
            effect.apply(frame, time)
        present_actors = [actor for actor in self.actors if actor.is_present(time)]
        present_actors.sort(key=lambda actor: interpolate_position(actor.path, time).y)
        sprites = [
            (actor, sprite)
            for actor in present_actors
            if (sprite := actor.render_sprite(time, frame.image.size, self.horizon))
        ]
        for _, sprite in sprites:
            if self.reflectivity:
                _draw_reflection(frame, sprite, self.reflectivity)
            for shadow in self.shadows:
                shadow.draw(frame, sprite)
        for actor, sprite in sprites:
            frame.image.paste(sprite.image, (sprite.left, sprite.top), sprite.image)
            frame.ground_truth.paste(
                actor.get_label(time), (sprite.left, sprite.top), sprite.image.getchannel("A").point(_BINARY_LUT)
            )
        for effect in self.effects:
            effect.apply(frame, time)
        return frame

    def render_rgb(self, time: float) -> np.ndarray:
        """Return the image at `time` as a height × width × 3 array."""
        return np.asarray(self.render(time).image)

    def render_ground_truth(self, time: float) -> np.ndarray:
        """Return the mask at `time`: 255 foreground, 0 background, 50 shadow, 85 and 170 not scored."""
        return np.asarray(self.render(time).ground_truth)

    def render_jpeg(self, time: float) -> bytes:
        """Return the image at `time` as a JPEG."""
        return encode_jpeg(self.render(time).image, self.quality, self.subsampling)

    def get_box(self, actor: Actor, time: float) -> tuple[int, int, int, int]:
        """Return the actor's (x, y, width, height) in pixels, before effects. Raises ValueError if not in view."""
        sprite = actor.render_sprite(time, self.size, self.horizon) if actor.is_present(time) else None
        bounds = sprite and sprite.image.getchannel("A").point(_BINARY_LUT).getbbox()
        if not sprite or not bounds:
            raise ValueError(f"the actor is not in view at {time} s")
        return sprite.left + bounds[0], sprite.top + bounds[1], bounds[2] - bounds[0], bounds[3] - bounds[1]

    def get_timestamps(self, fps: float | None = None) -> list[float]:
        """Return the frame timestamps in seconds, at `fps` or the scene's own rate."""
        fps = fps or self.fps
        return [index / fps for index in range(round(self.duration * fps))]

    def iter_frames(self, fps: float | None = None) -> Iterator[tuple[bytes, float]]:
        """Yield (jpeg, timestamp) pairs, as `Detector.process` takes them."""
        return ((self.render_jpeg(time), time) for time in self.get_timestamps(fps))

    def iter_labelled_frames(self, fps: float | None = None) -> Iterator[tuple[bytes, float, np.ndarray]]:
        """Yield (jpeg, timestamp, ground-truth mask) triples."""
        for time in self.get_timestamps(fps):
            frame = self.render(time)
            yield encode_jpeg(frame.image, self.quality, self.subsampling), time, np.asarray(frame.ground_truth)

    def save(self, directory: Path, fps: float | None = None) -> None:
        """Write the frames and masks to `directory` in CDnet's layout."""
        for name in ("input", "groundtruth"):
            (directory / name).mkdir(parents=True, exist_ok=True)
        for number, (jpeg, _, ground_truth) in enumerate(self.iter_labelled_frames(fps), 1):
            (directory / "input" / f"in{number:06}.jpg").write_bytes(jpeg)
            Image.fromarray(ground_truth).save(directory / "groundtruth" / f"gt{number:06}.png", compress_level=1)
        (directory / "temporalROI.txt").write_text(f"1 {len(self.get_timestamps(fps))}\n")

    @cached_property
    def _background_image(self) -> Image.Image:
        rgb = draw_default_background(self.size, self.seed) if self.background is None else self.background
        return to_image(rgb).resize(self.size, Image.Resampling.LANCZOS)


def overlay_scene(scene: Scene, frames: Iterable[tuple[bytes, float]]) -> Iterator[tuple[bytes, float]]:
    """Yield `frames` with the actors and effects of `scene` composited onto them."""
    for jpeg, time in frames:
        yield (
            encode_jpeg(scene.render(time, Image.open(io.BytesIO(jpeg))).image, scene.quality, scene.subsampling),
            time,
        )


def _draw_reflection(frame: RenderedFrame, sprite: Sprite, reflectivity: float) -> None:
    mirrored = sprite.image.transpose(Image.Transpose.FLIP_TOP_BOTTOM)
    width, height = mirrored.size
    gradient = to_image(255 * reflectivity * np.linspace(1, 0, height)[:, None] ** 1.5).resize((width, height))
    alpha = ImageChops.multiply(mirrored.getchannel("A"), gradient).filter(ImageFilter.BoxBlur(height / 90))
    frame.image.paste(mirrored, (sprite.left, round(2 * sprite.ground_row - sprite.top - height)), alpha)
