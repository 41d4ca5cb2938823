"""The Home Assistant entities of the opt-in event types."""

from sammi.config.camera import CameraConfig
from sammi.event_types import EVENT_TYPES
from sammi_services.jobs.mqtt.home_assistant import Topics

BAY = {"name": "bay", "polygon": [[0, 0], [1, 0], [1, 1]], "vehicle_stopped_after": 10}


def test_opt_in_entities_follow_camera_and_zone_settings():
    camera = CameraConfig(id="yard", zones=[BAY], vehicle_stopped_after=60)
    event = {"type": "sammi.vehicle.stopped", "data": {"zone": "bay"}}
    states = Topics("sammi", "homeassistant", EVENT_TYPES).build_states(camera, [event])
    assert {topic: state for topic, state in states.items() if "vehicle" in topic or "person" in topic} == {
        "sammi/state/yard/vehicle.stopped": "ON",
        "sammi/state/yard/vehicle.stopped/bay": "ON",
    }
