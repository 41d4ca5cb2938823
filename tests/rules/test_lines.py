import pytest

from sammi import Rules
from testkit.result_builders import make_pedestrian, run_rules

GATE = {"name": "gate", "from": [0.5, 0.5], "to": [0.5, 0.8]}  # points down, so its left is the image's right


def list_directions(events):
    return [event.details["direction"] for event in events if event.type == "sammi.line.crossed"]


@pytest.mark.parametrize("fps", [2, 5, 25])
def test_each_crossing_is_counted_with_its_direction(fps):
    rules = Rules(lines=[GATE])
    events = run_rules(
        rules, [make_pedestrian((0, 20, 300), (8, 620, 300), (16, 20, 300), (24, 620, 300))], 26, fps=fps
    )
    assert list_directions(events) == ["left", "right", "left"]
    assert rules.line_counts == {"gate": {"left": 2, "right": 1}}


def test_one_frame_flicker_is_not_counted():
    flickers = [(4 + frame / 10, 334 if frame % 7 == 3 else 306, 300) for frame in range(21)]
    events = run_rules(Rules(lines=[GATE]), [make_pedestrian((0, 20, 300), *flickers, (10, 620, 300))], 12)
    assert list_directions(events) == ["left"]
    assert events[-1].timestamp > 6


def test_only_crossings_between_endpoints_are_counted():
    people = [make_pedestrian((0, 20, y), (8, 620, y)) for y in (130, 300, 470)]
    assert list_directions(run_rules(Rules(lines=[GATE]), people, 10)) == ["left"]


def test_path_around_endpoint_and_back_counts_one_crossing():
    loop = make_pedestrian((0, 200, 300), (2, 200, 460), (5, 440, 460), (7, 440, 300), (10, 200, 300))
    assert list_directions(run_rules(Rules(lines=[GATE]), [loop], 12)) == ["right"]


def test_direction_filters_events_but_not_counts():
    rules = Rules(lines=[GATE | {"direction": "right"}])
    assert list_directions(run_rules(rules, [make_pedestrian((0, 20, 300), (8, 620, 300), (16, 20, 300))], 18)) == [
        "right"
    ]
    assert rules.line_counts == {"gate": {"left": 1, "right": 1}}


def test_crossing_before_track_confirmation_is_counted():
    assert list_directions(run_rules(Rules(lines=[GATE]), [make_pedestrian((0, 305, 300), (4, 620, 300))], 6)) == [
        "left"
    ]


def test_side_change_during_gap_is_not_counted():
    rules = Rules(lines=[GATE])
    run_rules(rules, [make_pedestrian((0, 20, 300), (4, 310, 300))], 4)
    rules.gap(4)
    assert list_directions(run_rules(rules, [make_pedestrian((60, 332, 300), (64, 620, 300))], 66, start=60)) == []
