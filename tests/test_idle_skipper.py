from functools import cache

import pytest

from sammi import Detector, FrameError, Rules
from sammi.idle_skipper import IdleSkipper
from sammi.synthetic import Noise, Pedestrian, Scene

FPS = 10
ENTRY_INDEX = 83  # the frame at which a person appears, between two samples and beside the line
GATE = {"name": "gate", "from": [0.5, 0], "to": [0.5, 1]}


@cache
def render_frames():
    person = Pedestrian([(ENTRY_INDEX / FPS, 0.36, 0.7), (ENTRY_INDEX / FPS + 2, 1.1, 0.7)], height=0.3)
    return [jpeg for jpeg, _ in Scene([person], [Noise()], duration=18, size=(320, 240)).iter_frames(FPS)]


def submit_frames(skipper, indexes):
    return [outcome for index in indexes for outcome in skipper.submit(index, render_frames()[index], index / FPS)]


def run_skipper(**settings):
    skipper = IdleSkipper(Detector(**settings))
    return submit_frames(skipper, range(len(render_frames()))) + skipper.flush()


def list_events(outcomes):
    rules = Rules(lines=[GATE])
    events = [event for _, result in outcomes if result for event in rules.update(result)]
    return sorted((event.type, event.phase, event.timestamp) for event in events)


def assert_same_events(outcomes, reference):
    """The periodic rules may run at other frames, which moves an event by up to their interval."""
    expected = [(*fields, pytest.approx(timestamp, abs=0.21)) for *fields, timestamp in list_events(reference)]
    assert "sammi.line.crossed" in [event_type for event_type, _, _ in expected]
    assert list_events(outcomes) == expected


def pack_outcomes(outcomes):
    return [(index, result and result.pack()) for index, result in outcomes]


def test_without_idle_fps_results_equal_those_of_process():
    detector = Detector()
    expected = [(index, detector.process(jpeg, index / FPS)) for index, jpeg in enumerate(render_frames())]
    assert pack_outcomes(run_skipper()) == pack_outcomes(expected)


@pytest.mark.parametrize("method", ["refined", "sammi", "zhu"])
def test_idle_frames_are_skipped_and_no_frame_with_person_is(method):
    outcomes, reference = run_skipper(method=method, idle_fps=1), run_skipper(method=method)
    assert [index for index, _ in outcomes] == list(range(len(render_frames())))
    skipped = {index for index, result in outcomes if result is None}
    assert len(skipped) >= 20
    assert skipped.isdisjoint(index for index, result in reference if result.blobs)
    assert_same_events(outcomes, reference)


def test_crossing_between_two_samples_is_reported(monkeypatch):
    monkeypatch.setattr("sammi.idle_monitor.MAX_LENGTH_CHANGE", 1)  # only the periodic sample finds the person
    assert_same_events(run_skipper(idle_fps=0.5), run_skipper())


@pytest.mark.parametrize("checkpoint_index", [40, 66, 85])
def test_restore_with_deferred_frames_resubmitted_gives_same_outcomes(checkpoint_index):
    detector = Detector(idle_fps=1)
    outcomes = submit_frames(IdleSkipper(detector), range(checkpoint_index))
    skipper = IdleSkipper(Detector.restore(detector.checkpoint()))
    outcomes += submit_frames(skipper, range(len(outcomes), len(render_frames()))) + skipper.flush()
    assert pack_outcomes(outcomes) == pack_outcomes(run_skipper(idle_fps=1))


def test_invalid_frame_in_idle_scene_is_reported_in_order():
    skipper = IdleSkipper(Detector(idle_fps=1))
    outcomes = submit_frames(skipper, range(64))
    assert skipper.deferred
    *earlier, (key, error) = skipper.submit("invalid", b"not a JPEG", 6.4)
    assert [index for index, _ in outcomes + earlier] == list(range(64))
    assert (key, type(error)) == ("invalid", FrameError)
