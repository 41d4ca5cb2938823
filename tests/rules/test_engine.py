import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sammi import CheckpointError, ConfigError, Rules
from sammi.config.rules import RuleSettings
from sammi.result import Blob, FrameResult, ViewStatus
from testkit.result_builders import generate_results, make_object, make_pedestrian, run_rules, summarize_events

SETTINGS = RuleSettings.from_settings(
    abandoned_after=5,
    zones=[{"name": "hall", "polygon": [[0.2, 0.2], [0.8, 0.2], [0.8, 0.9], [0.2, 0.9]], "loitering_after": 3}],
    lines=[{"name": "gate", "from": [0.5, 0.1], "to": [0.5, 0.9]}],
)
ACTORS = [
    make_pedestrian((0, 20, 300), (4, 300, 300), (7, 300, 300), (11, 620, 300)),
    make_object((320, 268, 32, 32), 5),
    make_pedestrian((8, 620, 310), (16, 20, 310)),
]


def test_event_to_dict_is_a_cloud_event():
    events = run_rules(Rules(SETTINGS, camera="lobby"), ACTORS, 20, epoch=1_799_056_800)
    (abandoned,) = (json.loads(json.dumps(event.to_dict())) for event in events if "abandoned" in event.type)
    assert (abandoned["specversion"], abandoned["source"]) == ("1.0", "/cameras/lobby")
    assert abandoned["time"].startswith("2027-01-04T10:00:1")
    expected = {"camera": "lobby", "phase": "start", "box": [320, 268, 32, 32], "since": "2027-01-04T10:00:05.000Z"}
    assert abandoned["data"].items() >= (expected | {"width": 640, "height": 480, "track": 1}).items()
    assert [event.sequence for event in events] == list(range(1, len(events) + 1))


def test_event_ids_are_equal_in_replay_and_differ_by_camera_and_time():
    def collect_ids(camera, epoch):
        events = run_rules(Rules(SETTINGS, camera=camera), ACTORS, 20, epoch=epoch)
        assert len({event.id for event in events}) == len(events)
        return {event.id for event in events} | {event.subject for event in events}

    assert collect_ids("a", 0) == collect_ids("a", 0)
    assert collect_ids("a", 0).isdisjoint(collect_ids("b", 0) | collect_ids("a", 100))


def test_restore_before_every_frame_gives_equal_events():
    continuous, restored = Rules(SETTINGS), Rules(SETTINGS)
    for result in generate_results(ACTORS, 30):
        restored = Rules.restore(restored.checkpoint())
        assert restored.update(result) == continuous.update(result)
    assert restored.checkpoint() == continuous.checkpoint()
    assert continuous.sequence > 8


def test_restore_with_zone_removed_ends_its_event():
    rules = Rules(SETTINGS)
    run_rules(rules, ACTORS, 4)
    restored = Rules.restore(rules.checkpoint(), RuleSettings())
    assert summarize_events(run_rules(restored, ACTORS, 5, start=4)) == ["zone.occupied end reconfigured"]


def test_restore_of_truncated_checkpoint_raises_checkpoint_error():
    with pytest.raises(CheckpointError, match="corrupt"):
        Rules.restore(Rules().checkpoint()[:-1])


boxes = st.tuples(st.integers(0, 20), st.integers(0, 20), st.integers(1, 12), st.integers(1, 12))
blobs = st.builds(
    lambda box, age, outline: Blob(
        tuple(16 * side for side in box), 200 * box[2] * box[3], age, 1.0, outline, 60.0, 0.0, 0.8
    ),
    boxes,
    st.sampled_from([0.0, 1.0, 3.0, 50.0]),
    st.sampled_from([-0.9, 0.0, 0.9]),
)
views = st.sampled_from([ViewStatus()] * 8 + [ViewStatus("covered"), ViewStatus(None, "moved")])
segments = st.tuples(st.lists(blobs, max_size=4), views, st.sampled_from([0, 0.04, 0.5, 9, -3]), st.integers(-9, 9))


@given(st.lists(segments, max_size=8))
def test_random_results_give_one_start_and_one_end_per_subject(segment_list):
    rules, restored, events, time = Rules(SETTINGS), Rules(SETTINGS), [], 1000.0
    for segment_blobs, view, interval, speed in segment_list:
        restored = Rules.restore(restored.checkpoint())
        for frame in range(16):
            time += interval
            moved = [blob._replace(box=(blob.box[0] + speed * frame, *blob.box[1:])) for blob in segment_blobs]
            result = FrameResult(time, frame + 1, 640, 480, moved, view=view)
            events += (frame_events := rules.update(result))
            assert restored.update(result) == frame_events
    events += rules.close(time, "camera_deleted")
    for subject in {event.subject for event in events}:
        subject_events = [event for event in events if event.subject == subject]
        phases = [event.phase for event in subject_events if event.phase != "update"]
        assert phases == (
            ["start"] if subject_events[0].type in ("sammi.line.crossed", "sammi.object.removed") else ["start", "end"]
        )


def test_method_without_stationary_objects_warns_once_or_raises(caplog):
    rules, result = Rules(), FrameResult(0, 1, 640, 480, [], method="zhu")
    assert rules.update(result) + rules.update(result) == []
    assert caplog.text.count("cannot find abandoned") == 1
    with pytest.raises(ConfigError, match="cannot find abandoned"):
        Rules(abandoned_after=30).update(result)


def test_end_orphaned_events_ends_only_subjects_that_are_not_open():
    original = Rules(SETTINGS)
    starts = [event.to_dict() for event in run_rules(original, ACTORS, 4)]
    assert original.end_orphaned_events(starts, 9) == []
    rules = Rules(SETTINGS)
    rules.clock_offset = 100
    motion_end, zone_end = events = rules.end_orphaned_events(starts, 9)
    assert summarize_events(events) == ["motion end state_lost", "zone.occupied end state_lost"]
    assert (motion_end.subject, motion_end.timestamp, motion_end.sequence) == (starts[0]["subject"], 109, 2)
    assert zone_end.details == {"zone": "hall", "count": 1, "duration": pytest.approx(109 - zone_end.since)}
    assert rules.sequence == zone_end.sequence == 3
