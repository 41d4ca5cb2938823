"""Migrations of the rules' checkpoint from the formats of earlier releases."""

from typing import Any

from sammi.serialization import rename_keys
from sammi.tracking.migrations import migrate_blob_tracker

State = dict[str, Any]

# Version 1 keys and their version 2 names. Keys that are not listed keep their names.
_STATE_KEYS = {
    "now": "context",
    "ledger": "emitter",
    "interrupted": "is_interrupted",
    "obstructed": "is_obstructed",
    "interval": "frame_interval",
    "reviewed": "evaluated_at",
}
_EMITTER_KEYS = {"subjects": "subject_count", "open": "open_events"}
_OPEN_EVENT_KEYS = {"kind": "event_type"}
_TRACKER_KEYS = {"false_starts": "tentative_failure_rate", "heirs": "lineage"}
_TRACK_KEYS = {
    "resting": "is_stationary",
    "parent": "parent_id",
    "anchor": "anchor_box",
    "steady": "stable_frame_count",
    "born": "created_at",
    "seen": "last_seen_at",
    "alone": "last_unmerged_at",
    "stirred": "last_motion_at",
    "travelled": "last_displacement_at",
    "rested": "last_stationary_at",
    "deserted": "split_at",
}
_MOTION_KEYS = {"active": "last_motion_at"}
_HEALTH_KEYS = {
    "offline": "offline_subject",
    "tampered": "tampered_subject",
    "moved": "moved_subject",
    "obstructed_for": "obstructed_seconds",
    "clear_for": "clear_seconds",
    "steady_for": "stable_seconds",
}
_ZONE_KEYS = {"count": "occupancy", "counted": "occupancy_changed_at"}
_VISIT_KEYS = {
    "track": "track_id",
    "seconds": "duration_seconds",
    "entered": "entered_at",
    "loitering": "loitering_subject",
}
_LINE_KEYS = {"approaches": "side_states"}
_LINE_SIDE_KEYS = {
    "along": "position_fraction",
    "across": "signed_distance",
    "between": "is_within_segment",
    "held": "consecutive_frames",
}

# Initial values of the keys that version 2 adds.
_HEALTH_DEFAULTS = {
    "frozen_subject": "",
    "resized_subject": "",
    "repeated_since": None,
    "repeated_seconds": 0.0,
    "resized_at": None,
}


def _migrate_1_to_2(checkpoint: State) -> State:
    """Rename the keys in place, and add those that version 1 lacks."""
    state = checkpoint["state"]
    rename_keys(_STATE_KEYS, state)
    rename_keys(_EMITTER_KEYS, state["emitter"])
    rename_keys(_OPEN_EVENT_KEYS, *state["emitter"]["open_events"].values())
    rename_keys(_TRACKER_KEYS, state["tracker"])
    rename_keys(_TRACK_KEYS, *state["tracker"]["tracks"], *state["tracker"]["finished"])
    rename_keys(_MOTION_KEYS, state["motion"])
    rename_keys(_HEALTH_KEYS, state["health"])
    state["health"] |= _HEALTH_DEFAULTS
    for zone in state["zones"].values():
        rename_keys(_ZONE_KEYS, zone)
        rename_keys(_VISIT_KEYS, *zone["visits"].values())
    for line in state["lines"].values():
        rename_keys(_LINE_KEYS, line)
        rename_keys(_LINE_SIDE_KEYS, *line["side_states"].values())
    state["context"]["clock_offset"] = 0.0
    _migrate_stationary_objects(state)
    return checkpoint


def _migrate_stationary_objects(state: State) -> None:
    """Replace the two lists of left and removed objects by candidates, with the same subjects and timers."""
    left, removed, history = state.pop("left"), state.pop("removed"), state["history"]
    open_subjects = state["emitter"]["open_events"]
    candidates = [_migrate_candidate(record, open_subjects) for record in (*left["objects"], *removed["places"])]
    state["stationary"] = {"started_at": removed["began"], "candidates": candidates, "collected": left["collected"]}
    state["large_blobs"] = {"entries": history["bays"]}
    state["history"] = {"frames": [(clock, [(*row[:4], 0.0) for row in rows]) for clock, rows in history["moments"]]}


def _migrate_candidate(record: State, open_subjects: State) -> State:
    is_left, is_plausible = record["kind"] == "left", record["likely"]
    lifecycle, reason = "confirmed" if is_plausible else "tentative", "waiting"
    if record["subject"] in open_subjects or (record["reported"] and not is_left):
        lifecycle = reason = "reported"
    elif record["reported"] or record.get("dismissed"):
        lifecycle, reason = "suppressed", "duplicate"
    # A removal's record does not store whether its track moved away, and version 1 assumed that it did.
    has_departed = record.get("departed", record["track"] is not None)
    track_ids = record.get("owners", [record["track"]] if record["track"] else [])
    ownership = (
        "attended" if record["attended"] else "departed" if has_departed else "lost" if track_ids else "no_owner"
    )
    observed_seconds = record["watched"] if is_left else record["measured"]
    return {name: record[name] for name in ("kind", "subject", "box", "since", "track", "remaining")} | {
        "area": max(record["area"], 1),
        "presence": "visible",
        "lifecycle": lifecycle,
        "owners": {
            "state": ownership,
            "track_ids": track_ids,
            "height": record["carrier_height"],
            "area": 0.0,
            "is_upright": record.get("on_foot", False),
            "separation": float(has_departed),
            "has_arrived": bool(track_ids),
            "has_originated": False,
        },
        "measurements": {
            "edge_score": record["outline"] if is_left else -record["outline"],
            "contrast": record["contrast"],
            "retained_texture": record["kept"] - 0.4 * record["contrast"],
            "border_contact": record["cropped"],
            "contact": 1 - record.get("calm", 1.0),
        }
        | ({} if is_left else {"background_ratio": record["replaced"] / max(record["needed"], 1)}),
        "event_type": "object.abandoned" if is_left else "object.removed",
        "confidence": float(is_plausible or lifecycle == "reported"),
        "reason": reason,
        "setting": None,
        "appeared_at": record["since"],
        "was_occluded": False,
        "vanished_blocks": [],
        "stationary_seconds": record.get("age", 0.0),
        "unattended_seconds": record["waited"] if is_left else record["plain"],
        "observed_seconds": observed_seconds,
        "confident_seconds": observed_seconds if is_plausible else 0.0,
        "missing_seconds": record["missing"],
        "reshaped_seconds": 0.0,
    }


def _migrate_2_to_3(checkpoint: State) -> State:
    """Add the initial values of the keys that version 2 lacks, and drop a cache that no rule reads."""
    del checkpoint["state"]["large_blobs"]
    checkpoint["state"]["stationary"]["updated_at"] = checkpoint["state"]["evaluated_at"]
    for candidate in checkpoint["state"]["stationary"]["candidates"]:
        candidate["appearance"] = None
    for zone in checkpoint["state"]["zones"].values():
        zone["intrusion_subject"] = ""
    checkpoint["state"]["context"]["block_size"] = 8
    migrate_blob_tracker(checkpoint["state"]["tracker"], checkpoint["state"]["context"]["clock"])
    return checkpoint


MIGRATIONS = (_migrate_1_to_2, _migrate_2_to_3)
CHECKPOINT_VERSION = len(MIGRATIONS) + 1
