import io

import numpy as np
import pytest
from PIL import Image

from sammi import synthetic
from sammi.synthetic import (
    Bag,
    Pedestrian,
    Scene,
    Shadow,
    make_drop_path,
    make_pickup_path,
    make_random_scene,
    make_stationary_path,
    overlay_scene,
)

OWNER = Pedestrian([(0, -0.1, 0.7), (4, 0.5, 0.7), (6, 0.5, 0.7), (10, 1.1, 0.7)])


def compute_max_difference(first, second):
    return np.abs(first.astype(int) - second).max(axis=2)


def test_ground_truth_matches_rendered_pixels():
    white = np.full((240, 320, 3), 255)
    black = (0, 0, 0)
    pedestrian = Pedestrian(
        OWNER.path, colour=black, trouser_colour=black, skin_colour=black, hair_colour=black, texture=0
    )
    scene = Scene([pedestrian], background=white)
    for time in (1.3, 5, 8.1):
        brightness, ground_truth = scene.render_rgb(time)[..., 0], scene.render_ground_truth(time)
        assert np.count_nonzero(ground_truth) > 500
        assert brightness[ground_truth == 255].max() < 150
        assert brightness[ground_truth == 0].min() > 120


def test_shadows_are_labelled_as_shadows_and_reflections_as_background():
    plain_scene, shadow_scene, reflection_scene = (
        Scene([OWNER]),
        Scene([OWNER], shadows=[Shadow()]),
        Scene([OWNER], reflectivity=0.5),
    )
    shadow = shadow_scene.render_ground_truth(3) == 50
    assert shadow.sum() > 50
    assert (shadow_scene.render_rgb(3)[shadow] < plain_scene.render_rgb(3)[shadow]).mean() > 0.9
    assert np.array_equal(shadow_scene.render_ground_truth(3) == 255, plain_scene.render_ground_truth(3) == 255)
    assert compute_max_difference(reflection_scene.render_rgb(3), plain_scene.render_rgb(3)).max() > 20
    assert np.array_equal(reflection_scene.render_ground_truth(3), plain_scene.render_ground_truth(3))


def test_bag_follows_drop_and_pickup_paths():
    collector = Pedestrian([(15, 1.1, 0.7), (20, 0.5, 0.7), (25, -0.2, 0.7)])
    bag = Bag(make_pickup_path(make_drop_path(OWNER, 5), collector, 20))
    scene = Scene([OWNER, collector, bag])
    assert scene.get_box(bag, 2)[0] < scene.get_box(bag, 5)[0] > scene.get_box(bag, 23)[0]
    x, y, width, height = scene.get_box(bag, 12)
    assert scene.get_box(bag, 5) == scene.get_box(bag, 19.9) == (x, y, width, height)
    assert Image.fromarray(scene.render_ground_truth(12)).getbbox() == (x, y, x + width, y + height)
    assert not scene.render_ground_truth(26).any()


def test_first_frame_object_is_background_until_it_moves():
    scene = Scene([Bag(make_pickup_path(make_stationary_path(0.5, 0.7), OWNER, 6))])
    assert not scene.render_ground_truth(5).any()
    assert scene.render_ground_truth(7).any()


@pytest.mark.parametrize(
    "effect_class",
    [
        synthetic.Blur,
        synthetic.TimestampOverlay,
        synthetic.Clouds,
        synthetic.LensObstruction,
        synthetic.Flicker,
        synthetic.Foliage,
        synthetic.Infrared,
        synthetic.Noise,
        synthetic.CameraShift,
        synthetic.Rain,
        synthetic.Shake,
        synthetic.MovingLight,
        synthetic.Water,
    ],
)
def test_effect_is_deterministic_and_limited_to_its_interval(effect_class):
    rgb = np.random.default_rng(0).integers(40, 200, (77, 101, 3), np.uint8)
    effect = effect_class(start=1, end=4)
    assert compute_max_difference(effect(rgb, 2.5), rgb).max() > 2
    assert np.array_equal(effect(rgb, 2.5), effect_class(start=1, end=4)(rgb, 2.5))
    assert np.array_equal(effect(rgb, 0.9), rgb)
    assert np.array_equal(effect(rgb, 4), rgb)


def test_light_ramps_within_its_region():
    light = synthetic.Light([(1, 1), (3, 0.5)], (0, 0, 0.5, 1))
    rgb = np.full((100, 100, 3), 200, np.uint8)
    assert [light(rgb, time)[50, 10, 0] for time in (0, 2, 9)] == [200, 150, 100]
    assert light(rgb, 9)[50, 90, 0] == 200


def test_camera_shift_translates_ground_truth():
    fixed_scene, shifted_scene = Scene([OWNER]), Scene([OWNER], [synthetic.CameraShift(16, -8)])
    assert np.array_equal(shifted_scene.render_ground_truth(3)[:-8, 16:], fixed_scene.render_ground_truth(3)[8:, :-16])
    assert np.array_equal(shifted_scene.render_rgb(3)[:-8, 16:], fixed_scene.render_rgb(3)[8:, :-16])


def test_overlay_scene_composites_actors_onto_frames():
    frames = [(synthetic.encode_jpeg(np.full((90, 120), 200, np.uint8)), 5.0)]
    [(jpeg, time)] = overlay_scene(Scene([OWNER]), frames)
    pixels = np.asarray(Image.open(io.BytesIO(jpeg)))
    assert (pixels.shape, time) == ((90, 120, 3), 5.0)
    assert pixels[0, 0, 0] == 200
    assert pixels[45, 60, 0] < 100


def test_random_scenes_are_deterministic_and_distinct():
    scenes = [make_random_scene(seed, (96, 72)) for seed in range(40)]
    jpegs = [scene.render_jpeg(4) for scene in scenes]
    assert len(set(jpegs)) == 40
    assert make_random_scene(7, (96, 72)).render_jpeg(4) == jpegs[7]
    ground_truths = np.array([scene.render_ground_truth(4) for scene in scenes])
    assert set(np.unique(ground_truths)) <= {0, 50, 170, 255}
    assert 0.02 < (ground_truths == 255).mean() < 0.3
