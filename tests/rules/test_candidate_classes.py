"""Class scores, the opt-in vehicle and person events, and the reasons that candidates record."""

import pytest

from sammi import ConfigError, Rules
from sammi.classification import ClassScores
from sammi.config.camera import CameraSettings
from sammi.config.rules import RuleSettings
from testkit.result_builders import make_object, make_pedestrian, run_rules, summarize_events

OBJECT = ClassScores(0.96, 0.01, 0.01, 0.01, 0.01)
PERSON = ClassScores(0.01, 0.96, 0.01, 0.01, 0.01)
VEHICLE = ClassScores(0.01, 0.01, 0.96, 0.01, 0.01)
BAG, CAR, LYING, STANDING = (320, 268, 32, 32), (280, 240, 120, 60), (280, 268, 96, 32), (300, 204, 32, 96)
OWNER = make_pedestrian((0, 20, 300), (4, 300, 300), (6, 300, 300), (10, 620, 300))
BAY = {"name": "bay", "polygon": [[0.3, 0.4], [0.8, 0.4], [0.8, 0.8], [0.3, 0.8]]}
CORNER = {"name": "corner", "polygon": [[0, 0], [0.2, 0], [0, 0.2]]}


def get_alarms(actors, seconds=45, **settings):
    events = run_rules(Rules(**settings), actors, seconds)
    return [event for event in events if event.type.split(".")[1] in ("object", "vehicle", "person")]


def test_abandoned_event_has_label_and_confidence():
    (event,) = get_alarms([OWNER, make_object(BAG, 5, scores=OBJECT)])
    assert event.details["label"] == "object"
    assert 0.9 < event.details["confidence"] <= 1


def test_carried_object_that_classifier_cannot_name_is_reported():
    (event,) = get_alarms([OWNER, make_object(BAG, 5, scores=ClassScores(0.2, 0.2, 0.2, 0.2, 0.2))])
    assert event.type == "sammi.object.abandoned"


def make_blob_of_area(box, area, **features):
    actor = make_object(box, 5, **features)
    return lambda time: [blob._replace(area=area) for blob in actor(time)]


@pytest.mark.parametrize(
    ("box", "features"), [((0, 268, 32, 32), {"border_contact_count": 1}), ((8, 284, 16, 8), {}), ((8, 284, 8, 8), {})]
)
def test_carried_object_at_border_or_of_few_blocks_is_reported(box, features):
    owner = make_pedestrian((0, 300, 300), (4, 30, 300), (6, 30, 300), (10, 400, 300))
    actors = [owner, make_blob_of_area(box, box[2] * box[3], scores=OBJECT, **features)]
    (event,) = get_alarms(actors)
    assert event.box == box


@pytest.mark.parametrize(
    ("owner_size", "settings"),
    [((110, 290), {}), ((32, 96), {"min_size": 0.0007}), ((32, 96), {"min_object_size": 0.0011})],
)
def test_object_of_one_block_is_not_reported_beside_large_owner_or_under_raised_limit(owner_size, settings):
    owner = make_pedestrian((0, 300, 300), (4, 30, 300), (6, 30, 300), (10, 500, 300), size=owner_size)
    assert get_alarms([owner, make_blob_of_area((8, 284, 8, 8), 64, scores=OBJECT)], **settings) == []


@pytest.mark.parametrize(("area", "expected"), [(1280, ["person.down start"]), (2560, [])])
def test_person_in_square_box_is_down_only_if_diagonal(area, expected):
    walker = make_pedestrian((0, 20, 300), (5, 320, 300), size=(24, 56))
    actors = [walker, make_blob_of_area((296, 240, 56, 64), area, scores=PERSON)]
    assert summarize_events(get_alarms(actors, person_down_after=10)) == expected


@pytest.mark.parametrize(("box", "scores"), [(CAR, VEHICLE), (LYING, PERSON)])
def test_vehicle_or_lying_person_raises_nothing_by_default(box, scores):
    assert get_alarms([make_object(box, 5, scores=scores)]) == []


@pytest.mark.parametrize(
    ("box", "scores", "setting", "event_type"),
    [(CAR, VEHICLE, "vehicle_stopped_after", "vehicle.stopped"), (LYING, PERSON, "person_down_after", "person.down")],
)
@pytest.mark.parametrize("zone_name", [None, "bay"])
def test_enabled_type_starts_after_delay_and_ends_as_moved(box, scores, setting, event_type, zone_name):
    settings = {"zones": [BAY | {setting: 10}]} if zone_name else {setting: 10}
    start, end = events = get_alarms([make_object(box, 5, 50, scores=scores)], 60, **settings)
    assert summarize_events(events) == [f"{event_type} start", f"{event_type} end moved"]
    assert (start.timestamp, start.since, end.timestamp) == pytest.approx((15, 5, 55), abs=0.5)
    assert (start.details.get("zone"), start.details["confidence"]) == (zone_name, 0.96)


def test_vehicle_outside_enabled_zone_raises_nothing():
    assert get_alarms([make_object(CAR, 5, scores=VEHICLE)], zones=[CORNER | {"vehicle_stopped_after": 10}]) == []


def test_vehicle_above_max_object_size_is_reported():
    (event,) = get_alarms([make_object((100, 150, 400, 200), 5, scores=VEHICLE)], vehicle_stopped_after=10)
    assert event.type == "sammi.vehicle.stopped"


@pytest.mark.parametrize("features", [{"outline": 0.3}, {"scores": ClassScores(0.1, 0.1, 0.6, 0.1, 0.1)}])
def test_indistinct_vehicle_without_track_is_not_stopped(features):
    car = make_object(CAR, 5, **{"scores": VEHICLE} | features)
    alarms = get_alarms([lambda time: car(time) if time >= 7 else []], vehicle_stopped_after=10)
    assert summarize_events(alarms, "vehicle") == []


def test_standing_person_is_not_down():
    assert get_alarms([make_object(STANDING, 5, scores=PERSON)], person_down_after=10) == []


def test_clearing_delay_ends_vehicle_alarm_as_reconfigured():
    rules = Rules(vehicle_stopped_after=10)
    run_rules(rules, [make_object(CAR, 5, scores=VEHICLE)], 20)
    assert summarize_events(rules.configure(RuleSettings(), 20)) == ["vehicle.stopped end reconfigured"]


@pytest.mark.parametrize("settings", [{"classifier": "none"}, {"method": "zhu"}, {"absorb_after": 50}])
def test_zone_delay_that_cannot_elapse_raises_config_error(settings):
    with pytest.raises(ConfigError, match="person_down_after"):
        CameraSettings.from_settings(zones=[BAY | {"person_down_after": 60}], **settings)


@pytest.mark.parametrize(
    ("actor", "settings", "expected"),
    [
        (make_object(BAG, 5), {}, ("reported", "reported", None)),
        (make_object(BAG, 5), {"abandoned_after": 60}, ("confirmed", "waiting", "abandoned_after")),
        (make_object(BAG, 5), {"min_object_size": 0.01}, ("tentative", "size", "min_object_size")),
        (make_object(BAG, 5), {"max_object_size": 0.002}, ("tentative", "size", "max_object_size")),
        (make_object(BAG, 5), {"disabled": ["object.abandoned"]}, ("confirmed", "not_armed", "disabled")),
        (make_object(BAG, 5), {"snoozed_until": "2100-01-01"}, ("confirmed", "not_armed", "snoozed_until")),
        (make_object(BAG, 5, texture_correlation=0.9), {}, ("tentative", "background_texture", "min_confidence")),
        (make_object(CAR, 5, scores=VEHICLE), {}, ("tentative", "vehicle", "vehicle_stopped_after")),
    ],
)
def test_candidate_records_reason_and_setting(actor, settings, expected):
    run_rules(rules := Rules(**settings), [actor], 45)
    (candidate,) = rules.all_candidates
    assert (candidate.lifecycle, candidate.reason, candidate.setting) == expected
