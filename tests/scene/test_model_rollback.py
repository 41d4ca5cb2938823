"""A lens cover that fades in and out must not change the scene model."""

from functools import cache

import numpy as np
import pytest

from sammi import Detector
from sammi.synthetic import Bag, Light, Noise, Scene, encode_jpeg

FPS = 10
SCENE = Scene([Bag([(3, 0.5, 0.75), (99, 0.5, 0.75)])], [Noise()], size=(320, 240), duration=16, fps=FPS)
COLOURS = [(6, 6, 6), (252, 252, 252), (150, 80, 60)]


@cache
def render_covered_frames(colour, fade_seconds):
    """Return frames that are fully covered from 8 s to 11 s, with a fade of `fade_seconds` on each side."""

    def render_frame(time):
        opacity = np.interp(time, [8 - fade_seconds, 8, 11, 11 + fade_seconds], [0, 1, 1, 0])
        return encode_jpeg((SCENE.render_rgb(time) * (1 - opacity) + np.array(colour) * opacity).astype(np.uint8), 80)

    return [(render_frame(time), time) for time in SCENE.get_timestamps()]


@pytest.mark.parametrize("method", ["refined", "sammi"])
@pytest.mark.parametrize("fade_seconds", [0.01, 1])
@pytest.mark.parametrize("colour", COLOURS)
def test_object_age_is_preserved_after_cover_is_removed(colour, fade_seconds, method):
    results = Detector(method=method).process_many(render_covered_frames(colour, fade_seconds))
    assert results[10 * FPS].view.obstructed
    assert not results[13 * FPS].view.obstructed
    [bag] = (blob for blob in results[-1].blobs if blob.area > 256)
    assert bag.age == pytest.approx(13, abs=0.3)
    assert bag.outline > 0.5


@pytest.mark.parametrize("method", ["refined", "sammi", "zhu"])
def test_restore_at_every_frame_of_obstruction_gives_same_results(method):
    uninterrupted, restored = Detector(method=method), Detector(method=method)
    for jpeg, time in render_covered_frames(COLOURS[0], 1):
        assert restored.process(jpeg, time).pack() == uninterrupted.process(jpeg, time).pack()
        restored = Detector.restore(restored.checkpoint())


def test_obstruction_clears_when_view_returns_dimmer():
    dimmed = Scene([], [Light([(8, 1), (8.1, 0.02), (11, 0.02), (11.1, 0.5)]), Noise()], duration=13, fps=FPS)
    results = Detector().process_many(dimmed.iter_frames())
    assert results[10 * FPS].view.obstructed
    assert not any(result.view.obstructed for result in results[12 * FPS :])


def test_unstable_view_after_cover_removal_does_not_reset_model():
    frames = list(render_covered_frames(COLOURS[0], 0.01))
    for index in range(11 * FPS + 1, 12 * FPS):
        tiles = np.random.default_rng(index).integers(0, 256, (20, 27, 3), np.uint8)
        frames[index] = encode_jpeg(tiles.repeat(12, 0).repeat(12, 1)[:, :320].copy(), 80), frames[index][1]
    assert not any(result.view.relearned for result in Detector().process_many(frames))
