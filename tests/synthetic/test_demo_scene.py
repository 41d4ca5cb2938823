import numpy as np
import pytest

from sammi.synthetic import make_demo_scene


@pytest.mark.parametrize(("seed", "duration"), [(0, 60), (1, 16), (2, 25), (3, 60)])
def test_demo_scene_drops_and_collects_bag_and_loops_seamlessly(seed, duration):
    scene = make_demo_scene(seed, (192, 144), duration)
    scene.effects = []
    bag = scene.actors[1]
    assert np.array_equal(scene.render_rgb(0), scene.render_rgb(duration - 0.1))
    assert (
        scene.get_box(bag, 3)
        != scene.get_box(bag, 5)
        == scene.get_box(bag, duration - 5)
        != scene.get_box(bag, duration - 3)
    )
    assert not scene.render_ground_truth(0.4).any()
    assert not scene.render_ground_truth(duration - 0.4).any()
