"""Detections and false positives of the default method, on held-out synthetic scenes."""

import numpy as np
import pytest

from sammi import Detector, Rules
from sammi.synthetic import (
    Bag,
    Box,
    Car,
    Clouds,
    Foliage,
    Haze,
    Headlights,
    Infrared,
    Light,
    Noise,
    Pedestrian,
    Scene,
    Shadow,
    Shake,
    Shape,
    Snow,
    Water,
    make_demo_scene,
    make_stationary_path,
)
from sammi.synthetic.textures import draw_default_background

ILLUMINATION_CHANGES = {
    "lamp off": [Light([(6, 1), (6.2, 0.5)])],
    "lamp on": [Light([(6, 0.45), (6.01, 1)], warmth=0.15)],
    "half the view": [Light([(6, 1), (6.3, 0.5)], (0.3, 0, 1, 1))],
    "exposure": [Light([(6, 1), (6.01, 1.4), (11, 0.9)])],
    "clouds": [Clouds()],
    "infrared": [Infrared(start=6)],
    "dawn": [Infrared(end=6)],
}


def run_detector(scene, **settings):
    """Return (result, ground-truth mask) for each frame of `scene`."""
    detector = Detector(**settings)
    return [
        (detector.process(jpeg, time), ground_truth == 255) for jpeg, time, ground_truth in scene.iter_labelled_frames()
    ]


def compute_f_measure(frames, start=0.0, end=np.inf):
    pairs = [(result.mask(), ground_truth) for result, ground_truth in frames if start <= result.timestamp < end]
    return (
        2
        * sum((predicted & ground_truth).sum() for predicted, ground_truth in pairs)
        / sum(a.sum() + b.sum() for a, b in pairs)
    )


def make_crossing_pedestrian(start, seconds=4.0, y=0.85, **appearance):
    return Pedestrian([(start, -0.1, y), (start + seconds, 1.1, y)], **appearance)


def find_stationary_blob(result, box):
    x, y = box[0] + box[2] / 2, box[1] + box[3] / 2
    (blob,) = [b for b in result.blobs if b.settled and 0 < x - b.box[0] < b.box[2] and 0 < y - b.box[1] < b.box[3]]
    return blob


def test_mask_has_sub_block_resolution_and_excludes_shadows():
    frames = run_detector(
        Scene([make_crossing_pedestrian(1)], [Noise()], duration=5, shadows=[Shadow(0.8, -0.25, 0.4)])
    )
    assert compute_f_measure(frames) > 0.88


@pytest.mark.parametrize("change", ILLUMINATION_CHANGES)
def test_illumination_change_yields_no_foreground(change):
    frames = run_detector(Scene([], [*ILLUMINATION_CHANGES[change], Noise()], duration=14))
    assert np.mean([result.mask().mean() for result, _ in frames]) < 0.001
    assert not any(blob.settled for result, _ in frames for blob in result.blobs)


@pytest.mark.parametrize("change", ILLUMINATION_CHANGES)
def test_illumination_change_preserves_ages_and_detects_entering_pedestrian(change):
    bag = Bag(make_stationary_path(0.6, 0.55, start=2), height=0.15)
    scene = Scene([bag, make_crossing_pedestrian(5.6, y=0.98)], [*ILLUMINATION_CHANGES[change], Noise()], duration=14)
    frames = run_detector(scene)
    assert compute_f_measure(frames, 6, 9) > 0.8
    last_result = frames[-1][0]
    assert find_stationary_blob(last_result, scene.get_box(bag, 13)).age == pytest.approx(
        last_result.timestamp - 2, abs=1.5
    )
    assert np.median(last_result.ages) == pytest.approx(last_result.timestamp)


@pytest.mark.parametrize(
    "dynamic_background",
    [
        {"background_effects": [Foliage((0, 0, 0.7, 0.6))]},
        {"background_effects": [Water((0, 0.5, 1, 1))]},
        {"effects": [Shake(4), Noise()]},
    ],
    ids=["foliage", "water", "shake"],
)
def test_pedestrian_is_detected_over_dynamic_background(dynamic_background):
    assert (
        compute_f_measure(run_detector(Scene([make_crossing_pedestrian(5)], duration=9, **dynamic_background)), 3) > 0.8
    )


def test_pedestrians_in_first_frame_leave_no_ghost():
    people = [
        Pedestrian([(0, x, 0.8), (2, x, 0.8), (5, x + 1, 0.8)], seed=seed) for seed, x in enumerate((0.2, 0.5, 0.8))
    ]
    frames = run_detector(Scene(people, [Noise()], duration=9))
    assert [result.blobs for result, _ in frames if result.timestamp > 7] == [[]] * 19


def test_removed_object_is_reported_as_uncovered():
    box = Box(make_stationary_path(0.5, 0.7, end=20), height=0.2)
    scene = Scene([box], [Noise()], duration=26, fps=5)
    last_result = run_detector(scene)[-1][0]
    (region,) = last_result.uncovered
    assert not last_result.blobs
    assert region.box == pytest.approx(scene.get_box(box, 0), abs=16)
    assert (region.age, region.background_age) == pytest.approx((5.6, 20), abs=1)


def test_object_age_is_preserved_through_occlusions():
    bag = Bag(make_stationary_path(0.5, 0.7, start=3))
    pedestrians = [make_crossing_pedestrian(6 + 2.5 * index, y=0.76, seed=index) for index in range(12)]
    scene = Scene([bag, *pedestrians], [Noise()], duration=40, fps=5)
    last_result = run_detector(scene)[-1][0]
    blob = find_stationary_blob(last_result, scene.get_box(bag, 39))
    assert blob.age == pytest.approx(last_result.timestamp - 3, abs=1.5)
    assert blob.outline > 0.5


def test_identical_object_at_same_position_starts_at_age_zero():
    bags = [Bag(make_stationary_path(0.5, 0.7, start=start, end=start + 40), height=0.2) for start in (5, 65)]
    corner = Light([(20, 1), (22, 0.7)], (0.4, 0.45, 0.6, 0.75))
    scene = Scene(bags, [corner, Noise()], duration=75, fps=3)
    last_result = run_detector(scene)[-1][0]
    assert max(blob.age for blob in last_result.blobs) == pytest.approx(last_result.timestamp - 65, abs=1.5)


def test_single_block_object_is_detected():
    box = Box(make_stationary_path(0.52, 0.71, start=2), height=8 / 240, colour=(50, 45, 45))
    scene = Scene([box], [Noise()], duration=8)
    assert find_stationary_blob(run_detector(scene)[-1][0], scene.get_box(box, 7)).age == pytest.approx(5.9, abs=0.5)


def make_white_box_scene(floor_level):
    """Return a scene in which a plain white square appears at 3 s, on a floor of grey level `floor_level`."""
    box = Shape(make_stationary_path(0.52, 0.71, start=3), height=0.2, colour=(250, 250, 250), texture=0, seed=11)
    background = draw_default_background((320, 240), 0).astype(float)
    background[120:] += floor_level - background[120:].mean(axis=(0, 1))
    return Scene([box], [Noise()], duration=20, fps=5, background=background)


@pytest.mark.parametrize("floor_level", [170, 190, 205])
def test_white_box_on_light_floor_stays_foreground(floor_level):
    assert compute_f_measure(run_detector(make_white_box_scene(floor_level)), 15) > 0.8


def test_white_box_on_light_floor_raises_abandoned_alarm():
    scene, rules = make_white_box_scene(170), Rules(abandoned_after=5)
    events = [event for result, _ in run_detector(scene) for event in rules.update(result)]
    (alarm,) = [event for event in events if event.type == "sammi.object.abandoned"]
    assert alarm.box == pytest.approx(scene.get_box(scene.actors[0], 10), abs=8)


def test_pedestrian_in_haze_and_snow_is_detected():
    scene = Scene([make_crossing_pedestrian(2)], [Haze(0.12, 0.2), Snow(), Noise(1)], duration=6)
    assert compute_f_measure(run_detector(scene), 2) > 0.8


def test_headlight_beam_is_excluded_from_mask():
    car = Car([(1, -0.3, 0.7), (5, 1.3, 0.7)])
    assert compute_f_measure(run_detector(Scene([car], [Headlights(heading=0), Noise()], duration=5))) > 0.8


def test_jpeg_quality_change_yields_no_foreground():
    scene, detector = Scene([], [Noise()], duration=10), Detector()
    for time in scene.get_timestamps():
        scene.quality = (95, 30, 60, 35, 85)[int(time / 2)]
        assert not detector.process(scene.render_jpeg(time), time).blobs


def test_checkpoint_of_demo_scene_is_below_270_kb():
    detector = Detector()
    detector.process_many(make_demo_scene(0, (768, 576), 20).iter_frames(fps=5))
    assert len(detector.checkpoint()) < 270_000
