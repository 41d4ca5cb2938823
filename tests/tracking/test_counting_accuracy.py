"""Holds the crossing score: on rendered scenes always, and on the labelled footage where it is present."""

import random
from collections import Counter
from contextlib import suppress

import pytest

from sammi import Detector
from sammi.config.camera import CameraSettings
from sammi.evaluation.crossing_metrics import summarize_crossings
from sammi.evaluation.track_dataset import find_track_sequences, read_track_labels
from sammi.evaluation.track_metrics import count_crossings, detect_sequence, run_tracker
from sammi.synthetic import Car, Noise, Pedestrian, Scene, Shape

MIN_SYNTHETIC_F1 = 0.95
MIN_FOOTAGE_F1 = 0.84  # at 5 fps


def pick_colour(rng):
    return tuple(rng.randrange(20, 120) for _ in range(3))


def make_groups(rng):
    """Return one person alone, and then groups of two and three whose outlines touch, in both directions."""
    actors = []
    for index, count in enumerate((1, 2, 3, 2, 3)):
        start, y, ends = 1 + 3 * index, rng.uniform(0.78, 0.95), (-0.3, 1.3)[:: 1 - 2 * (index % 2)]
        for member in range(count):
            path = [
                (time, x + 0.08 * member, y - 0.02 * member) for time, x in zip((start, start + 9), ends, strict=True)
            ]
            actors.append(Pedestrian(path, height=0.4, colour=pick_colour(rng), seed=len(actors)))
    return Scene(actors, [Noise()], duration=23, fps=5, horizon=0.1)


def make_overhead_view(rng):
    """Return people seen from above, who pass each other in three lanes."""
    actors = []
    for index in range(9):
        start, x, ends = 1 + 1.5 * index, (0.15, 0.4, 0.6)[index % 3], (-0.1, 1.25)[:: 1 - 2 * (index % 2)]
        path = [(start, x, ends[0]), (start + 4, x, ends[1])]
        actors.append(Shape(path, height=0.2, aspect=1.3, colour=pick_colour(rng), seed=index, deformation_rate=0.3))
    return Scene(actors, [Noise()], duration=18, fps=5)


def make_street(rng):
    """Return cars in two lanes, with pedestrians on the near side."""
    actors = []
    for index in range(6):
        start, y, ends = 1 + 2.5 * index, (0.4, 0.62)[index % 2], (-0.3, 1.3)[:: 1 - 2 * (index % 2)]
        actors.append(Car([(start, ends[0], y), (start + 3, ends[1], y)], colour=pick_colour(rng)))
    actors += [Pedestrian([(start, -0.1, 0.95), (start + 8, 1.1, 0.95)], height=0.25) for start in (1, 8)]
    return Scene(actors, [Noise()], duration=18, fps=10)


def make_road(rng):
    """Return cars that approach in two lanes. Their wheels enter the frame first, as separate blobs."""
    actors = []
    for index in range(12):
        start, x = 1 + 1.1 * index + 0.4 * rng.random(), (0.36, 0.62)[index % 2]
        path = [(start, x, -0.05), (start + 3.5, x + rng.uniform(-0.03, 0.03), 1.3)]
        actors.append(Car(path, height=0.2, aspect=1.3, colour=pick_colour(rng)))
    return Scene(actors, [Noise()], duration=18, fps=8)


def make_runners(rng):
    """Return people who run at two of their heights per second."""
    paths = [[(start, -0.1, 0.85), (start + 2.7, 1.1, 0.85)] for start in range(1, 17, 2)]
    return Scene(
        [Pedestrian(path, height=0.3, colour=pick_colour(rng)) for path in paths], [Noise()], duration=19, fps=5
    )


@pytest.mark.parametrize("make_scene", [make_groups, make_runners, make_overhead_view, make_street, make_road])
def test_crossing_f1_on_synthetic_scene_stays_above_minimum(make_scene):
    scene, detector = make_scene(random.Random(1)), Detector()
    run = run_tracker((detector.process(*frame) for frame in scene.iter_frames()), CameraSettings())
    labels = {}
    for number, time in enumerate(scene.get_timestamps(), 1):
        for index, actor in enumerate(scene.actors):
            with suppress(ValueError):  # it is not in view
                labels.setdefault(number, {})[index] = scene.get_box(actor, time)
    scores = summarize_crossings(count_crossings(run, labels))
    assert scores["found"] > 20 and scores["f"] >= MIN_SYNTHETIC_F1, scores


def test_box_of_thin_person_reaches_head_and_feet():
    person = Pedestrian([(1, -0.1, 0.9), (7, 1.1, 0.9)], height=0.4)
    scene, detector = Scene([person], [Noise()], duration=6, fps=5), Detector()
    run = run_tracker((detector.process(*frame) for frame in scene.iter_frames()), CameraSettings())
    for number, time in list(enumerate(scene.get_timestamps(), 1))[15:]:
        ((_, top, _, height),) = run.boxes[number].values()
        _, expected_top, _, expected_height = scene.get_box(person, time)
        assert (top, top + height) == pytest.approx((expected_top, expected_top + expected_height), abs=6)


def test_crossing_f1_on_labelled_footage_stays_above_minimum(reference):
    counts, settings = Counter(), CameraSettings(max_fps=5)
    for sequence in find_track_sequences(reference / "footage" / "counting"):
        run = run_tracker(detect_sequence(sequence, settings), settings)
        counts.update(count_crossings(run, read_track_labels(sequence.label_path)))
    assert counts["found"] + counts["missed"] == 434
    assert summarize_crossings(counts)["f"] >= MIN_FOOTAGE_F1, counts
