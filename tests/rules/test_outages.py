"""An abandoned object that is present or absent after an outage or a lens obstruction."""

from functools import cache

import pytest

from sammi import Detector, Rules
from sammi.synthetic import LensObstruction, Noise, Scene
from testkit.result_builders import summarize_events
from testkit.scenes import LEFT_BAG

ACTORS = {"bag": LEFT_BAG, "empty": [], "covered": []}
START, END = "object.abandoned start", "object.abandoned end"

mode_methods = pytest.mark.parametrize("method", ["refined", "sammi"])


@cache
def render_frames(view):
    obstructions = [LensObstruction((0, 0, 1, 1))] if view == "covered" else []
    scene = Scene(ACTORS[view], [*obstructions, Noise()], size=(320, 240), duration=60, fps=5)
    return [(scene.render_jpeg(time), time) for time in scene.get_timestamps()]


def select_frames(view, start, end, offset=0):
    return [(jpeg, time + offset) for jpeg, time in render_frames(view) if start <= time < end]


def collect_object_events(detector, *segments):
    rules, events = Rules(), []
    for segment in segments:
        for result in detector.process_many(segment):
            events += rules.update(result)
        detector, rules = Detector.restore(detector.checkpoint()), Rules.restore(rules.checkpoint())
    return summarize_events(events, "object")


@mode_methods
@pytest.mark.parametrize("outage", [600, 7200])
@pytest.mark.parametrize("outage_start", [12, 20])
def test_object_not_yet_due_before_outage_is_reported_after_it(method, outage, outage_start):
    segments = select_frames("bag", 0, outage_start), select_frames("bag", outage_start, 45, outage)
    assert collect_object_events(Detector(method=method), *segments) == [START]


@mode_methods
@pytest.mark.parametrize(
    ("outage", "view", "expected_ends"),
    [
        (600, "bag", []),
        (600, "empty", [f"{END} collected"]),
        (7200, "bag", []),
        (7200, "empty", [f"{END} collected"]),
        (400 * 86400, "bag", []),
        (400 * 86400, "empty", [f"{END} collected"]),
    ],
)
def test_alarm_after_outage_ends_only_if_object_is_gone(method, outage, view, expected_ends):
    after = select_frames(view, 45, 60, outage)
    assert collect_object_events(Detector(method=method), select_frames("bag", 0, 45), after[:2], after[2:]) == [
        START,
        *expected_ends,
    ]


@mode_methods
@pytest.mark.parametrize(("view", "expected_ends"), [("bag", []), ("empty", [f"{END} collected"])])
def test_alarm_after_long_obstruction_ends_only_if_object_is_gone(method, view, expected_ends):
    segments = select_frames("bag", 0, 45), select_frames("covered", 0, 40, 45), select_frames(view, 45, 60, 40)
    assert collect_object_events(Detector(method=method, absorb_after=60), *segments) == [START, *expected_ends]


@pytest.mark.parametrize("region", [(0, 0, 0.3, 1), (0.35, 0, 0.7, 1)], ids=["beside the bag", "over the bag"])
def test_model_rollback_keeps_timer_and_owner_of_object(region):
    # The model is snapshotted at 9 s, and restored at 13 s. The bag is unattended from about 8.5 s.
    covers = [LensObstruction(region, start=9, end=13), LensObstruction(start=13, end=15)]
    detector, rules = Detector(), Rules(abandoned_after=10)
    results = detector.process_many(Scene(LEFT_BAG, [*covers, Noise()], duration=24).iter_frames(3))
    (event,) = [event for result in results for event in rules.update(result) if "object" in event.type]
    assert sum(bool(result.view.obstructed) for result in results) >= 5
    assert (event.since, event.timestamp) == pytest.approx((6, 20.5), abs=1)
    assert event.details["track"] == 1
