"""The stored format of the events service's checkpoint: its version, its keys and its migrations."""

from typing import Any

from sammi.serialization import check_keys, deserialize_state, rename_keys, serialize_state

RECORD_TYPE, VERSION = "events", 3
KEYS = "rules", "last_frame_id", "last_frame_offset", "gap_reason", "unusable_since_id", "is_stalled", "observers"


def encode_state(state: dict[str, Any]) -> bytes:
    """Return `state`, which has KEYS, as a checkpoint of the current version."""
    return serialize_state(RECORD_TYPE, VERSION, state)


def decode_state(data: bytes) -> dict[str, Any]:
    """Return the state in `data`, migrated to the current version.

    Raises CheckpointError if it is corrupt or has a missing or unknown key, and NewerFormatError.
    """
    state: dict[str, Any] = deserialize_state(
        RECORD_TYPE, VERSION, data, [_migrate_from_version_1, _migrate_from_version_2]
    )
    check_keys(state, KEYS, "events state")
    return state


def _migrate_from_version_1(state: dict[str, Any]) -> dict[str, Any]:
    rename_keys({"seen": "last_frame_id", "broken_by": "gap_reason", "blind_since": "unusable_since_id"}, state)
    state |= {"last_frame_offset": 0, "is_stalled": False}
    observers = state["observers"]
    evidence_keys = "last_frame_timestamp", "candidate_ranges", "open_clip_ranges"
    observers["evidence"] = dict(zip(evidence_keys, observers["evidence"], strict=False))
    analytics = observers["analytics"]
    rename_keys(
        {"seen": "last_frame_time", "clock": "rules_clock", "size": "frame_size", "heat": "heatmaps"}, analytics
    )
    analytics |= {
        "clock_offset": 0,
        "last_track_id": analytics["last_frame_time"],
        "last_time_jump": [0, 0],
        "history_id": None,  # version 1 stored all history under the camera's ID
        "shapes": None,
    }
    return state


def _migrate_from_version_2(state: dict[str, Any]) -> dict[str, Any]:
    state["observers"]["evidence"] |= {"departure_ranges": {}, "stories": None}
    return state
