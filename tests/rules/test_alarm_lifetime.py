"""When an object's alarm ends, tested on rendered frames through `Detector` and `Rules`."""

from functools import cache

import pytest

from sammi import Detector, Rules
from sammi.config.rules import RuleSettings
from sammi.synthetic import (
    Bag,
    Box,
    Light,
    Noise,
    Pedestrian,
    Scene,
    make_drop_path,
    make_pickup_path,
    make_stationary_path,
)
from testkit.result_builders import make_object, make_pedestrian, run_rules, summarize_events

START, END = "object.abandoned start", "object.abandoned end"
BAG_AREA = [(0.3, 0.5), (0.7, 0.5), (0.7, 0.95), (0.3, 0.95)]
COLLECTED_AT = 55

mode_methods = pytest.mark.parametrize("method", ["refined", "sammi"])


@cache
def render_frames(collected=False, pedestrian_at=None, dimmed=False):
    """Return 65 s at 5 fps in which a bag is put down at 6 s."""
    owner = Pedestrian([(2, -0.1, 0.8), (5, 0.5, 0.8), (6.5, 0.5, 0.8), (10, 1.1, 0.8)], height=0.5)
    path = make_drop_path(owner, 6)
    actors = [owner, Bag([*path[:-1], (COLLECTED_AT, *path[-1][1:])] if collected else path, height=0.16)]
    if crossing_at := COLLECTED_AT if collected else pedestrian_at:
        actors.append(Pedestrian([(crossing_at - 3, -0.1, 0.85), (crossing_at + 3, 1.1, 0.85)], height=0.5))
    effects = [Light(0.6, start=45)] if dimmed else []
    scene = Scene(actors, [*effects, Noise()], size=(320, 240), duration=65, fps=5)
    return [(scene.render_jpeg(time), time) for time in scene.get_timestamps()]


def process_frames(detector, rules, frames, start=0, end=65, offset=0):
    results = (detector.process(jpeg, time + offset) for jpeg, time in frames if start <= time < end)
    return [event for result in results for event in rules.update(result) if "object" in event.type]


@mode_methods
@pytest.mark.parametrize("options", [{}, {"pedestrian_at": 36}])
def test_alarm_past_absorb_after_stays_open(method, options):
    detector, rules = Detector(method=method, absorb_after=30), Rules(abandoned_after=10)
    (start,) = process_frames(detector, rules, render_frames(**options))
    assert [(candidate.subject, candidate.reported) for candidate in rules.candidates] == [(start.subject, True)]


def test_absorbed_alarm_after_light_change_stays_open():
    events = process_frames(Detector(absorb_after=30), Rules(abandoned_after=10), render_frames(dimmed=True))
    assert summarize_events(events) == [START]


@mode_methods
@pytest.mark.parametrize("background_seconds", [0, 200], ids=["background expired", "background retained"])
def test_absorbed_object_taken_later_ends_as_collected(method, background_seconds):
    detector, rules = Detector(method=method, absorb_after=30), Rules(abandoned_after=10)
    frames = render_frames(collected=True)
    process_frames(detector, rules, [(frames[0][0], second) for second in range(background_seconds)], end=200)
    events = process_frames(detector, rules, frames, end=48, offset=background_seconds)
    detector, rules = Detector.restore(detector.checkpoint()), Rules.restore(rules.checkpoint())
    events += process_frames(detector, rules, frames, start=48, offset=background_seconds)
    assert summarize_events(events) == [START, f"{END} collected"]
    assert COLLECTED_AT <= events[1].timestamp - background_seconds < COLLECTED_AT + 6


@mode_methods
def test_absorbed_object_taken_during_outage_ends_as_collected(method):
    detector, rules = Detector(method=method, absorb_after=30), Rules(abandoned_after=10)
    frames = render_frames(collected=True)
    events = process_frames(detector, rules, frames, end=48) + process_frames(detector, rules, frames, 59, offset=7200)
    assert summarize_events(events) == [START, f"{END} collected"]


def test_object_absorbed_during_snooze_is_reported_after_it():
    rules = Rules(abandoned_after=10, snoozed_until="1970-01-01T00:00:50Z")
    (event,) = process_frames(Detector(absorb_after=30), rules, render_frames())
    assert (event.phase, event.timestamp) == ("start", pytest.approx(50, abs=0.5))


@pytest.mark.parametrize("dismissed_at", [26, 48], ids=["in the foreground", "absorbed"])
def test_dismiss_ends_alarm_once_and_object_is_not_reported_again(dismissed_at):
    detector, rules, frames = Detector(absorb_after=30), Rules(abandoned_after=10), render_frames()
    (start,) = process_frames(detector, rules, frames, end=dismissed_at)
    (end,) = rules.dismiss(start.subject, dismissed_at)
    assert (end.phase, end.reason, end.subject) == ("end", "dismissed", start.subject)
    assert rules.dismiss(start.subject, dismissed_at) == rules.candidates == []
    assert process_frames(detector, rules, frames, start=dismissed_at) == []


@pytest.mark.parametrize("changed_at", [26, 48], ids=["in the foreground", "absorbed"])
@pytest.mark.parametrize("change", [{"ignore": [BAG_AREA]}, {"min_size": 0.05}, {"min_object_size": 0.05}])
def test_settings_that_exclude_object_end_alarm_as_reconfigured(change, changed_at):
    detector, rules, frames = Detector(absorb_after=30), Rules(abandoned_after=10), render_frames()
    events = process_frames(detector, rules, frames, end=changed_at)
    events += rules.configure(RuleSettings(abandoned_after=10, **change), changed_at)
    events += process_frames(detector, rules, frames, start=changed_at)
    assert summarize_events(events, "object") == [START, f"{END} reconfigured"]


def test_settings_that_do_not_exclude_object_keep_alarm_open():
    detector, rules, frames = Detector(), Rules(abandoned_after=10), render_frames()
    events = process_frames(detector, rules, frames, end=26)
    events += rules.configure(RuleSettings(ignore=[[(0, 0), (0.2, 0), (0, 0.2)]], min_size=0.002), 26)
    assert summarize_events(events + process_frames(detector, rules, frames, start=26, end=40), "object") == [START]


def test_method_change_ends_alarm_as_reconfigured():
    detector, rules, frames = Detector(), Rules(abandoned_after=10), render_frames()
    events = process_frames(detector, rules, frames, end=26)
    detector.configure(method="sammi")
    assert summarize_events(events + process_frames(detector, rules, frames, start=26, end=40)) == [
        START,
        f"{END} reconfigured",
    ]


def test_ignored_area_over_person_ends_zone_events_as_reconfigured():
    zones = [{"name": "hall", "polygon": BAG_AREA, "loitering_after": 2}]
    rules, actors = Rules(zones=zones), [make_pedestrian((0, 20, 400), (4, 320, 400), (99, 320, 400))]
    run_rules(rules, actors, 10)
    events = rules.configure(RuleSettings(zones=zones, ignore=[BAG_AREA]), 10) + run_rules(rules, actors, 20, start=10)
    assert summarize_events(events, "zone") == ["zone.loitering end reconfigured", "zone.occupied end reconfigured"]


def test_new_object_among_seventy_larger_open_alarms_is_reported():
    boxes = [(24 + 60 * (index % 10), 64 + 48 * (index // 10), 32, 32) for index in range(70)]
    actors = [make_object(box, 1 + index // 35 * 15) for index, box in enumerate(boxes)] + [
        make_object((300, 400, 24, 24), 32)
    ]
    events = run_rules(Rules(abandoned_after=5), actors, 45, fps=2)
    assert summarize_events(events, "object") == [START] * 71


@pytest.mark.parametrize("outage_start", [24.5, 26])
def test_removal_not_yet_due_before_outage_is_reported_after_it(outage_start):
    remover = Pedestrian([(16, -0.1, 0.8), (19, 0.5, 0.8), (20.5, 0.5, 0.8), (23, 1.1, 0.8)], height=0.5)
    scene = Scene(
        [remover, Box(make_pickup_path(make_stationary_path(0.56, 0.8), remover, 20, 0.06), height=0.16)],
        [Noise()],
        size=(320, 240),
        duration=40,
        fps=5,
    )
    frames = [(scene.render_jpeg(time), time) for time in scene.get_timestamps()]
    detector, rules = Detector(), Rules(removed_after=10)
    assert process_frames(detector, rules, frames, end=outage_start) == []
    assert summarize_events(process_frames(detector, rules, frames, start=outage_start, offset=7200)) == [
        "object.removed start"
    ]
