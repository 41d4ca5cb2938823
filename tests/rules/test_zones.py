import pytest

from sammi import Rules
from sammi.config.rules import RuleSettings
from testkit.result_builders import generate_results, make_pedestrian, run_rules, summarize_events

DOOR = {"name": "door", "polygon": [[0.4, 0.5], [0.7, 0.5], [0.7, 0.9], [0.4, 0.9]], "loitering_after": 20}
LOITERER = make_pedestrian((0, 20, 300), (4, 320, 300), (40, 320, 300), (44, 620, 300))


def test_crossing_zone_gives_one_occupied_event_and_one_visit():
    rules, events, visits = Rules(zones=[DOOR]), [], []
    for result in generate_results([make_pedestrian((0, 20, 300), (8, 620, 300))], 12):
        events += rules.update(result)
        visits += rules.finished_visits
    assert summarize_events(events, "zone") == ["zone.occupied start", "zone.occupied end empty"]
    assert [(visit.zone, visit.track_id) for visit in visits] == [("door", 1)]
    assert visits[0].duration_seconds == pytest.approx(192 / 75, abs=0.4)


def test_track_with_ground_point_outside_zone_emits_no_event():
    assert (
        summarize_events(run_rules(Rules(zones=[DOOR]), [make_pedestrian((0, 20, 460), (8, 620, 460))], 12), "zone")
        == []
    )


def test_stationary_track_emits_loitering():
    events = [event for event in run_rules(Rules(zones=[DOOR]), [LOITERER], 50) if "zone" in event.type]
    assert summarize_events(events) == [
        "zone.occupied start",
        "zone.loitering start",
        "zone.loitering end left",
        "zone.occupied end empty",
    ]
    assert events[1].timestamp - events[1].since == pytest.approx(20, abs=0.3)
    assert events[1].details == {"zone": "door", "track": 1, "label": "person"}


def test_consecutive_short_visits_emit_no_loitering():
    people = [make_pedestrian((start, 20, 300), (start + 8, 620, 300)) for start in range(0, 60, 2)]
    summaries = summarize_events(run_rules(Rules(zones=[DOOR]), people, 70), "zone")
    assert [line for line in summaries if "update" not in line] == ["zone.occupied start", "zone.occupied end empty"]


def test_occupancy_change_emits_update():
    rules = Rules(zones=[DOOR])
    events = run_rules(rules, [LOITERER, make_pedestrian((5, 620, 420), (8, 400, 420), (40, 400, 420))], 15)
    assert [event.details["count"] for event in events if event.type == "sammi.zone.occupied"] == [1, 2]
    assert rules.occupancy == {"door": 2}


def test_jitter_at_zone_edge_gives_one_occupied_event():
    jitter = [(4 + step / 2, 256 + (-10 if step % 2 else 10), 300) for step in range(20)]
    events = run_rules(Rules(zones=[DOOR]), [make_pedestrian((0, 20, 300), *jitter, (18, 20, 300))], 22)
    assert summarize_events(events, "zone") == ["zone.occupied start", "zone.occupied end empty"]


def test_configure_ends_zone_events_only_if_zone_is_removed():
    rules = Rules(zones=[DOOR])
    run_rules(rules, [LOITERER], 30)
    assert rules.configure(RuleSettings.from_settings(zones=[DOOR], abandoned_after=5), 30) == []
    ended = rules.configure(RuleSettings(), 30)
    assert summarize_events(ended) == ["zone.loitering end reconfigured", "zone.occupied end reconfigured"]
    assert rules.occupancy == {}


ARMED_DOOR = {"name": "door", "polygon": DOOR["polygon"], "alarm_on_entry": True}


def test_entering_armed_zone_raises_one_intrusion_until_zone_stays_empty():
    follower = make_pedestrian((50, 20, 380), (58, 620, 380))
    events = run_rules(Rules(zones=[ARMED_DOOR], disabled=["zone.occupied"]), [LOITERER, follower], 90)
    assert summarize_events(events, "zone") == ["zone.intrusion start", "zone.intrusion end empty"]
    start, end = (event for event in events if "zone" in event.type)
    assert start.details == {"zone": "door", "track": 1, "label": "person"}
    assert end.timestamp == pytest.approx(86, abs=2)
    assert start.timestamp - start.since == pytest.approx(1, abs=0.4)


def test_occupied_zone_raises_intrusion_when_schedule_arms_it_and_ends_it_when_turned_off():
    schedules = [{"events": ["zone.intrusion"], "from": "00:01", "to": "06:00"}]
    rules = Rules(zones=[ARMED_DOOR], schedules=schedules)
    rules.clock_offset = 50 - next(iter(generate_results([], 1))).timestamp % 86400  # the scene starts at 00:00:50
    events = []
    for index, result in enumerate(results := list(generate_results([LOITERER], 30))):
        if index == len(results) - 10:
            rules = Rules.restore(rules.checkpoint(), RuleSettings(zones=[ARMED_DOOR | {"alarm_on_entry": False}]))
        events += [event for event in rules.update(result) if event.type == "sammi.zone.intrusion"]
    assert summarize_events(events) == ["zone.intrusion start", "zone.intrusion end reconfigured"]
    assert events[0].timestamp % 86400 == pytest.approx(60, abs=0.5)
