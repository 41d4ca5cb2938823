"""The detector's checkpoint format: its keys, strict loading, and migration from each release."""

from pathlib import Path

import numpy as np
import pytest

from sammi import CheckpointError, Detector
from sammi.detector_migrations import CHECKPOINT_VERSION
from sammi.serialization import deserialize_state, serialize_state

RELEASES = Path(__file__).parent / "released"
METHODS = ("refined", "sammi", "zhu")

# A change to any of these keys needs a new format version and a migration.
MODE_KEYS = (
    "start_timestamp now values created_at last_seen_at matched_ticks mode_count current_slot current_created_at"
)
MODEL_KEYS = {
    "sammi": MODE_KEYS,
    "refined": f"""{MODE_KEYS} previous_frame noise noise_level mean_frame_difference activity_ratio
        foreground_probability update_freeze_ticks confirmed_mode_time is_stale update_count
        ticks_since_update jitter_ticks_left""",
    "zhu": """frame_count start_timestamp timestamp last_match_at alphas predictions errors mean variance
        last_change_features changed_at boosted_rate history""",
}
SECTION_KEYS = {
    "tamper_monitor": """frame_size reference reference_frame_count reference_updated_at next_check_at instability
        is_monochrome candidate candidate_since obstruction""",
    "model_rollback": "mean_detail mean_updated_at snapshot snapshot_at obstruction last_check",
    "resize": "mismatch_score mismatch_since",
    "repeats": "scan_length scan_checksum detailed",
    "absorption": "last_timestamp last_interval gaps",
    "idle_monitor": "empty_since means timestamp jpeg_length",
    "scorer": "entries scheduled_at crop_allowance",
}


def read_released(method, release="0.2.0"):
    return (RELEASES / release / f"{method}.detector").read_bytes()


def decode(checkpoint):
    """Return the stored state of `checkpoint`, without migration."""
    return deserialize_state("detector", CHECKPOINT_VERSION, checkpoint)


def rewrite(checkpoint):
    """Return the state that a detector writes after restoring `checkpoint`."""
    return decode(Detector.restore(checkpoint).checkpoint())


def list_values(section):
    """Return the values of `section` in order and in comparable form, with the list "clocks" flattened."""
    values = []
    for key, value in section.items():
        if isinstance(value, np.ndarray):
            values.append((value.dtype, value.shape, value.tobytes()))
        else:
            values += value if key == "clocks" else [value]
    return values


@pytest.mark.parametrize("method", METHODS)
def test_checkpoint_keys_match_format_4(method):
    state = rewrite(read_released(method))
    assert CHECKPOINT_VERSION == 4
    assert state.keys() == {
        "settings",
        "size",
        "scale",
        "keeps_full_size",
        "frame",
        "timestamp",
        "model",
        *SECTION_KEYS,
    }
    for section, keys in (SECTION_KEYS | {"model": MODEL_KEYS[method]}).items():
        assert list(state[section]) == keys.split()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_released_checkpoint_restores_every_stored_value(release, method):
    stored, restored = decode(read_released(method, release)), rewrite(read_released(method, release))
    if release == "0.1.0" and method != "zhu":  # Version 1 also stored unused slots.
        model = stored["model"]
        for key in ("values", "created", "seen", "hits"):
            model[key] = np.concatenate([slot[model["held"] > index] for index, slot in enumerate(model[key])])
    if method == "refined":  # Version 4 has no `shadow_ticks` or `has_stale_blocks`.
        del stored["model"]["shaded"], stored["model"]["clocks"][2]
    assert stored.pop("settings").items() <= restored["settings"].items()
    new_names = {"watch": "tamper_monitor", "fallback": "model_rollback"}
    for key, expected in stored.items():
        actual = restored[new_names.get(key, key)]
        assert list_values(actual) == list_values(expected) if isinstance(expected, dict) else actual == expected


@pytest.mark.parametrize("method", METHODS)
def test_migration_converts_rollback_snapshot(method):
    state = decode(read_released(method))
    state["fallback"]["scene"] = state["model"]
    restored = rewrite(serialize_state("detector", 2, state))
    snapshot = restored["model_rollback"]["snapshot"]
    assert list(snapshot) == MODEL_KEYS[method].split()
    assert list_values(snapshot) == list_values(restored["model"])


@pytest.mark.parametrize("method", METHODS)
def test_missing_or_unknown_key_raises_checkpoint_error(method):
    state = rewrite(read_released(method))
    snapshot = state["model_rollback"]["snapshot"] = dict(state["model"])
    for section in (state, snapshot, state["model"], *(state[name] for name in SECTION_KEYS)):
        for key in list(section):
            value = section.pop(key)
            with pytest.raises(CheckpointError, match=rf"missing keys \['{key}'\]"):
                Detector.restore(serialize_state("detector", CHECKPOINT_VERSION, state))
            section[key] = value
        section["extra"] = 0
        with pytest.raises(CheckpointError, match=r"unknown keys \['extra'\]"):
            Detector.restore(serialize_state("detector", CHECKPOINT_VERSION, state))
        del section["extra"]


def test_unknown_setting_raises_checkpoint_error():
    state = rewrite(read_released("zhu"))
    state["settings"]["extra"] = 0
    with pytest.raises(CheckpointError, match="extra"):
        Detector.restore(serialize_state("detector", CHECKPOINT_VERSION, state))


@pytest.mark.parametrize(("release", "version"), [("0.1.0", 1), ("0.2.0", 2)])
def test_earlier_format_with_missing_key_raises_checkpoint_error(release, version):
    state = decode(read_released("sammi", release))
    del state["watch"]
    with pytest.raises(CheckpointError, match="watch"):
        Detector.restore(serialize_state("detector", version, state))
