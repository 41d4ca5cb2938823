from dataclasses import asdict

import numpy as np
import pytest

from sammi.jpeg import read_features
from sammi.result import ViewStatus
from sammi.scene.tamper.monitor import TamperMonitor
from sammi.serialization import deserialize_state, serialize_state
from sammi.synthetic import Blur, CameraShift, Infrared, LensObstruction, Light, Noise, Pedestrian, Rain, Scene, Shake

INTERVAL = {"start": 3, "end": 6}


def collect_transitions(frames, luma=6):
    """Return {timestamp: new status} for each change of the view's status."""
    monitor, transitions, previous = TamperMonitor(), {}, ViewStatus()
    for jpeg, time in frames:
        view = monitor.update(*read_features([jpeg], luma), time)
        if view != previous and not previous.relearned:
            transitions[time] = view.obstructed or view.relearned or "clear"
        previous = view
    return transitions


def render_frames(*effects, actors=(), duration=8):
    return Scene(actors, [*effects, Noise()], duration=duration, fps=5).iter_frames()


@pytest.mark.parametrize(
    ("effect", "cause"),
    [
        (LensObstruction(**INTERVAL), "covered"),
        (LensObstruction((0, 0.25, 1, 1), (130, 120, 100), **INTERVAL), "covered"),
        (LensObstruction((0.067, 0.067, 0.933, 0.933), (40, 40, 160), **INTERVAL), "covered"),
        (Light(12, **INTERVAL), "blinded"),
        (Blur(6, **INTERVAL), "defocused"),
    ],
)
def test_obstruction_cause_is_reported_within_one_second_and_clears(effect, cause):
    transitions = collect_transitions(render_frames(effect))
    assert list(transitions.values()) == [cause, "clear"]
    assert list(transitions) == pytest.approx([3.5, 6.2], abs=0.5)


@pytest.mark.parametrize("shift", [(16, 0), (0, -16), (12, 11), (120, 40)])
def test_camera_shift_is_reported_once_within_one_second(shift):
    transitions = collect_transitions(render_frames(CameraShift(*shift, start=3)))
    assert list(transitions.values()) == ["moved"]
    assert next(iter(transitions)) <= 4


def test_pan_is_reported_once_after_it_stops():
    transitions = collect_transitions(render_frames(CameraShift([(3, 0), (5, 150)])))
    assert list(transitions.values()) == ["moved"]
    assert 5 < next(iter(transitions)) <= 6.2


@pytest.mark.parametrize(
    "effects",
    [
        [Light(0.5, **INTERVAL)],
        [Light(0.12, **INTERVAL)],
        [Light(0.3, (0, 0, 0.6, 1), **INTERVAL)],
        [Infrared(0.6, **INTERVAL)],
        [Light(0.3), Rain(), Noise(6)],
        [Shake(5)],
        [CameraShift(2, start=3)],
        [CameraShift(16, start=3, end=3.3)],
        [LensObstruction((0, 0, 0.35, 1), **INTERVAL)],
    ],
)
def test_illumination_weather_and_jitter_cause_no_transition(effects):
    assert collect_transitions(render_frames(*effects)) == {}


def test_person_near_lens_causes_no_transition():
    pedestrian = Pedestrian([(1, -0.5, 1.9), (3, 0.5, 1.9), (9, 0.5, 1.9)], height=2.0)
    assert collect_transitions(render_frames(actors=[pedestrian])) == {}


def test_initially_covered_view_is_reported_as_revealed():
    assert list(collect_transitions(render_frames(LensObstruction(colour=(0, 0, 0), end=3))).values()) == ["revealed"]


def test_pedestrian_on_uniform_background_causes_no_transition():
    scene = Scene([Pedestrian([(1, -0.1, 0.8), (7, 1.1, 0.8)])], background=np.full((8, 8, 3), 120), duration=8, fps=5)
    assert collect_transitions(scene.iter_frames()) == {}


@pytest.mark.parametrize("luma", [1, 3, 15])
def test_obstruction_is_detected_with_any_luma_count(luma):
    assert list(collect_transitions(render_frames(LensObstruction(**INTERVAL)), luma).values()) == ["covered", "clear"]


@pytest.mark.parametrize("size", [(1, 1), (16, 16), (100, 8)])
def test_tiny_frame_causes_no_transition(size):
    assert (
        collect_transitions(Scene([], [LensObstruction(**INTERVAL)], size=size, duration=5, fps=2).iter_frames()) == {}
    )


def test_restore_before_every_frame_gives_same_statuses():
    uninterrupted, state, statuses = TamperMonitor(), asdict(TamperMonitor()), set()
    for jpeg, time in render_frames(LensObstruction(start=2, end=4), CameraShift(start=5)):
        (features,) = read_features([jpeg])
        restored = TamperMonitor(**deserialize_state("monitor", 1, serialize_state("monitor", 1, state)))
        statuses.add(view := uninterrupted.update(features, time))
        assert restored.update(features, time) == view
        state = asdict(restored)
    assert len(statuses) == 3


@pytest.mark.parametrize("name", ["Board", "Foliage", "traffic", "fall"])
def test_real_foliage_jitter_and_close_people_cause_no_transition(reference, name):
    files = sorted((reference / "footage" / "masks" / name / "input").iterdir())
    assert collect_transitions((file.read_bytes(), index / 25) for index, file in enumerate(files)) == {}
