"""The scene that `sammi demo` plays: a station concourse in which a bag is abandoned and later collected."""

from dataclasses import replace

import numpy as np

from sammi.synthetic.actors import Actor, Bag
from sammi.synthetic.camera_effects import Noise
from sammi.synthetic.demo_background import HORIZON, draw_demo_background
from sammi.synthetic.pedestrian import Pedestrian
from sammi.synthetic.rendered_frame import Size
from sammi.synthetic.scene import Scene, Shadow
from sammi.synthetic.trajectories import make_drop_path, make_pickup_path

MIN_DURATION_SECONDS = 16.0  # the drop, the owner's exit and the collection must all fit
DROP_TIME_SECONDS = 5.0
COLLECTION_LEAD_SECONDS = 5.0

_PERSON_HEIGHT = 0.37  # fraction of the frame height, at the bottom row
_COAT_COLOURS = [
    (38, 70, 120),
    (176, 128, 70),
    (40, 104, 92),
    (58, 58, 66),
    (206, 160, 44),
    (112, 60, 104),
    (84, 130, 176),
]
_TROUSER_COLOURS = [(36, 40, 54), (52, 68, 100), (70, 62, 54), (28, 28, 32)]
_SKIN_COLOURS = [(232, 188, 158), (200, 148, 112), (150, 102, 72), (104, 70, 52)]
_HAIR_COLOURS = [(30, 24, 22), (74, 48, 30), (160, 120, 66), (130, 128, 126)]
_BAG_COLOURS = [(178, 34, 42), (22, 96, 150), (214, 104, 24), (30, 110, 84)]
_LANE_ROWS = (0.47, 0.51, 0.55, 0.59)  # far enough from the bag that no pedestrian counts as attending it


def make_demo_scene(seed: int = 0, size: Size = (768, 576), duration: float = 60.0) -> Scene:
    """Return a scene whose first and last frames are empty, so that it loops seamlessly.

    Actor 0 is the owner and actor 1 is the bag. Raises ValueError if `duration` is below `MIN_DURATION_SECONDS`.
    """
    if duration < MIN_DURATION_SECONDS:
        raise ValueError(
            f"the synthetic scene needs at least {MIN_DURATION_SECONDS:g} seconds, got duration={duration:g}"
        )
    rng = np.random.default_rng(seed)
    x, y = 0.38 + 0.08 * rng.random(), 0.8 + 0.06 * rng.random()
    entry_x, exit_x = (1.12, -0.12) if seed % 2 else (-0.12, 1.12)
    x = 1 - x if seed % 2 else x
    collection_time = duration - COLLECTION_LEAD_SECONDS
    departure_time, return_time = DROP_TIME_SECONDS + 0.5, collection_time - 0.5
    walk_seconds = min(5.0, (return_time - departure_time) / 2)
    drop_waypoints = [
        (0.3, entry_x, y + 0.04),
        (DROP_TIME_SECONDS - 0.5, x, y),
        (departure_time, x, y),
        (departure_time + walk_seconds, entry_x, y - 0.1),
    ]
    collection_waypoints = [
        (return_time - walk_seconds, entry_x, y - 0.1),
        (return_time, x, y),
        (collection_time + 0.4, x, y),
        (duration - 0.3, exit_x, y + 0.08),
    ]
    owner = _randomize_appearance(rng, Pedestrian(drop_waypoints + collection_waypoints))
    bag_offset = np.copysign(0.045, exit_x) * size[1] / size[0] * 4 / 3
    path = make_pickup_path(make_drop_path(owner, DROP_TIME_SECONDS, bag_offset), owner, collection_time, bag_offset)
    actors: list[Actor] = [owner, Bag(path, height=0.13, colour=_BAG_COLOURS[seed % len(_BAG_COLOURS)], texture=0.1)]
    start, crossing_count = 0.5, 0
    while start + (crossing_seconds := rng.uniform(9, 13)) < duration - 0.3:
        lane = _LANE_ROWS[crossing_count % len(_LANE_ROWS)]
        start_x, end_x = rng.permutation([-0.08, 1.08])
        actors.append(
            _randomize_appearance(
                rng, Pedestrian([(start, start_x, lane), (start + crossing_seconds, end_x, lane + rng.normal(0, 0.01))])
            )
        )
        start, crossing_count = start + rng.uniform(1.2, 3.2), crossing_count + 1
    return Scene(
        actors,
        [Noise(1.0, seed=seed)],
        duration=duration,
        size=size,
        background=draw_demo_background(size, seed),
        horizon=HORIZON,
        shadows=[Shadow(0.3, 0.12, darkness=0.16, softness=0.03)],
        reflectivity=0.13,
    )


def _randomize_appearance(rng: np.random.Generator, pedestrian: Pedestrian) -> Pedestrian:
    coat, trousers, skin, hair = (
        palette[rng.integers(len(palette))]
        for palette in (_COAT_COLOURS, _TROUSER_COLOURS, _SKIN_COLOURS, _HAIR_COLOURS)
    )
    return replace(
        pedestrian,
        height=_PERSON_HEIGHT * rng.uniform(0.93, 1.05),
        width_scale=rng.uniform(1, 1.2),
        colour=coat,
        trouser_colour=trousers,
        skin_colour=skin,
        hair_colour=hair,
        texture=0.08,
        seed=int(rng.integers(1000)),
    )
