"""Migrations of the detector's checkpoint from the formats of earlier releases.

A migration of the scene model must also convert the snapshot that the model rollback may hold.
"""

import math
from typing import Any

import numpy as np

State = dict[str, Any]

# Version 2 keys and their version 3 names. Keys that are not listed keep their names.
_TAMPER_MONITOR_KEYS = {
    "size": "frame_size",
    "pictures": "reference_frame_count",
    "learned": "reference_updated_at",
    "due": "next_check_at",
    "unrest": "instability",
    "grey": "is_monochrome",
    "held": "candidate",
    "held_since": "candidate_since",
    "obstructed": "obstruction",
}
_MODEL_ROLLBACK_KEYS = {
    "usual": "mean_detail",
    "averaged": "mean_updated_at",
    "scene": "snapshot",
    "copied": "snapshot_at",
    "cause": "obstruction",
    "look": "last_check",
}
_MODEL_KEYS = {
    # Methods `sammi` and `refined`
    "origin": "start_timestamp",
    "created": "created_at",
    "seen": "last_seen_at",
    "hits": "matched_ticks",
    "held": "mode_count",
    "current": "current_slot",
    "born": "current_created_at",
    # Method `refined`
    "previous": "previous_frame",
    "spread": "noise_level",
    "restless": "mean_frame_difference",
    "busy": "activity_ratio",
    "belief": "foreground_probability",
    "guarded": "update_freeze_ticks",
    "shaded": "shadow_ticks",
    "proven": "confirmed_mode_time",
    "stale": "is_stale",
    # Method `zhu`
    "frames": "frame_count",
    "began": "start_timestamp",
    "recognised": "last_match_at",
    "trials": "predictions",
    "look": "last_change_features",
    "changed": "changed_at",
    "haste": "boosted_rate",
}
# Version 2 stored these by position, in the list "clocks".
_REFINED_COUNTER_KEYS = ("update_count", "ticks_since_update", "has_stale_blocks", "jitter_ticks_left")


def _migrate_1_to_2(state: State) -> State:
    """Drop the unused slots that version 1 stored, and add an empty model rollback."""
    if (model := state["model"]) and "held" in model:
        is_used = np.arange(len(model["hits"]))[:, None] < model["held"]
        model |= {key: model[key][is_used] for key in ("values", "created", "seen", "hits")}
    rollback = {"usual": 0.0, "averaged": 0.0, "scene": None, "copied": 0.0, "cause": None, "look": None}
    return state | {"fallback": rollback}


def _migrate_2_to_3(state: State) -> State:
    """Rename the keys, and add the initial state of the sections that version 2 lacks."""
    state["tamper_monitor"] = _rename_keys(state.pop("watch"), _TAMPER_MONITOR_KEYS)
    rollback = state["model_rollback"] = _rename_keys(state.pop("fallback"), _MODEL_ROLLBACK_KEYS)
    state["model"], rollback["snapshot"] = _rename_model(state["model"]), _rename_model(rollback["snapshot"])
    last_timestamp = state["timestamp"] if state["model"] else None  # so that the upgrade's outage is a gap
    return state | {
        "resize": {"mismatch_score": 0, "mismatch_since": 0.0},
        "repeats": {"scan_length": 0, "scan_checksum": None, "detailed": None},
        "absorption": {"last_timestamp": last_timestamp, "last_interval": 0.0, "gaps": []},
        "scorer": {"entries": [], "scheduled_at": -math.inf, "crop_allowance": 0.0},
    }


def _migrate_3_to_4(state: State) -> State:
    """Record that the model is at full size, so that it continues and its open alarms do not end.

    Drop two items that method `refined` no longer uses.
    """
    for model in filter(None, (state["model"], state["model_rollback"]["snapshot"])):
        model.pop("shadow_ticks", None)
        model.pop("has_stale_blocks", None)
    for entry in state["scorer"]["entries"]:
        entry["appearance"] = None
    state["idle_monitor"] = {"empty_since": None, "means": None, "timestamp": 0.0, "jpeg_length": 0}
    return state | {"scale": 1, "keeps_full_size": state["model"] is not None}


def _rename_model(model: State | None) -> State | None:
    if model is None:
        return None
    if "clocks" in model:
        model |= zip(_REFINED_COUNTER_KEYS, model.pop("clocks"), strict=True)
    return _rename_keys(model, _MODEL_KEYS)


def _rename_keys(state: State, new_names: dict[str, str]) -> State:
    return {new_names.get(key, key): value for key, value in state.items()}


MIGRATIONS = (_migrate_1_to_2, _migrate_2_to_3, _migrate_3_to_4)
CHECKPOINT_VERSION = len(MIGRATIONS) + 1
