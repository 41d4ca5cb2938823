from datetime import datetime

import pytest

from sammi import Rules
from sammi.config.rules import RuleSettings
from sammi.rules.schedule import find_disarming_setting
from testkit.result_builders import make_pedestrian, run_rules, summarize_events

NIGHTS = {"days": ["fri", "sat"], "from": "22:00", "to": "06:00"}


def is_armed(*arguments):
    return find_disarming_setting(*arguments) is None


def parse_timestamp(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize(
    ("time", "armed"),
    [
        ("2027-03-12T21:59:59-05:00", False),  # a Friday
        ("2027-03-12T22:00:00-05:00", True),
        ("2027-03-12T05:00:00-05:00", False),  # that window would have opened on Thursday
        ("2027-03-13T05:59:59-05:00", True),
        ("2027-03-13T06:00:00-05:00", False),
        ("2027-03-14T05:59:00-04:00", True),  # daylight saving time began that night
        ("2027-03-14T06:00:00-04:00", False),
        ("2027-03-14T23:00:00-04:00", False),
    ],
)
def test_window_past_midnight_uses_local_time(time, armed):
    settings = RuleSettings.from_settings(schedules=[NIGHTS], timezone="America/New_York")
    assert is_armed(settings, "motion", None, parse_timestamp(time)) == armed
    assert is_armed(settings, "camera.offline", None, parse_timestamp(time))


def test_schedule_with_names_applies_only_to_those_zones():
    zones = [{"name": name, "polygon": [[0, 0], [1, 0], [1, 1]]} for name in ("till", "door")]
    settings = RuleSettings.from_settings(zones=zones, schedules=[NIGHTS | {"names": ["till"]}])
    noon = parse_timestamp("2027-03-12T12:00:00Z")
    assert not is_armed(settings, "zone.occupied", "till", noon)
    assert is_armed(settings, "zone.occupied", "door", noon)
    assert is_armed(settings, "motion", None, noon)


def test_condition_that_persists_starts_event_when_snooze_ends():
    rules = Rules(snoozed_until="2027-01-04T10:00:05", timezone="Europe/Paris")
    epoch = parse_timestamp("2027-01-04T09:00:00Z")
    events = run_rules(rules, [make_pedestrian((0, 20, 300), (8, 620, 300))], 20, epoch=epoch)
    assert summarize_events(events) == ["motion start", "motion end calm"]
    assert events[0].timestamp - epoch == pytest.approx(5, abs=0.25)


def test_open_event_ends_during_snooze():
    rules = Rules()
    run_rules(rules, [make_pedestrian((0, 20, 300), (8, 620, 300))], 8)
    assert rules.configure(RuleSettings.from_settings(snoozed_until="2100-01-01T00:00:00Z"), 8) == []
    assert summarize_events(run_rules(rules, [], 30, start=8)) == ["motion end calm"]


def test_disabling_type_ends_open_event_and_prevents_new_ones():
    rules, person = Rules(), make_pedestrian((0, 20, 300), (8, 620, 300))
    run_rules(rules, [person], 4)
    assert summarize_events(rules.configure(RuleSettings.from_settings(disabled=["sammi.motion"]), 4)) == [
        "motion end reconfigured"
    ]
    assert run_rules(rules, [person], 30, start=4) == []
