"""Settings that a zone overrides, and the camera's metadata in events."""

import pytest

from sammi import ConfigError, Rules
from sammi.config.camera import CameraSettings
from sammi.config.rules import RuleSettings
from testkit.result_builders import make_object, make_pedestrian, run_rules, summarize_events

ACTORS = [
    make_pedestrian((0, 20, 300), (4, 300, 300), (6, 300, 300), (10, 620, 300)),
    make_object((320, 268, 32, 32), 5),
]
SEATS = {"name": "seats", "polygon": [[0.3, 0.4], [0.8, 0.4], [0.8, 0.8], [0.3, 0.8]]}
CORNER = {"name": "corner", "polygon": [[0, 0], [0.2, 0], [0, 0.2]]}


def get_alarms(rules, seconds=45, **options):
    return [event for event in run_rules(rules, ACTORS, seconds, fps=5, **options) if ".object." in event.type]


@pytest.mark.parametrize(
    ("zones", "delay", "zone_name"),
    [
        ([SEATS | {"abandoned_after": 5}], 5, "seats"),
        ([SEATS | {"abandoned_after": 30}], 30, "seats"),
        ([CORNER | {"abandoned_after": 5}, SEATS], 15, None),
        ([SEATS | {"abandoned_after": 30}, SEATS | {"name": "aisle", "abandoned_after": 20}], 20, "aisle"),
    ],
)
def test_zone_delay_replaces_camera_delay_inside_zone(zones, delay, zone_name):
    (baseline,) = get_alarms(Rules(abandoned_after=15))
    (event,) = get_alarms(Rules(abandoned_after=15, zones=zones))
    assert event.timestamp - baseline.timestamp == pytest.approx(delay - 15, abs=0.3)
    assert event.details.get("zone") == zone_name


@pytest.mark.parametrize(
    "override",
    [
        {"min_confidence": 0.999},
        {"min_object_size": 0.01},
        {"max_object_size": 0.002},
        {"disabled": ["object.abandoned"]},
    ],
)
def test_zone_object_rule_rejects_candidate_only_inside_zone(override):
    rules = Rules(zones=[SEATS | override])
    assert get_alarms(rules) == []
    assert [candidate.setting for candidate in rules.all_candidates] == list(override)
    assert len(get_alarms(Rules(zones=[CORNER | override]))) == 1


def test_zone_can_be_more_sensitive_than_camera():
    zone = SEATS | {"min_confidence": 0.5, "min_object_size": 0.001}
    assert len(get_alarms(Rules(min_confidence=0.999, min_object_size=0.01, zones=[zone]))) == 1


def test_disabling_type_in_zone_ends_open_alarm():
    get_alarms(rules := Rules(zones=[SEATS]))
    events = rules.configure(RuleSettings(zones=[SEATS | {"disabled": ["object.abandoned"]}]), 45)
    assert summarize_events(events, "object") == ["object.abandoned end reconfigured"]


@pytest.mark.parametrize("override", [{"abandoned_after": 3600}, {"min_object_size": 0.5}, {"disabled": ["motion"]}])
def test_zone_setting_that_cannot_work_is_rejected(override):
    with pytest.raises(ConfigError, match=next(iter(override))):
        CameraSettings.from_settings(zones=[SEATS | override])


def test_every_event_carries_current_metadata():
    rules = Rules(metadata={"VMS id": "0042"})
    events = run_rules(rules, ACTORS, 45, fps=5)
    assert {event.to_dict()["data"]["metadata"]["VMS id"] for event in events} == {"0042"}
    rules.configure(RuleSettings(), 45)
    assert ["metadata" in event.details for event in rules.close(46, "source_ended")] == [False]
