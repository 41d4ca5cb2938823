"""Strict loading of the events service's checkpoint, and its migration from version 1."""

import pytest

from sammi import Rules
from sammi.config.camera import CameraConfig
from sammi.errors import CheckpointError
from sammi.serialization import serialize_state
from sammi_services.events.camera_processor import CameraProcessor
from sammi_services.events.checkpoint_format import decode_state, encode_state
from sammi_services.events.observer import ObserverSettings
from sammi_services.runtime.settings import ServiceSettings
from sammi_services.store.cameras import Camera
from sammi_services.store.checkpoints import Checkpoint

CONFIG = CameraConfig(id="yard")
SECTIONS = {
    "events state": lambda state: state,
    "observer states": lambda state: state["observers"],
    "evidence state": lambda state: state["observers"]["evidence"],
    "analytics state": lambda state: state["observers"]["analytics"],
}


def make_version_1_state():
    analytics = {"seen": 9000, "clock": 4.5, "size": [640, 480], "occupancy": {}, "crossings": {}, "heat": {}}
    return {
        "rules": Rules(CONFIG, camera="yard").checkpoint(),
        "seen": 9000,
        "broken_by": "timeout",
        "blind_since": 9100,
        "observers": {"evidence": [9.0, {"bag": [5, 4, 6]}, [["box", [8, 7, 9]]]], "analytics": analytics},
    }


def restore_processor(data):
    settings = ObserverSettings.from_environment(ServiceSettings())
    return CameraProcessor(Camera(CONFIG, 1, 0), Checkpoint(1, None, data), settings)


def test_migration_from_version_1_preserves_every_value():
    old_state = make_version_1_state()
    data = serialize_state("events", 1, old_state)
    assert decode_state(data) == {
        "rules": old_state["rules"],
        "last_frame_id": 9000,
        "last_frame_offset": 0,
        "gap_reason": "timeout",
        "unusable_since_id": 9100,
        "is_stalled": False,
        "observers": {
            "evidence": {
                "last_frame_timestamp": 9.0,
                "candidate_ranges": {"bag": [5, 4, 6]},
                "open_clip_ranges": [["box", [8, 7, 9]]],
                "departure_ranges": {},
                "stories": None,
            },
            "analytics": {
                "last_frame_time": 9000,
                "rules_clock": 4.5,
                "clock_offset": 0,
                "last_track_id": 9000,
                "last_time_jump": [0, 0],
                "frame_size": [640, 480],
                "occupancy": {},
                "crossings": {},
                "heatmaps": {},
                "history_id": None,
                "shapes": None,
            },
        },
    }
    assert restore_processor(data).observers["analytics"].get_state()["history_id"] == "yard"


def test_version_1_state_with_missing_key_raises_checkpoint_error():
    state = make_version_1_state()
    del state["broken_by"]
    with pytest.raises(CheckpointError, match="broken_by"):
        restore_processor(serialize_state("events", 1, state))


@pytest.mark.parametrize("section", SECTIONS)
def test_missing_or_unknown_key_raises_checkpoint_error(section):
    data = serialize_state("events", 1, make_version_1_state())
    for key in SECTIONS[section](decode_state(data)):
        state = decode_state(data)
        del SECTIONS[section](state)[key]
        with pytest.raises(CheckpointError, match=rf"{section} has missing keys \['{key}'\]"):
            restore_processor(encode_state(state))
    state = decode_state(data)
    SECTIONS[section](state)["extra"] = 1
    with pytest.raises(CheckpointError, match=rf"{section} .* unknown keys \['extra'\]"):
        restore_processor(encode_state(state))
