"""Lines near the frame's border, tested on rendered frames."""

import pytest

from sammi import Detector, Rules
from sammi.synthetic import Noise, Pedestrian, Scene

WIDTH, HEIGHT = 320, 240
# The pedestrian's positions outside and inside the frame.
PATHS = {
    "left": ((-0.15, 0.8), (0.5, 0.8)),
    "right": ((1.15, 0.8), (0.5, 0.8)),
    "top": ((0.5, -0.05), (0.5, 0.7)),
    "bottom": ((0.5, 1.5), (0.5, 0.7)),
}


def create_line(border, distance):
    """Return a line `distance` pixels from `border` whose right side is toward the frame's centre."""
    x, y = distance / WIDTH, distance / HEIGHT
    start, end = {
        "left": ((x, 1), (x, 0)),
        "right": ((1 - x, 0), (1 - x, 1)),
        "top": ((0, y), (1, y)),
        "bottom": ((1, 1 - y), (0, 1 - y)),
    }[border]
    return {"name": str(distance), "from": start, "to": end}


def count_crossings(path, lines, fps):
    scene = Scene([Pedestrian(path, height=0.45)], [Noise()], size=(WIDTH, HEIGHT), duration=path[-1][0] + 2)
    detector, rules = Detector(), Rules(lines=lines)
    for frame in scene.iter_frames(fps):
        rules.update(detector.process(*frame))
    return rules.line_counts


@pytest.mark.parametrize("fps", [5, 15])
@pytest.mark.parametrize("border", PATHS)
def test_line_near_border_counts_entry_and_exit(border, fps):
    outside, inside = PATHS[border]
    lines = [create_line(border, distance) for distance in (3, 10, 20)]
    counts = count_crossings([(1, *outside), (4, *inside), (7, *outside)], lines, fps)
    assert counts == {line["name"]: {"left": 1, "right": 1} for line in lines}


def test_line_near_border_does_not_count_pedestrian_who_passes_along_it():
    counts = count_crossings([(1, -0.15, 0.85), (6, 1.15, 0.85)], [create_line("bottom", 10)], 5)
    assert counts == {"10": {"left": 0, "right": 0}}
