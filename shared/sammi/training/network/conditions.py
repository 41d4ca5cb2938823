"""Random scenes in the conditions that `make_random_scene` rarely or never produces."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from PIL import ImageFilter

from sammi.synthetic import (
    Actor,
    Blur,
    Box,
    Car,
    Effect,
    Foliage,
    Haze,
    Headlights,
    Infrared,
    Light,
    Noise,
    Scene,
    Shadow,
    Shape,
    Snow,
    TimestampOverlay,
    Water,
    make_stationary_path,
)
from sammi.synthetic.rendered_frame import Colour, to_image
from sammi.synthetic.textures import draw_default_background

Condition = Callable[[Scene, np.random.Generator], Scene]


def add_night_traffic(scene: Scene, rng: np.random.Generator) -> Scene:
    """Return `scene` at night, with its actors replaced by cars whose headlights light the ground."""
    heading = rng.choice([math.pi / 2, math.pi / 2, -math.pi / 2, 0, math.pi]) + rng.normal(0, 0.4)
    level, warmth = rng.uniform(0.25, 0.65), rng.uniform(-0.1, 0.5)
    headlights = Headlights(
        (level * (1 + warmth / 3), level, level * (1 - warmth)),
        heading=heading,
        beam_length=rng.uniform(1.5, 5),
        beam_colour=_to_colour(np.array([215, 220, 220]) + rng.uniform(-0.7, 1) * np.array([-45, -15, 35])),
        beam_gain=math.exp(rng.uniform(-1.4, 0.5)),
        halo_gain=rng.uniform(0.2, 1.2),
    )
    # A video codec turns the noise of a dark scene into coarse blotches.
    blotches = Noise(rng.uniform(0.5, 3), int(rng.choice([2, 6, 12])), seed=int(rng.integers(1 << 30)))
    effects = [headlights, blotches, Blur(rng.uniform(0.3, 3)), Noise(rng.uniform(0.6, 3))]
    cars = _sample_cars(scene, heading, rng, max_height=0.35)
    return _flatten_background(replace(scene, actors=cars, effects=effects, background_effects=()), rng)


def add_snowfall(scene: Scene, rng: np.random.Generator) -> Scene:
    """Return `scene` in haze, and usually with falling snow."""
    transmission = rng.uniform(0.2, 0.7)
    effects: list[Effect] = [
        Haze(transmission * rng.uniform(0.3, 1), transmission, _to_colour(rng.normal(rng.uniform(110, 210), 4, 3)))
    ]
    if rng.random() < 0.6:
        effects.append(Snow(int(rng.integers(3, 80)), rng.uniform(0.7, 2.5), seed=int(rng.integers(1 << 30))))
    effects += [Blur(rng.uniform(0.2, 1.2)), Noise(rng.uniform(0.4, 2))]
    actors = _sample_cars(scene, rng.uniform(-math.pi, math.pi), rng) if rng.random() < 0.5 else scene.actors
    return _flatten_background(replace(scene, actors=actors, effects=effects, shadows=scene.shadows[:1]), rng)


def add_distant_traffic(scene: Scene, rng: np.random.Generator) -> Scene:
    """Return `scene` in haze, with its actors replaced by slow cars that are only a few blocks large."""
    scene = add_snowfall(scene, rng)
    cars = [
        replace(
            car,
            height=car.height * rng.uniform(0.3, 0.8),
            path=[(2 * time, *position) for time, *position in car.path],
        )
        for _ in range(2)
        for car in _sample_cars(scene, rng.uniform(-math.pi, math.pi), rng)
    ]
    return replace(scene, actors=cars, horizon=None, background_effects=(), duration=1.5 * scene.duration)


def add_water(scene: Scene, rng: np.random.Generator) -> Scene:
    """Return `scene` with its actors in front of rippling water."""
    water = Water(
        (0, rng.uniform(0, 0.4), 1, 1),
        colour=_to_colour(rng.uniform(60, 170) * rng.normal([0.85, 1, 1.1], 0.06)),
        low_frequency_amplitude=rng.uniform(1, 6),
        high_frequency_amplitude=rng.uniform(1, 5),
        hertz=rng.uniform(0.2, 0.9),
        seed=int(rng.integers(1 << 30)),
    )
    effects = [Blur(rng.uniform(0.1, 0.6)), Noise(rng.uniform(1, 3))]
    return replace(scene, background_effects=[water], effects=effects, shadows=(), fps=25)


def add_wind(scene: Scene, rng: np.random.Generator) -> Scene:
    """Return `scene` with trees in front of a bright sky, long enough for gusts to follow calm periods."""
    assert scene.background is not None
    background = scene.background.copy()
    background[: int(rng.uniform(0.2, 0.6) * len(background))] = np.array([215, 225, 240]) * rng.uniform(0.85, 1.15)
    trees = [
        Foliage(
            (left, 0, left + rng.uniform(0.5, 0.7), rng.uniform(0.5, 1)),
            colour=_to_colour(np.array([rng.uniform(55, 130), 80, 45]) * rng.uniform(0.5, 1.6)),
            leaf_radius=rng.uniform(1.2, 4),
            density=math.exp(rng.uniform(-2, 0.3)),
            low_frequency_amplitude=rng.uniform(1.5, 6),
            high_frequency_amplitude=rng.uniform(0.2, 1.2),
            hertz=math.exp(rng.uniform(-2.8, -0.7)),
            gust_strength=rng.uniform(0.5, 1),
            seed=int(rng.integers(1 << 30)),
        )
        for left in rng.uniform(0, 0.3, 2).tolist()
    ]
    delays = rng.uniform(0, 2 * scene.duration, len(scene.actors))
    actors = [
        replace(actor, path=[(time + delay, *position) for time, *position in actor.path])
        for actor, delay in zip(scene.actors, delays.tolist(), strict=True)
    ]
    return replace(
        scene,
        actors=actors,
        effects=[Blur(rng.uniform(0.1, 0.6)), Noise(rng.uniform(1, 3))],
        background=background,
        background_effects=trees,
        duration=3 * scene.duration,
        fps=8,
    )


def add_low_sun(scene: Scene, rng: np.random.Generator) -> Scene:
    """Return `scene` with long, dark, hard shadows, and usually with its actors replaced by cars."""
    shadow = Shadow(
        rng.choice([-1, 1]) * rng.uniform(0.8, 2.5),
        rng.choice([-1, -1, 1]) * rng.uniform(0.2, 0.9),
        darkness=rng.uniform(0.45, 0.8),
        softness=rng.uniform(0.01, 0.06),
    )
    heading = rng.choice([-1, 1]) * math.pi / 2 + rng.normal(0, 0.5)
    actors = _sample_cars(scene, heading, rng, max_height=0.35) if rng.random() < 0.7 else scene.actors
    effects = [Blur(rng.uniform(0.2, 1)), Noise(rng.uniform(0.6, 3))]
    return _flatten_background(
        replace(scene, actors=actors, effects=effects, background_effects=(), shadows=[shadow], reflectivity=0), rng
    )


def add_plain_objects(scene: Scene, rng: np.random.Generator) -> Scene:
    """Return `scene` with a light floor, on which plain, pale objects appear and stay.

    Only their sharp outline distinguishes them from a patch of light.
    """
    floor = rng.uniform(130, 205) * rng.normal(1, 0.03, 3)
    scene = _flatten_background(scene, rng)
    assert scene.background is not None
    background = floor + (scene.background - scene.background.mean(axis=(0, 1))) * rng.uniform(0.1, 0.6)
    objects = [
        (Box if rng.random() < 0.4 else Shape)(
            make_stationary_path(rng.uniform(0.1, 0.9), rng.uniform(0.3, 1), start=rng.uniform(1, scene.duration / 2)),
            height=rng.uniform(0.06, 0.28),
            aspect=rng.uniform(0.6, 1.8),
            colour=_to_colour(rng.normal(floor.mean() + rng.uniform(22, 80), 3, 3)),
            texture=rng.uniform(0, 0.08),
        )
        for _ in range(rng.integers(3, 7))
    ]
    return replace(scene, actors=[*scene.actors[:3], *objects], background=background, background_effects=())


def add_camera_artefacts(scene: Scene, rng: np.random.Generator) -> Scene:
    """Return `scene` with a burned-in clock, and either dim or with overexposed switches to and from night mode.

    They make small, bright, sharp changes, which must not be taken for lamps or pale objects.
    """
    left, top = rng.uniform(0, 0.3), rng.uniform(0, 0.88)
    overlay = TimestampOverlay((left, top, left + rng.uniform(0.5, 0.7), top + rng.uniform(0.06, 0.12)))
    effects: list[Effect] = [Light(rng.uniform(0.25, 0.6)), Infrared(), Noise(rng.uniform(1, 5)), overlay]
    if rng.random() < 0.5:
        start, end, peak = rng.uniform(3, 7), rng.uniform(12, 17), rng.uniform(1.5, 2.2)
        flashes = Light([point for time in (start, end) for point in ((time - 0.1, 1), (time, peak), (time + 0.4, 1))])
        contrast = [(start, rng.uniform(0.9, 1.2)), (start + 3, rng.uniform(0.7, 0.9))]
        effects = [flashes, Infrared(contrast, start=start, end=end), Noise()]
    background = (
        draw_default_background(scene.size, int(rng.integers(1, 1 << 30))) if rng.random() < 0.6 else scene.background
    )
    return replace(
        scene,
        actors=scene.actors[:2],
        effects=effects,
        background=background,
        background_effects=(),
        duration=20,
        fps=5,
    )


def _sample_cars(scene: Scene, heading: float, rng: np.random.Generator, max_height: float = 0.25) -> list[Actor]:
    """Return cars that cross the frame in the direction `heading`, in radians.

    `max_height` limits their typical height, as a fraction of the frame's.
    """
    direction = np.array([math.cos(heading), math.sin(heading)])
    typical_height, cars = rng.uniform(0.08, max_height), list[Actor]()
    for _ in range(rng.integers(5, 13)):
        centre, time = rng.uniform(0.1, 0.9, 2), rng.uniform(0.5, scene.duration)
        seconds = min(rng.uniform(0.8, 3), time)
        cars.append(
            Car(
                [(time - seconds + 0.1, *(centre - 1.2 * direction)), (time + seconds, *(centre + 1.2 * direction))],
                height=typical_height * rng.uniform(0.6, 1.4),
                aspect=rng.uniform(1.1, 1.6) + 1.3 * direction[0] ** 2,
                colour=_to_colour(rng.normal(rng.uniform(20, 190), 15, 3)),
                texture=rng.uniform(0.1, 0.7),
                seed=int(rng.integers(1 << 30)),
            )
        )
    return cars


def _flatten_background(scene: Scene, rng: np.random.Generator) -> Scene:
    """Return `scene` with less detail and contrast in its background, as a road or a floor has."""
    assert scene.background is not None
    image = to_image(scene.background)
    smooth: np.ndarray = np.asarray(image.filter(ImageFilter.GaussianBlur(20)), np.float32)
    smooth = (smooth + smooth.mean() + rng.uniform(0, 60)) / 2
    return replace(scene, background=smooth + (scene.background - smooth) * rng.uniform(0.2, 0.9))


def _to_colour(channels: np.ndarray) -> Colour:
    red, green, blue = channels.clip(0, 255).astype(int).tolist()
    return red, green, blue
