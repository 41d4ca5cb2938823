"""Foreground objects of a synthetic scene, and their sprite rendering."""

import math
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageChops, ImageDraw

from sammi.synthetic.rendered_frame import BACKGROUND, FOREGROUND, Colour, Size, to_image
from sammi.synthetic.textures import make_pink_noise
from sammi.synthetic.trajectories import Trajectory, interpolate_position

Point = tuple[float, float]
_SPRITE_TOP, _SPRITE_BOTTOM = 1.04, 0.1  # a sprite's extent above and below the ground point, in actor heights


def scale_colour(colour: Colour, gain: float) -> Colour:
    """Return `colour` multiplied by `gain`, clipped to 255."""
    red, green, blue = (min(int(channel * gain), 255) for channel in colour)
    return red, green, blue


class Canvas:
    """Draws in actor coordinates: the ground point is (0, 0) and the top of the actor is (0, 1)."""

    def __init__(self, image: Image.Image, origin: Point, scale: float) -> None:
        self._draw, self._origin, self._scale = ImageDraw.Draw(image), origin, scale

    def _to_pixels(self, x: float, y: float) -> Point:
        return self._origin[0] + x * self._scale, self._origin[1] - y * self._scale

    def draw_polygon(self, points: list[Point], fill: Colour) -> None:
        self._draw.polygon([self._to_pixels(*point) for point in points], fill)

    def draw_ellipse(self, x: float, y: float, radius_x: float, radius_y: float, fill: Colour) -> None:
        self._draw.ellipse(
            [self._to_pixels(x - radius_x, y + radius_y), self._to_pixels(x + radius_x, y - radius_y)], fill
        )

    def draw_rectangle(
        self, left: float, bottom: float, right: float, top: float, fill: Colour, radius: float = 0
    ) -> None:
        corners = [round(value) for value in (*self._to_pixels(left, top), *self._to_pixels(right, bottom))]
        self._draw.rounded_rectangle(corners, int(radius * self._scale), fill)

    def draw_polyline(self, points: list[Point], width: float, fill: Colour) -> None:
        self._draw.line([self._to_pixels(*point) for point in points], fill, max(round(width * self._scale), 1))
        for x, y in points:
            self.draw_ellipse(x, y, width / 2.1, width / 2.1, fill)


class Sprite(NamedTuple):
    image: Image.Image  # RGBA
    left: int
    top: int
    ground_row: float  # the frame row, in pixels, at which the actor touches the ground


@dataclass(eq=False)
class Actor:
    """An object that follows `path`. Subclasses implement `draw`."""

    path: Trajectory
    _: KW_ONLY
    height: float = 0.12  # fraction of the frame height; with a horizon, measured at the bottom row
    aspect: float = 1.0  # width over height
    colour: Colour = (60, 60, 70)
    texture: float = 0.15  # amplitude of the procedural surface texture, from 0 to 1
    pattern: Image.Image | None = None  # replaces the procedural texture; hard-light blended, so mid-grey is neutral
    initial_label: int = BACKGROUND  # ground-truth value while it remains at its first-frame position
    seed: int = 0

    def draw(self, canvas: Canvas, time: float) -> None:
        """Draw the actor's pose at `time`, in actor coordinates."""
        raise NotImplementedError

    def is_present(self, time: float) -> bool:
        """Return whether `time` lies within the trajectory's time range."""
        return self.path[0][0] <= time <= self.path[-1][0]

    def get_label(self, time: float) -> int:
        """Return the actor's ground-truth mask value at `time`."""
        return self.initial_label if self.path[0][0] <= 0 and time <= self._first_move_time else FOREGROUND

    def render_sprite(self, time: float, size: Size, horizon: float | None) -> Sprite | None:
        """Return the actor's sprite at `time`, or None if it is smaller than a pixel or far outside the frame."""
        _, x, y, lift = interpolate_position(self.path, time)
        scale = self.height * size[1] * (1 if horizon is None else (y - horizon) / (1 - horizon))
        half_width = (self.aspect / 2 + 0.04) * scale
        if scale < 1 or abs(x - 0.5) * size[0] > size[0] / 2 + half_width + 2 * scale:
            return None
        origin_x, origin_y = x * size[0], y * size[1] - lift * scale
        left, top = math.floor(origin_x - half_width), math.floor(origin_y - _SPRITE_TOP * scale)
        # Supersampling gives anti-aliased edges and sub-pixel motion.
        supersampling = 4 if scale < 32 else 2
        extent = math.ceil(2 * half_width + 1), math.ceil((_SPRITE_TOP + _SPRITE_BOTTOM) * scale + 1)
        supersampled = Image.new("RGBa", (extent[0] * supersampling, extent[1] * supersampling))
        self.draw(
            Canvas(
                supersampled,
                ((origin_x - left) * supersampling, (origin_y - top) * supersampling),
                scale * supersampling,
            ),
            time,
        )
        image = supersampled.reduce(supersampling).convert("RGBA")
        textured = ImageChops.hard_light(image, self._texture_image.resize(extent, Image.Resampling.BILINEAR))
        textured.putalpha(image.getchannel("A"))
        return Sprite(textured, left, top, y * size[1])

    def get_velocity(self, time: float) -> Point:
        """Return the (x, y) velocity at `time`, in frame fractions per second."""
        before, after = interpolate_position(self.path, time - 0.2), interpolate_position(self.path, time + 0.2)
        return (after.x - before.x) / 0.4, (after.y - before.y) / 0.4

    def get_heading(self, time: float) -> float:
        """Return the heading in radians: 0 is rightward and π/2 is toward the camera.

        A stationary actor keeps the heading of its last movement.
        """
        delta_x, delta_y = self.get_velocity(time)
        if math.hypot(delta_x, delta_y) < 1e-6:
            segments = [(a, b) for a, b in pairwise(self.path) if a[1:3] != b[1:3]]
            if not segments:
                return math.pi / 2
            a, b = next((segment for segment in reversed(segments) if segment[0][0] <= time), segments[0])
            delta_x, delta_y = b[1] - a[1], b[2] - a[2]
        return math.atan2(2 * delta_y, delta_x)  # the factor 2 undoes the ground plane's foreshortening

    @cached_property
    def _first_move_time(self) -> float:
        return next((a[0] for a, b in pairwise(self.path) if a[1:3] != b[1:3]), math.inf)

    @cached_property
    def _texture_image(self) -> Image.Image:
        if self.pattern is not None:
            return self.pattern.convert("RGBA")
        noise = make_pink_noise(np.random.default_rng(self.seed), (48, 64), -0.1)
        return to_image(120 + 35 * self.texture * noise).convert("RGBA")


@dataclass(eq=False, kw_only=True)
class Bag(Actor):
    """A suitcase."""

    aspect: float = 0.95
    colour: Colour = (150, 32, 40)

    def draw(self, canvas: Canvas, time: float) -> None:
        half_width, dark = self.aspect / 2, scale_colour(self.colour, 0.45)
        canvas.draw_polyline([(-0.16, 0.8), (-0.13, 0.96), (0.13, 0.96), (0.16, 0.8)], 0.06, dark)
        canvas.draw_rectangle(-half_width, 0, half_width, 0.84, self.colour, 0.1)
        canvas.draw_rectangle(-half_width + 0.04, 0.72, half_width - 0.04, 0.83, scale_colour(self.colour, 1.25), 0.05)
        for strap in (-0.55 * half_width, 0.55 * half_width):
            canvas.draw_rectangle(strap - 0.035, 0, strap + 0.035, 0.84, dark)
            canvas.draw_rectangle(strap - 0.045, 0.5, strap + 0.045, 0.58, (205, 190, 140))


@dataclass(eq=False, kw_only=True)
class Box(Actor):
    """A cardboard box."""

    aspect: float = 1.2
    colour: Colour = (140, 96, 52)

    def draw(self, canvas: Canvas, time: float) -> None:
        half_width = self.aspect / 2
        canvas.draw_rectangle(-half_width, 0, half_width, 1, self.colour)
        canvas.draw_rectangle(-half_width, 0.75, half_width, 1, scale_colour(self.colour, 1.25))
        canvas.draw_rectangle(-0.07, 0.45, 0.07, 1, scale_colour(self.colour, 0.6))


@dataclass(eq=False, kw_only=True)
class Car(Actor):
    """A car in side view or, if `aspect` is at most 2, in front view."""

    height: float = 0.18
    aspect: float = 2.6
    colour: Colour = (40, 70, 140)

    def draw(self, canvas: Canvas, time: float) -> None:
        glass, tyre, lamp = (38, 46, 54), (18, 18, 20), (235, 230, 200)
        half_width = self.aspect / 2
        canvas.draw_rectangle(-half_width, 0.12, half_width, 0.62, self.colour, 0.12)
        if self.aspect <= 2:
            canvas.draw_polygon(
                [(-0.9 * half_width, 0.6), (-0.7 * half_width, 1), (0.7 * half_width, 1), (0.9 * half_width, 0.6)],
                self.colour,
            )
            canvas.draw_polygon(
                [
                    (-0.8 * half_width, 0.58),
                    (-0.66 * half_width, 0.84),
                    (0.66 * half_width, 0.84),
                    (0.8 * half_width, 0.58),
                ],
                glass,
            )
            canvas.draw_rectangle(-0.4 * half_width, 0.2, 0.4 * half_width, 0.3, tyre)
            for side in (-0.72 * half_width, 0.72 * half_width):
                canvas.draw_rectangle(side - 0.09, 0, side + 0.09, 0.14, tyre)
                canvas.draw_ellipse(side, 0.34, 0.11, 0.05, lamp)
            return
        front = math.copysign(half_width, math.cos(self.get_heading(time)))
        canvas.draw_polygon(
            [(-0.85 * front, 0.6), (-0.6 * front, 1), (0.2 * front, 1), (0.55 * front, 0.6)], self.colour
        )
        canvas.draw_polygon(
            [(-0.72 * front, 0.63), (-0.55 * front, 0.92), (0.17 * front, 0.92), (0.42 * front, 0.63)], glass
        )
        canvas.draw_polyline([(-0.18 * front, 0.62), (-0.18 * front, 0.94)], 0.06, self.colour)
        canvas.draw_ellipse(0.92 * front, 0.47, 0.08, 0.05, lamp)
        for axle in (-0.6 * half_width, 0.6 * half_width):
            canvas.draw_ellipse(axle, 0.2, 0.2, 0.2, tyre)
            canvas.draw_ellipse(axle, 0.2, 0.1, 0.1, (160, 160, 165))


@dataclass(eq=False, kw_only=True)
class Shape(Actor):
    """An irregular polygon, whose outline changes over time if `deformation_rate` is above 0."""

    deformation_rate: float = 0.0

    def draw(self, canvas: Canvas, time: float) -> None:
        rng = np.random.default_rng(self.seed)
        angles = np.linspace(0, 2 * np.pi, rng.choice([4, 5, 7, 40, 40]), endpoint=False) + np.pi / 4
        harmonics, phases, rates = np.arange(2, 7)[:, None], rng.uniform(0, 7, (5, 1)), rng.normal(0, 4, (5, 1))
        radial_offsets = (np.sin(harmonics * angles + phases + rates * self.deformation_rate * time) / harmonics).sum(
            axis=0
        )
        radii = (0.42 + rng.uniform(0, 0.15) * radial_offsets).clip(0.1, 0.5)
        outline = zip(self.aspect * radii * np.cos(angles), 0.42 + radii * np.sin(angles), strict=True)
        canvas.draw_polygon(list(outline), self.colour)
