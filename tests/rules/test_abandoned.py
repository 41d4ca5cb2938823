import pytest

from sammi import Rules
from sammi.result import FrameResult, ViewStatus
from sammi.rules.stationary.rule import MAX_CANDIDATES
from testkit.result_builders import (
    generate_results,
    make_object,
    make_pedestrian,
    make_stationary_blob,
    run_rules,
    summarize_events,
)

BAG = (320, 268, 32, 32)
OWNER = make_pedestrian((0, 20, 300), (4, 300, 300), (6, 300, 300), (10, 620, 300))
ABANDONED = ["object.abandoned start"]


def summarize_alarms(actors, seconds=45, **settings):
    return summarize_events(run_rules(Rules(**settings), actors, seconds), "object")


def test_candidate_exposes_countdown_and_subject_before_event():
    rules, actors = Rules(), [OWNER, make_object(BAG, 5)]
    run_rules(rules, actors, 20)
    (bag,) = rules.candidates
    assert (bag.kind, bag.box, bag.track, bag.attended, bag.reported) == ("left", BAG, 1, False, False)
    assert (bag.since, bag.remaining) == pytest.approx((5, 17.6), abs=0.5)
    (event,) = (event for event in run_rules(rules, actors, 45, start=20) if "object" in event.type)
    assert event.subject == bag.subject
    assert bag.reported


@pytest.mark.parametrize(("feet", "expected"), [(400, []), (480, ABANDONED)])
def test_owner_within_two_object_widths_attends_it(feet, expected):
    owner = make_pedestrian((0, 20, 300), (4, 300, 300), (6, 300, 300), (8, feet, 300), (99, feet, 300))
    assert summarize_alarms([owner, make_object(BAG, 5)]) == expected


def test_adjacent_non_owner_does_not_attend_object():
    assert (
        summarize_alarms([OWNER, make_object(BAG, 5), make_pedestrian((12, 20, 300), (16, 280, 300), (99, 280, 300))])
        == ABANDONED
    )


def test_object_with_two_owners_is_attended_while_one_stays():
    stays = make_pedestrian((0, 10, 300), (4, 290, 300), (99, 290, 300))
    goes = make_pedestrian((0, 30, 302), (4, 310, 302), (5.5, 310, 302), (10, 620, 302))
    assert summarize_alarms([stays, goes, make_object(BAG, 5)]) == []


@pytest.mark.parametrize("delay", [1, 5, 120])
def test_event_starts_after_configured_delay(delay):
    events = run_rules(Rules(abandoned_after=delay), [OWNER, make_object(BAG, 5)], 130)
    (event,) = (event for event in events if "object" in event.type)
    assert event.timestamp == pytest.approx(7.6 + delay, abs=0.5)


@pytest.mark.parametrize("is_announced", [True, False])
def test_gap_does_not_count_toward_delay(is_announced):
    rules, actors = Rules(), [OWNER, make_object(BAG, 5)]
    run_rules(rules, actors, 20)
    if is_announced:
        rules.gap(20)
    (event,) = (event for event in run_rules(rules, actors, 150, start=120) if "object" in event.type)
    assert event.timestamp == pytest.approx(137.6, abs=0.5)


def test_low_frame_rate_is_not_treated_as_gap():
    assert summarize_events(run_rules(Rules(), [make_object(BAG, 10)], 90, fps=0.1), "object") == ABANDONED


def test_outage_or_obstruction_neither_ends_nor_repeats_alarm():
    rules, actors = Rules(), [OWNER, make_object(BAG, 5)]
    events = run_rules(rules, actors, 45) + rules.offline(50, "timed out")
    events += run_rules(
        rules, actors, 250, start=100, view=lambda time: ViewStatus("covered" if 120 < time < 180 else None)
    )
    assert summarize_events(events, "object") == ABANDONED
    assert summarize_events(rules.close(250, "camera_deleted")) == ["object.abandoned end camera_deleted"]


def test_illumination_blob_at_collected_object_does_not_keep_alarm_open():
    patch = make_object((300, 250, 96, 64), 48, texture_correlation=0.8, contrast=0.3, outline=0.2)
    assert summarize_alarms([OWNER, make_object(BAG, 5, 50), patch], 60) == [
        *ABANDONED,
        "object.abandoned end collected",
    ]


def test_frame_size_change_ends_alarm():
    rules = Rules()
    run_rules(rules, [OWNER, make_object(BAG, 5)], 45)
    events = rules.update(FrameResult(45, 451, 320, 240, []))
    assert summarize_events(events) == ["object.abandoned end view_changed", "camera.resized start"]


def test_object_in_two_blobs_emits_one_event():
    halves = [make_object((320, 252, 32, 24), 5), make_object((320, 276, 32, 24), 5)]
    (event,) = (event for event in run_rules(Rules(), [OWNER, *halves], 60) if "object" in event.type)
    assert event.box == (320, 252, 32, 48)


def test_pushed_object_keeps_its_subject():
    events = run_rules(Rules(), [OWNER, make_object(BAG, 5, 50), make_object((340, 268, 32, 32), 50)], 95)
    assert summarize_events(events, "object") == [*ABANDONED, "object.abandoned update"]
    assert events[-1].box == (340, 268, 32, 32)


def test_object_adjacent_to_stopped_train_is_reported():
    train = make_object((0, 168, 420, 100), 7, border_contact_count=1, adjacent_area=768)
    (event,) = (
        e
        for e in run_rules(Rules(), [OWNER, make_object(BAG, 5, adjacent_area=31500), train], 45)
        if "object" in e.type
    )
    assert event.box == BAG


def test_stationary_legs_are_not_reported_when_companion_departs():
    assert (
        summarize_alarms(
            [
                OWNER,
                make_object(BAG, 5, adjacent_area=1536),
                make_object((320, 204, 32, 64), 5, still=0.3, adjacent_area=768),
            ]
        )
        == []
    )


def test_intermittently_truncated_blob_keeps_its_box():
    def bag(time):
        cut = time > 10 and time % 2 < 0.5
        return make_object((320, 268, 32, 16 if cut else 32), 5)(time)

    (event,) = (event for event in run_rules(Rules(), [OWNER, bag], 38.4) if "object" in event.type)
    assert event.box == BAG


def test_second_object_at_same_position_emits_new_event():
    summaries = summarize_alarms([make_object(BAG, 5, 45), make_object(BAG, 60)], 100)
    assert summaries == [*ABANDONED, "object.abandoned end collected", *ABANDONED]


@pytest.mark.parametrize(
    "blob",
    [
        make_object(BAG, 5, outline=0.0),  # one object has replaced another
        make_object(BAG, 5, texture_correlation=0.9),  # a patch of sun
        make_object(BAG, 5, contrast=0.15),  # a shadow
        make_object(BAG, 5, still=0.3),  # a branch that keeps swinging back
        make_object(BAG, 5, adjacent_area=2000),  # legs
        make_object(BAG, 5, border_contact_count=1),
        make_object((320, 200, 32, 96), 5),  # someone standing
        make_object((320, 268, 16, 16), 5),
        make_object((100, 100, 400, 120), 5),
        make_object((300, 8, 48, 24), 5),  # a caption
    ],
)
def test_blob_with_one_disqualifying_feature_is_not_reported(blob):
    assert summarize_alarms([make_object(BAG, 5)]) == ABANDONED
    assert summarize_alarms([blob]) == []


def test_size_limits_and_ignored_areas_apply():
    actors = [OWNER, make_object(BAG, 5)]
    assert summarize_alarms(actors, min_object_size=0.003) == []
    assert summarize_alarms(actors, max_object_size=0.002) == []
    assert summarize_alarms(actors, ignore=[[[0.48, 0.55], [0.6, 0.55], [0.6, 0.65], [0.48, 0.65]]]) == []


def test_clutter_is_bounded_and_does_not_evict_object():
    rules, events = Rules(), []
    for result in generate_results([OWNER, make_object(BAG, 5)], 45, fps=5):
        shift = 24 * (result.frame % 3)
        boxes = [(x + shift, y, 24, 24) for x in range(0, 560, 72) for y in range(0, 168, 24)]
        result.blobs += [make_stationary_blob(box, 9, outline=(-1) ** box[1] * 0.1, still=0.3) for box in boxes]
        events += rules.update(result)
        assert len(rules.all_candidates) <= MAX_CANDIDATES + 1
    assert summarize_events(events, "object") == ABANDONED
    assert len(rules.checkpoint()) < 20_000


def test_track_lost_in_gap_does_not_attend_later_object():
    actors = [make_pedestrian((0, 100, 300), (3, 300, 300)), make_object((290, 250, 40, 40), 10.5)]
    rules = Rules(abandoned_after=5)
    run_rules(rules, actors, 3)
    rules.gap(10)
    assert summarize_events(run_rules(rules, actors, 18, start=10), "object") == ["object.abandoned start"]


def test_occlusion_before_outage_does_not_end_alarm_as_collected():
    rules, actors = Rules(), [OWNER, make_object(BAG, 5, 7200.05), make_pedestrian((40, 20, 300), (45, 336, 300))]
    events = run_rules(rules, actors, 45) + run_rules(rules, actors, 7210, start=7200)
    assert summarize_events(events, "object") == ABANDONED


def test_long_occlusion_by_moving_person_does_not_restart_timer():
    box = (320, 268, 32, 32)
    occluder = make_pedestrian(*((time, 330 + time % 2 * 12, 320) for time in range(15, 31)), size=(64, 128))
    actors = [make_object(box, 5, 15), occluder, lambda time: make_object(box, 5)(time) if time > 30 else []]
    (event,) = [event for event in run_rules(Rules(), actors, 45) if "object" in event.type]
    assert event.timestamp == pytest.approx(35, abs=0.6)
