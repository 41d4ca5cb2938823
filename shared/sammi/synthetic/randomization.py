"""Domain-randomised scenes for training."""

from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from sammi.synthetic import textures
from sammi.synthetic.actors import Actor, Bag, Box, Car, Shape
from sammi.synthetic.camera_effects import Blur, Infrared, Noise, Shake
from sammi.synthetic.dynamic_background import Foliage, Rain, Water
from sammi.synthetic.illumination import Clouds, Flicker, Light, MovingLight
from sammi.synthetic.pedestrian import Pedestrian
from sammi.synthetic.rendered_frame import UNKNOWN, Colour, Effect, Region, Size, to_image
from sammi.synthetic.scene import Scene, Shadow
from sammi.synthetic.trajectories import Trajectory, interpolate_position


def make_random_scene(seed: int, size: Size = (320, 240), duration: float = 8.0) -> Scene:
    """Return a random scene that is determined by `seed`. An actor in the first frame is not scored until it moves."""
    return _SceneSampler(seed, size, duration).sample_scene()


class _SceneSampler:
    def __init__(self, seed: int, size: Size, duration: float) -> None:
        self.rng = np.random.default_rng(seed)
        self.size, self.duration = size, duration
        self.saturation = self.rng.uniform(0.1, 0.8)

    def sample_bernoulli(self, probability: float) -> bool:
        return self.rng.random() < probability

    def sample_log_uniform(self, low: float, high: float) -> float:
        """Return a value from `low` to `high` whose logarithm is uniformly distributed."""
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def sample_seed(self) -> int:
        return int(self.rng.integers(1 << 30))

    def sample_region(self, min_size: float, max_size: float) -> Region:
        width, height = self.rng.uniform(min_size, max_size, 2).clip(0, 1)
        left, top = self.rng.uniform(0, 1 - width), self.rng.uniform(0, 1 - height)
        return left, top, left + width, top + height

    def sample_scene(self) -> Scene:
        rng = self.rng
        background = self.sample_background()
        background_effects: list[Effect] = []
        effects: list[Effect] = []
        if self.sample_bernoulli(0.3):
            sky_rows = int(rng.uniform(0, 0.55) * self.size[1])
            background[:sky_rows] = np.array([215, 225, 240]) * rng.uniform(0.8, 1.15)
            for _ in range(rng.integers(1, 4)):
                (effects if self.sample_bernoulli(0.2) else background_effects).append(self.sample_foliage())
        if self.sample_bernoulli(0.1):
            water_region = (0, rng.uniform(0.2, 0.7), 1, 1)
            background_effects.append(
                Water(
                    water_region,
                    colour=self.sample_colour(),
                    high_frequency_amplitude=self.sample_log_uniform(0.7, 4),
                    seed=self.sample_seed(),
                )
            )
        if self.sample_bernoulli(0.12):
            screen_region = self.sample_region(0.05, 0.25)
            background_effects.append(
                Flicker(
                    self.sample_log_uniform(0.05, 0.4),
                    screen_region,
                    softness=0,
                    hertz=self.sample_log_uniform(1, 8),
                    seed=self.sample_seed(),
                )
            )
        horizon = rng.uniform(-1.2, -0.05) if self.sample_bernoulli(0.5) else None
        typical_height = self.sample_log_uniform(0.1, 0.3) if self.sample_bernoulli(0.25) else rng.uniform(0.3, 0.95)
        count = 0 if self.sample_bernoulli(0.04) else rng.integers(2, 6 if typical_height > 0.5 else 11)
        return Scene(
            [self.sample_actor(background, typical_height) for _ in range(count)],
            effects + self.sample_illumination() + self.sample_camera_effects(),
            duration=self.duration,
            size=self.size,
            fps=float(rng.choice([10, 15, 25, 25])),
            quality=int(rng.triangular(30, 88, 96)),
            subsampling=str(rng.choice(["4:2:0", "4:2:0", "4:2:2", "4:4:4"])),
            background=background,
            background_effects=background_effects,
            horizon=horizon,
            shadows=[self.sample_shadow() for _ in range(rng.choice([0, 1, 1, 1, 2]))],
            reflectivity=rng.uniform(0.1, 0.5) if self.sample_bernoulli(0.25) else 0,
        )

    def sample_colour(self) -> Colour:
        return textures.sample_colour(
            self.rng, self.saturation, self.rng.uniform(8, 60) if self.sample_bernoulli(0.3) else None
        )

    def sample_background(self) -> np.ndarray:
        """Return a background of textured polygons, which imitate walls, floors and roads."""
        rng = self.rng
        image = to_image(textures.make_random_texture(rng, self.size, self.saturation))
        for _ in range(rng.integers(1, 7)):
            mask = Image.new("L", self.size)
            left, top, right, bottom = self.sample_region(0.15, 1.3)
            corners = np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
            corners = (corners + rng.normal(0, rng.choice([0.005, 0.2]), (4, 2))) * self.size
            ImageDraw.Draw(mask).polygon(corners.ravel().tolist(), 255)
            patch = to_image(textures.make_random_texture(rng, self.size, self.saturation))
            image.paste(patch, None, mask.filter(ImageFilter.BoxBlur(0.5)))
        grain = 1 + self.sample_log_uniform(0.005, 0.06) * textures.make_pink_noise(rng, self.size, -0.2)
        return np.asarray(image) * grain[..., None]

    def sample_foliage(self) -> Foliage:
        left, top, right, bottom = self.sample_region(0.4, 1.2)
        red_shift = self.rng.random() ** 2
        red, green, blue = (
            (np.array([55 + 90 * red_shift, 85, 40]) * self.sample_log_uniform(0.5, 1.6)).astype(int).tolist()
        )
        return Foliage(
            (left, 0 if self.sample_bernoulli(0.6) else top, right, bottom),
            colour=(red, green, blue),
            leaf_radius=self.sample_log_uniform(1.3, 5),
            density=self.sample_log_uniform(0.25, 1.5),
            low_frequency_amplitude=self.sample_log_uniform(0.5, 9),
            high_frequency_amplitude=self.sample_log_uniform(0.3, 2),
            hertz=self.sample_log_uniform(0.25, 1.2),
            gust_strength=self.rng.random(),
            seed=self.sample_seed(),
        )

    def sample_shadow(self) -> Shadow:
        rng = self.rng
        offset_y = rng.choice([-1, 1]) * self.sample_log_uniform(0.12, 0.7)
        if self.sample_bernoulli(0.4):  # a hard shadow, as in sunlight
            return Shadow(
                rng.uniform(-1.4, 1.4), offset_y, rng.uniform(0.35, 0.7), self.sample_log_uniform(0.005, 0.03)
            )
        return Shadow(rng.normal(0, 0.4), offset_y, rng.uniform(0.1, 0.45), self.sample_log_uniform(0.03, 0.15))

    def sample_path(self, height: float, speed: float) -> Trajectory:
        """Return a trajectory that starts outside the frame or at its stop point, may pause there, and exits."""
        rng = self.rng
        stop_point = np.array([rng.uniform(0.1, 0.9), rng.uniform(min(0.2 + 0.6 * height, 0.9), 1 + 0.4 * height)])
        angle = rng.choice([0, np.pi]) + (rng.normal(0, 0.2) if self.sample_bernoulli(0.6) else rng.uniform(-1.6, 1.6))

        def find_exit(angle: float) -> tuple[float, np.ndarray]:
            """Return the seconds needed to leave the frame in direction `angle`, and the exit point."""
            direction = np.array([np.cos(angle), np.sin(angle)]) + 1e-9
            edges = np.where(direction > 0, [1 + height, 1.05 + 1.1 * height], [-height, -0.1])
            distance = max(float(((edges - stop_point) / direction).min()), 0.05)
            return distance / speed, stop_point + distance * direction

        (entry_seconds, entry_point), (exit_seconds, exit_point) = (
            find_exit(angle + np.pi),
            find_exit(angle + rng.normal(0, 0.3)),
        )
        stop_seconds = rng.uniform(0.5, 0.7 * self.duration) if self.sample_bernoulli(0.3) else 0.0
        if self.sample_bernoulli(0.12):
            return [(0, *stop_point), (stop_seconds / 2, *stop_point), (stop_seconds / 2 + exit_seconds, *exit_point)]
        # Without this limit, a slow actor would not arrive before the scene ends.
        entry_seconds = min(entry_seconds, 0.6 * self.duration)
        arrival_time = rng.uniform(entry_seconds + 0.2, max(0.9 * self.duration, entry_seconds + 0.2))
        return [
            (arrival_time - entry_seconds, *entry_point),
            (arrival_time, *stop_point),
            (arrival_time + stop_seconds, *stop_point),
            (arrival_time + stop_seconds + exit_seconds, *exit_point),
        ]

    def sample_actor(self, background: np.ndarray, typical_height: float) -> Actor:
        rng = self.rng
        height, type_sample = min(typical_height * self.sample_log_uniform(0.6, 1.5), 1.3), rng.random()
        actor: Actor
        if type_sample < 0.5:
            path = self.sample_path(height / 2 + 0.1, height * self.sample_log_uniform(0.2, 1.3) + 0.02)
            skin = textures.sample_colour(rng, 0, rng.uniform(70, 220))[0]
            actor = Pedestrian(
                path,
                height=height,
                trouser_colour=self.sample_colour(),
                hair_colour=self.sample_colour(),
                width_scale=self.sample_log_uniform(0.9, 1.6),
            )
            actor = replace(
                actor,
                skin_colour=(skin, int(0.76 * skin), int(0.62 * skin)),
                sway_amplitude=self.sample_log_uniform(0.003, 0.03),
            )
        elif type_sample < 0.75:
            height *= 0.55
            aspect = rng.uniform(1, 3)
            actor = Car(
                self.sample_path(height * aspect / 2, self.sample_log_uniform(0.1, 1.2)), height=height, aspect=aspect
            )
        else:
            height = max(height * self.sample_log_uniform(0.2, 1.1), 8 / self.size[1])
            path, aspect = self.sample_path(height, self.sample_log_uniform(0.04, 0.8)), self.sample_log_uniform(0.5, 2)
            if type_sample < 0.93:
                actor = Shape(path, height=height, aspect=aspect, deformation_rate=float(rng.choice([0, rng.random()])))
            else:
                actor = (Bag if self.sample_bernoulli(0.5) else Box)(path, height=height, aspect=aspect)
        colour = self.sample_colour()
        if self.sample_bernoulli(0.2):  # camouflage: copy the background colour at one of its waypoints
            _, x, y, _ = interpolate_position(actor.path, actor.path[1][0])
            row, column = (np.clip([y - 0.6 * height, x], 0, 0.999) * background.shape[:2]).astype(int)
            red, green, blue = (background[row, column] * rng.uniform(0.8, 1.2)).clip(0, 255).astype(int).tolist()
            colour = red, green, blue
        pattern = None
        if self.sample_bernoulli(0.35):
            surface = textures.make_random_texture(rng, (64, 80), self.saturation)
            pattern = to_image(120 + rng.uniform(0.3, 1) * (surface - surface.mean()))
        texture = self.sample_log_uniform(0.03, 0.7)
        return replace(
            actor, colour=colour, pattern=pattern, texture=texture, initial_label=UNKNOWN, seed=self.sample_seed()
        )

    def sample_illumination(self) -> list[Effect]:
        rng = self.rng
        effects: list[Effect] = []
        if self.sample_bernoulli(0.12):
            effects.append(
                Clouds(gain=rng.uniform(0.55, 0.9), speed=self.sample_log_uniform(0.02, 0.2), seed=self.sample_seed())
            )
        if self.sample_bernoulli(0.15):  # a local light switch
            switch_time = rng.uniform(0.5, self.duration)
            switch = [
                (switch_time, 1.0),
                (switch_time + self.sample_log_uniform(0.05, 1.5), self.sample_log_uniform(0.5, 1.7)),
            ]
            effects.append(
                Light(
                    switch,
                    self.sample_region(0.3, 1.5),
                    softness=self.sample_log_uniform(0.03, 0.2),
                    warmth=rng.normal(0, 0.2),
                )
            )
        if self.sample_bernoulli(0.05):
            start, gain = rng.uniform(0, self.duration), rng.uniform(1.2, 1.8)
            effects.append(
                MovingLight(start=start, y=rng.random(), radius=self.sample_log_uniform(0.15, 0.4), gain=gain)
            )
        if self.sample_bernoulli(0.1):
            effects.append(Flicker(self.sample_log_uniform(0.005, 0.04), seed=self.sample_seed()))
        if self.sample_bernoulli(0.04):
            effects.append(
                Rain(int(self.sample_log_uniform(3, 40)), self.sample_log_uniform(0.03, 0.15), seed=self.sample_seed())
            )
        # Exposure: a constant level, with auto-exposure drift in some scenes.
        level = (
            self.sample_log_uniform(0.25, 0.7) if self.sample_bernoulli(0.15) else self.sample_log_uniform(0.85, 1.25)
        )
        exposure_drift = self.sample_log_uniform(0.02, 0.2) if self.sample_bernoulli(0.35) else 0
        times = np.sort(rng.uniform(0, self.duration, 5))
        gains = level * np.exp(rng.normal(0, exposure_drift, 5))
        return [*effects, Light(list(zip(times, gains, strict=True)), warmth=rng.normal(0, 0.1))]

    def sample_camera_effects(self) -> list[Effect]:
        rng = self.rng
        effects: list[Effect] = []
        if self.sample_bernoulli(0.25):
            pixels = self.sample_log_uniform(0.1, 1) if self.sample_bernoulli(0.4) else self.sample_log_uniform(1, 7)
            amplitude_curve = [
                (time, pixels * self.sample_log_uniform(0.25, 1.5)) for time in np.linspace(0, self.duration, 6)
            ]
            effects.append(
                Shake(
                    amplitude_curve,
                    hertz=self.sample_log_uniform(1, 6),
                    exposure=self.sample_log_uniform(0.004, 0.04),
                    seed=self.sample_seed(),
                )
            )
        if self.sample_bernoulli(0.55):
            effects.append(Blur(self.sample_log_uniform(0.15, 1)))
        effects.append(Noise(self.sample_log_uniform(0.6, 7), int(rng.choice([1, 1, 2])), seed=self.sample_seed()))
        if self.sample_bernoulli(0.12):
            effects.append(Infrared(rng.uniform(0.6, 1.1)))
        return effects
