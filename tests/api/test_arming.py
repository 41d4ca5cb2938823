"""The disarmed alarms in a camera's status."""

from datetime import UTC, datetime

from sammi.config.camera import CameraConfig
from sammi_services.api.arming import list_disarmed_alarms

VAULT = {"name": "vault", "polygon": [[0, 0], [1, 0], [1, 1]], "alarm_on_entry": True}


def test_schedule_disarms_only_named_zone_outside_its_window():
    config = CameraConfig(
        id="lobby",
        zones=[VAULT, VAULT | {"name": "roof"}, VAULT | {"name": "hall", "alarm_on_entry": False}],
        schedules=[{"names": ["vault", "hall"], "from": "18:00", "to": "06:00"}],
        timezone="Asia/Tokyo",
    )
    noon, midnight = (datetime(2027, 1, 4, hour, tzinfo=UTC).timestamp() for hour in (3, 15))
    assert [alarm.model_dump() for alarm in list_disarmed_alarms(config, noon)] == [
        {"type": "zone.intrusion", "zone": "vault", "setting": "schedules"}
    ]
    assert list_disarmed_alarms(config, midnight) == []


def test_camera_status_lists_disabled_and_snoozed_alarms(api_server):
    camera = api_server.add_camera("lobby", disabled=["object.removed", "motion"])
    assert camera["status"]["disarmed"] == [{"type": "object.removed", "zone": None, "setting": "disabled"}]
    disarmed = api_server.admin.put("/v1/cameras/lobby/snooze", json={"seconds": 600}).json()["status"]["disarmed"]
    assert {"type": "object.abandoned", "zone": None, "setting": "snoozed_until"} in disarmed
    assert "person.down" not in {alarm["type"] for alarm in disarmed}
