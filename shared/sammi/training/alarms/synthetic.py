"""Synthetic clips in which a bag is left among pedestrians, people who stop, and parked cars."""

import math
from dataclasses import replace

import numpy as np

from sammi.synthetic import (
    Actor,
    Bag,
    Box,
    Car,
    Light,
    Pedestrian,
    Shape,
    make_drop_path,
    make_random_scene,
    make_stationary_path,
)
from sammi.synthetic.textures import sample_colour
from sammi.training.alarms.clips import ABANDONED, Clip, TimedLabel

DURATION = 36.0  # seconds
FPS = 5.0
MIN_OBJECT_HEIGHT = 10 / 240  # fraction of the frame's height; about 10 pixels
UNOWNED_INTERVAL = 3  # In one clip of this many the object appears with no owner, as when the tracker misses them.


def make_synthetic_clip(seed: int) -> Clip:
    """Return the same clip for the same `seed`. Its background, illumination and camera are `make_random_scene`'s."""
    rng = np.random.default_rng(seed)
    height, drop_time = rng.uniform(0.25, 0.55), rng.uniform(11, 17)
    object_x, other_x = rng.permutation([rng.uniform(0.08, 0.35), rng.uniform(0.65, 0.92)])

    def make_pedestrian(x: float, arrival: float, departure: float) -> Pedestrian:
        y, (entry_x, exit_x) = rng.uniform(height + 0.1, 0.98), rng.choice([-0.15, 1.15], 2)
        path = [
            (arrival - rng.uniform(2, 5), entry_x, y),
            (arrival, x, y),
            (departure, x, y),
            (departure + 4, exit_x, y),
        ]
        return Pedestrian(
            path, height=height, colour=sample_colour(rng, 0.5), trouser_colour=sample_colour(rng, 0.3), seed=seed
        )

    owner = make_pedestrian(object_x, drop_time - rng.uniform(0.5, 5), drop_time + rng.uniform(0.5, 4))
    luggage = [Bag, Box, Shape][rng.integers(3)](
        make_drop_path(owner, drop_time, rng.uniform(-0.2, 0.2) * height),
        height=max(height * rng.uniform(0.06, 0.45), MIN_OBJECT_HEIGHT),
        aspect=rng.uniform(0.6, 1.6),
        colour=sample_colour(rng, 0.6),
        seed=seed,
    )
    bystander = make_pedestrian(other_x, rng.uniform(6, 15), rng.uniform(25, 45))
    bystander = replace(
        bystander, sway_amplitude=rng.uniform(0, 0.02), sitting_interval=(16, math.inf) if rng.random() < 0.5 else None
    )
    car_path = [(2, round(other_x) * 1.6 - 0.3, 0.5), (6, other_x, 0.5), (math.inf, other_x, 0.5)]
    car = Car(car_path, height=0.3 * height, colour=sample_colour(rng, 0.6), seed=seed)
    actors: list[Actor] = [owner, luggage, car if rng.random() < 0.25 else bystander]
    has_owner = seed % UNOWNED_INTERVAL != UNOWNED_INTERVAL - 1
    if not has_owner:
        _, x, y = luggage.path[-1][:3]
        actors[:2] = [luggage := replace(luggage, path=make_stationary_path(x, y, drop_time))]
    scene = replace(make_random_scene(seed, duration=DURATION), actors=actors, horizon=None, background_effects=[])
    if rng.random() < 0.3:
        switch_time, (left, top) = rng.uniform(4, 25), rng.uniform(0, 0.5, 2)
        gains = [(switch_time, 1.0), (switch_time + 0.2, float(rng.choice([0.45, 0.6, 1.6])))]
        scene = replace(scene, effects=[Light(gains, (left, top, left + 0.5, top + 0.5)), *scene.effects])
    label = TimedLabel(ABANDONED, scene.get_box(luggage, DURATION), drop_time, DURATION, is_reversible=has_owner)
    return Clip(
        f"synthetic {seed}", f"synthetic {seed % 2}", [jpeg for jpeg, _ in scene.iter_frames(FPS)], FPS, [label]
    )
