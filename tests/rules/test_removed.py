import pytest

from sammi import Rules
from testkit.result_builders import (
    generate_results,
    make_object,
    make_pedestrian,
    make_stationary_blob,
    run_rules,
    summarize_events,
)

REGION = (320, 268, 32, 32)
THIEF = make_pedestrian((16, 20, 300), (20, 300, 300), (21, 300, 300), (25, 620, 300))
REMOVED = ["object.removed start"]


def get_removals(actors, regions, seconds=70, **settings):
    """`regions` are (box, removal_time, features), and are listed as uncovered for 15 s as the detector does."""
    rules, events = Rules(**settings), []
    for result in generate_results(actors, seconds):
        for box, removal_time, features in regions:
            is_occluded = any(blob.box[0] - 24 < box[0] < blob.box[0] + blob.box[2] - 8 for blob in result.blobs)
            if 2 <= (age := result.timestamp - removal_time) < 15 and not is_occluded:
                result.uncovered.append(
                    make_stationary_blob(box, age, **{"outline": -0.8, "background_age": removal_time} | features)
                )
        events += rules.update(result)
    return [event for event in events if "object" in event.type]


@pytest.mark.parametrize("delay", [2, 5, 40])
def test_removal_is_reported_once_with_time_and_track(delay):
    (event,) = get_removals([THIEF], [(REGION, 21, {})], removed_after=delay)
    assert (event.type, event.box, event.details["track"]) == ("sammi.object.removed", REGION, 1)
    assert (event.since, event.timestamp) == pytest.approx((21, 21 + max(delay, 3)), abs=0.5)


def test_occluded_time_does_not_count_toward_delay():
    blocker = make_pedestrian((19, 620, 320), (23.5, 336, 320), (30, 336, 320), (33, 20, 320))
    (event,) = get_removals([THIEF, blocker], [(REGION, 21, {})])
    assert 32 < event.timestamp < 35


def test_adjacent_regions_are_one_removal_only_if_simultaneous():
    beside = (352, 268, 32, 32)
    assert summarize_events(get_removals([THIEF], [(REGION, 21, {}), (beside, 25, {})])) == REMOVED
    assert summarize_events(get_removals([THIEF], [(REGION, 21, {}), (beside, 45, {})])) == REMOVED * 2


def test_part_uncovered_later_belongs_to_same_removal():
    parts = [(REGION, 21, {}), ((352, 236, 32, 32), 22, {}), ((320, 236, 32, 32), 30, {})]
    assert summarize_events(get_removals([THIEF], parts, removed_after=14)) == REMOVED


def test_object_put_back_is_not_reported():
    assert get_removals([THIEF, make_object(REGION, 26, 45)], [(REGION, 21, {})], removed_after=10) == []


def test_adjacent_illumination_blob_is_excluded_from_box():
    (event,) = get_removals([THIEF], [(REGION, 21, {}), ((352, 200, 200, 160), 22, {"texture_correlation": 0.9})])
    assert event.box == REGION


def test_region_where_track_originates_is_not_reported():
    assert get_removals([make_pedestrian((21, 336, 300), (25, 620, 300))], [(REGION, 21, {})]) == []


@pytest.mark.parametrize(
    "features",
    [
        {"background_age": 4},
        {"texture_correlation": 0.9},
        {"contrast": 0.45},
        {"border_contact_count": 1},
        {"still": 0.2},
    ],
)
def test_region_with_one_disqualifying_feature_is_not_reported(features):
    assert get_removals([THIEF], [(REGION, 21, features)]) == []


def test_removal_while_snoozed_is_not_reported_later():
    assert get_removals([THIEF], [(REGION, 21, {})], snoozed_until="1970-01-01T00:00:30Z") == []


def test_persistent_ghost_emits_one_event():
    events = run_rules(Rules(), [THIEF, make_object(REGION, 21, outline=-0.8)], 200)
    assert summarize_events(events, "object") == REMOVED


def test_occluded_ghost_before_gap_is_not_reported_after_it():
    visitor = make_pedestrian(
        (15, 20, 300), (19, 330, 300), *((time, 330 + time % 2 * 9, 300) for time in range(20, 25))
    )
    rules = Rules()
    for result in generate_results([visitor], 24):
        if result.timestamp >= 22:
            result.blobs.append(make_stationary_blob(REGION, result.timestamp - 20, outline=-0.8, background_age=20))
        rules.update(result)
    (candidate,) = rules.all_candidates
    candidate.confidence = 0.9
    events = [event for result in generate_results([], 60, start=40) for event in rules.update(result)]
    assert [event for event in events if "object" in event.type] == []
