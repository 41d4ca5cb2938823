"""Strict loading and migration of the rules' checkpoint."""

from collections import Counter
from pathlib import Path

import pytest

from sammi import CheckpointError, Rules
from sammi.rules.migrations import CHECKPOINT_VERSION
from sammi.serialization import deserialize_state, serialize_state
from testkit.result_builders import make_object, make_pedestrian, run_rules, summarize_events

TESTS_DIRECTORY = Path(__file__).parents[1]
# Written by release 0.2.0 at 13 s, with tracks, visits, line sides, open events and both types of object candidate.
ALL_SECTIONS_PATH = TESTS_DIRECTORY / "rules" / "data" / "0.2.0-all-sections.rules"
# Written by release 0.2.0 at 45 s, with the open alarm of a bag that was put down at 5 s.
OPEN_ALARM_PATH = ALL_SECTIONS_PATH.with_name("0.2.0-open-alarm.rules")
VERSION_1_PATHS = [ALL_SECTIONS_PATH, OPEN_ALARM_PATH, *sorted(TESTS_DIRECTORY.glob("released/0.[12].0/*.rules"))]

# A change to these keys needs a migration. `*` is a list index or a map key.
EXPECTED_KEYS = {
    "": "context emitter tracker history stationary motion health zones lines is_interrupted is_obstructed "
    "frame_interval evaluated_at",
    "context": "timestamp clock frame width height clock_offset block_size",
    "emitter": "sequence subject_count open_events",
    "emitter.open_events.*": "event_type since box details",
    "tracker": "tracks estimates perspective lost classifier last_id tentative_failure_rate "
    "updated_at finished lineage",
    "tracker.classifier": "shares",
    "tracker.tracks.*": "id box since until trail is_stationary label first_box parent_id vx vy area width height "
    "is_person class_scores last_seen_at last_displacement_at",
    "history": "frames",
    "stationary": "started_at updated_at candidates collected",
    "stationary.candidates.*": "kind subject box area since track presence lifecycle owners measurements event_type "
    "confidence reason setting appeared_at was_occluded vanished_blocks appearance remaining stationary_seconds "
    "unattended_seconds observed_seconds confident_seconds missing_seconds reshaped_seconds",
    "stationary.candidates.*.owners": "state track_ids height area is_upright separation has_arrived has_originated",
    "motion": "subject last_motion_at",
    "health": "offline_subject tampered_subject moved_subject frozen_subject resized_subject obstructed_since "
    "obstructed_seconds clear_seconds stable_seconds repeated_since repeated_seconds resized_at",
    "zones.*": "visits occupancy occupancy_changed_at subject intrusion_subject",
    "zones.*.visits.*": "zone track_id since duration_seconds entered_at loitering_subject",
    "lines.*": "counts side_states",
    "lines.*.side_states.*": "side position_fraction signed_distance is_within_segment consecutive_frames",
}


def decode_unmigrated(data):
    return deserialize_state("rules", CHECKPOINT_VERSION, data)


def load_current_checkpoint():
    return decode_unmigrated(Rules.restore(ALL_SECTIONS_PATH.read_bytes()).checkpoint())


def get_section(checkpoint, path):
    """Return the record at `path` in the state. `*` selects the first item."""
    section = checkpoint["state"]
    for key in filter(None, path.split(".")):
        section = section[key] if key != "*" else next(iter(section.values() if isinstance(section, dict) else section))
    return section


def count_values(tree):
    """Return a multiset of the scalar values in nested dicts and lists."""
    if isinstance(tree, dict | list):
        return sum(map(count_values, tree.values() if isinstance(tree, dict) else tree), Counter())
    return Counter([tree])


@pytest.mark.parametrize("path", EXPECTED_KEYS)
def test_checkpoint_keys_match_current_version(path):
    assert set(get_section(load_current_checkpoint(), path)) == set(EXPECTED_KEYS[path].split())


@pytest.mark.parametrize("path", EXPECTED_KEYS)
def test_restore_with_missing_or_unknown_key_raises_checkpoint_error(path):
    checkpoint = load_current_checkpoint()
    section = get_section(checkpoint, path)
    key, value = section.popitem()
    with pytest.raises(CheckpointError, match=key):
        Rules.restore(serialize_state("rules", CHECKPOINT_VERSION, checkpoint))
    section |= {key: value, "unexpected_key": 0}
    with pytest.raises(CheckpointError, match="unexpected_key"):
        Rules.restore(serialize_state("rules", CHECKPOINT_VERSION, checkpoint))


@pytest.mark.parametrize("path", VERSION_1_PATHS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_version_1_checkpoint_restores_every_value(path):
    original = decode_unmigrated(path.read_bytes())
    rules = Rules.restore(path.read_bytes())
    # These three sections become candidates, which have other fields.
    left, removed, _ = (original["state"].pop(name) for name in ("left", "removed", "history"))
    # The state of the blob association has no counterpart in the silhouette tracker.
    tracker = original["state"]["tracker"]
    tracker["tracks"] = [track for track in tracker["tracks"] if track["id"]]
    for track in tracker["tracks"] + tracker["finished"]:
        for key in ("anchor", "steady", "born", "alone", "stirred", "rested", "deserted"):
            del track[key]
    assert count_values(original) - count_values(decode_unmigrated(rules.checkpoint())) == Counter()
    for record, candidate in zip(left["objects"] + removed["places"], rules.all_candidates, strict=True):
        names = ("kind", "subject", "area", "since", "track", "remaining")
        assert [getattr(candidate, name) for name in names] == [record[name] for name in names]
        assert (candidate.box, candidate.unattended_seconds) == (
            tuple(record["box"]),
            record.get("waited", record.get("plain")),
        )


@pytest.mark.parametrize("method", ["refined", "sammi", "zhu"])
@pytest.mark.parametrize("release", ["0.2.0+ff15f8a", "0.3.0"])
def test_checkpoint_with_silhouette_tracker_restores_every_value(release, method):
    data = (TESTS_DIRECTORY / "released" / release / f"{method}.rules").read_bytes()
    assert decode_unmigrated(Rules.restore(data).checkpoint()) == decode_unmigrated(data)


def test_version_1_open_alarm_stays_open_and_ends_as_collected():
    rules = Rules.restore(OPEN_ALARM_PATH.read_bytes())
    (bag,) = rules.candidates
    events = run_rules(rules, [make_object(bag.box, bag.since, 60)], 70, start=45)
    (event,) = (event for event in events if event.type == "sammi.object.abandoned")
    assert (event.subject, event.reason, event.timestamp) == (bag.subject, "collected", pytest.approx(65, abs=0.5))


def test_version_1_checkpoint_continues_tracks_visits_and_line_counts():
    rules = Rules.restore(ALL_SECTIONS_PATH.read_bytes())
    actors = [make_pedestrian((8, 620, 400), (16, 20, 400)), make_pedestrian((4, 200, 200), (30, 200, 200))]
    events = run_rules(rules, actors, 25, start=13)
    assert summarize_events(events, "zone") == ["zone.loitering end left", "zone.occupied update"]
    assert (events[-1].timestamp, events[-1].details["count"]) == (pytest.approx(17.6, abs=0.3), 1)
    assert (rules.line_counts, rules.occupancy) == ({"gate": {"left": 1, "right": 1}}, {"hall": 1})
