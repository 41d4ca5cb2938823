"""An articulated pedestrian that walks, stands and sits."""

import math
from dataclasses import dataclass

from sammi.synthetic.actors import Actor, Canvas, Point, scale_colour
from sammi.synthetic.rendered_frame import FOREGROUND, Colour, sample_smooth_noise

_STRIDE_HERTZ = 0.9
_FULL_SWING_SPEED = 0.35  # actor heights per second at which the limbs reach their full swing


@dataclass(eq=False, kw_only=True)
class Pedestrian(Actor):
    """Walks while its trajectory moves, and otherwise stands, or sits during `sitting_interval`. `colour` is the
    coat's.
    """

    height: float = 0.34
    aspect: float = 0.7
    colour: Colour = (46, 78, 128)
    trouser_colour: Colour = (44, 44, 52)
    skin_colour: Colour = (208, 160, 128)
    hair_colour: Colour = (52, 36, 28)
    width_scale: float = 1.0  # multiplies the width of the torso and limbs
    sway_amplitude: float = 0.012  # of the shoulders, in actor heights
    sitting_interval: tuple[float, float] | None = None  # start and end, in seconds
    unmoved: int = FOREGROUND

    def draw(self, canvas: Canvas, time: float) -> None:
        heading = self.get_heading(time)
        heading_x, heading_y = math.cos(heading), math.sin(heading)
        velocity_x, velocity_y = self.get_velocity(time)
        swing_amplitude = min(math.hypot(velocity_x, 2 * velocity_y) / self.height / _FULL_SWING_SPEED, 1)
        phase = 2 * math.pi * _STRIDE_HERTZ * time + self.seed
        seated_fraction = (
            0.0
            if self.sitting_interval is None
            else max(0, min(time - self.sitting_interval[0], self.sitting_interval[1] - time, 0.7)) / 0.7
        )
        torso_sway, arm_sway = self.sway_amplitude * sample_smooth_noise(self.seed, time, 0.2, 2)
        hip = 0.5 - 0.22 * seated_fraction - 0.012 * swing_amplitude * math.sin(phase) ** 2

        def project(forward: float, side: float, elevation: float) -> Point:
            """Return the canvas position of a body point, for a slightly elevated camera."""
            depth = forward * heading_y + side * heading_x
            return forward * heading_x - side * heading_y + torso_sway * elevation, elevation - 0.25 * depth

        def draw_leg(side: int, gain: float) -> None:
            swing = swing_amplitude * side * math.sin(phase)
            lift = swing_amplitude * max(side * math.cos(phase), 0)
            lateral_offset, thigh_offset = 0.045 * side * self.width_scale, 0.22 * seated_fraction
            knee = project(0.1 * swing + 0.05 * lift + thigh_offset, lateral_offset, 0.27 + 0.01 * lift)
            foot, elevation = 0.19 * swing - 0.02 * lift + thigh_offset, 0.03 + 0.04 * lift
            canvas.draw_polyline(
                [project(0, lateral_offset, hip), knee],
                0.092 * self.width_scale,
                scale_colour(self.trouser_colour, gain),
            )
            canvas.draw_polyline(
                [knee, project(foot, lateral_offset, elevation + 0.02)],
                0.068 * self.width_scale,
                scale_colour(self.trouser_colour, gain),
            )
            canvas.draw_polyline(
                [
                    project(foot - 0.01, lateral_offset, elevation - 0.01),
                    project(foot + 0.055, lateral_offset, elevation - 0.015),
                ],
                0.042,
                (30, 27, 26),
            )

        def draw_arm(side: int, gain: float) -> None:
            swing = -swing_amplitude * side * math.sin(phase) + 8 * arm_sway * side
            lateral_offset = 0.112 * side * self.width_scale
            hand = project(
                0.02 + 0.12 * swing + 0.15 * seated_fraction,
                1.1 * lateral_offset,
                hip - 0.01 + 0.03 * abs(swing) + 0.08 * seated_fraction,
            )
            sleeve = [
                project(0, 0.9 * lateral_offset, hip + 0.29),
                project(0.05 * swing - 0.01, 1.1 * lateral_offset, hip + 0.14),
                hand,
            ]
            canvas.draw_polyline(sleeve, 0.056 * self.width_scale, scale_colour(self.colour, gain))
            canvas.draw_ellipse(hand[0], hand[1] - 0.028, 0.022, 0.028, scale_colour(self.skin_colour, gain))

        near_side = 1 if heading_x >= 0 else -1
        draw_arm(-near_side, 0.72)
        draw_leg(-near_side, 0.78)
        draw_leg(near_side, 1)
        chest_half_width = self.width_scale * math.hypot(0.105 * heading_y, 0.072 * heading_x)
        x, neck = project(0, 0, hip + 0.34)
        canvas.draw_polyline([(x, neck - 0.02), (x, neck + 0.04)], 0.048, scale_colour(self.skin_colour, 0.85))
        canvas.draw_rectangle(x - chest_half_width, hip - 0.04, x + chest_half_width, neck - 0.005, self.colour, 0.045)
        canvas.draw_ellipse(x, neck + 0.092, 0.055, 0.066, self.hair_colour)
        if heading_y > -0.6:
            canvas.draw_ellipse(x + 0.018 * heading_x, neck + 0.074, 0.043, 0.051, self.skin_colour)
        draw_arm(near_side, 0.86)
