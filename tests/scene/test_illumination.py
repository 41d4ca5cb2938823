"""The background must remain valid after an illumination change, including where it was occluded."""

import numpy as np
import pytest
from PIL import Image

from sammi import Detector
from sammi.synthetic import Bag, Infrared, Light, Noise, Pedestrian, Scene, make_stationary_path
from sammi.synthetic.camera_effects import Effect
from sammi.tracking.geometry import intersection_area

CHANGES = {
    "a lamp on half the view goes off": [Light([(6, 1), (6.01, 0.5)], (0.3, 0, 1, 1))],
    "a lamp on half the view comes on": [Light([(6, 0.55), (6.01, 1)], (0.3, 0, 1, 1))],
    "a lamp on the floor alone": [Light([(6, 1), (6.01, 0.6)], (0, 0.45, 1, 1))],
    "glare that fades": [Light([(6, 1), (6.01, 1.7), (8, 1.2), (10, 1)])],
    "temporary night mode": [Light([(4.9, 1), (5, 2), (5.3, 1)]), Infrared(start=5, end=9)],
}


def run_detector(scene):
    detector = Detector()
    return detector, detector.process_many(scene.iter_frames(10))


def compute_max_background_error(detector, effects, duration):
    """Return the largest difference, in grey levels, from the background of the final empty scene."""
    reference = Detector()
    reference.process(Scene([], effects).render_jpeg(duration), 0)
    return np.abs(detector.background().mean(axis=2) - reference.background().mean(axis=2)).max()


@pytest.mark.parametrize("change", CHANGES)
def test_occluded_background_is_compensated_and_leaves_no_ghost(change):
    scene = Scene(
        [Bag(make_stationary_path(0.6, 0.75, start=2, end=12), height=0.18)], [*CHANGES[change], Noise()], duration=13
    )
    _, results = run_detector(scene)
    # Glare clips the bag's red, so its centre may create a new mode. Its other blocks keep their age.
    assert max(blob.age for blob in results[115].blobs) == pytest.approx(9.5, abs=1.5)
    assert results[122].blobs == []


@pytest.mark.parametrize("change", CHANGES)
def test_pedestrians_during_illumination_change_do_not_corrupt_background(change):
    people = [Pedestrian([(3 + n, -0.1, y), (8 + n, 1.1, y)], seed=n) for n, y in enumerate((0.6, 0.8, 0.95))]
    effects = [*CHANGES[change], Noise()]
    detector, results = run_detector(Scene(people, effects, duration=12))
    assert not any(result.blobs for result in results[110:])
    assert compute_max_background_error(detector, effects, 12) < 40


class InfraredPattern(Effect):
    """A surface that shows another pattern under infrared, as many dyes do."""

    def draw(self, frame, time):
        grey_levels = np.random.default_rng(0).integers(40, 220, (12, 20), np.uint8)
        frame.image.paste(Image.fromarray(grey_levels).resize((100, 60)).convert("RGB"), (30, 40))


def test_texture_that_infrared_changes_is_relearned_and_bag_is_not():
    bag = Bag(make_stationary_path(0.7, 0.8, start=1), height=0.18)
    scene = Scene([bag], [Infrared(start=5), InfraredPattern(start=5), Noise()], duration=12)
    _, results = run_detector(scene)
    (blob,) = results[-1].blobs
    assert intersection_area(blob.box, scene.get_box(bag, 12)) > 0.6 * blob.area
    assert blob.age == pytest.approx(11, abs=1.5)
