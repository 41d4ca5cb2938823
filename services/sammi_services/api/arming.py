"""Lists the alarms that a camera is configured to raise, but that cannot start at present."""

from collections.abc import Iterator

from sammi.config.camera import CameraConfig
from sammi.event_types import EVENT_TYPE_PROPERTIES, EventType
from sammi.rules.schedule import find_disarming_setting
from sammi_services.coordination.status import DisarmedAlarm

# The setting of the camera, or of a zone, that turns each of these types on. Every other alarm is on by default.
_OPT_IN_SETTINGS: dict[EventType, str] = {
    "vehicle.stopped": "vehicle_stopped_after",
    "person.down": "person_down_after",
    "zone.loitering": "loitering_after",
    "zone.intrusion": "alarm_on_entry",
}


def list_disarmed_alarms(config: CameraConfig, timestamp: float) -> list[DisarmedAlarm]:
    """Return the alarms that `disabled`, a snooze or a schedule suppresses at the Unix time `timestamp`."""
    if not (config.disabled or config.snoozed_until or config.schedules):
        return []
    return [
        DisarmedAlarm(type=event_type, zone=zone_name, setting=setting)
        for event_type, zone_name in _iterate_configured_alarms(config)
        if (setting := find_disarming_setting(config, event_type, zone_name, timestamp))
    ]


def _iterate_configured_alarms(config: CameraConfig) -> Iterator[tuple[EventType, str | None]]:
    """Yield each alarm type with the name of its zone, or with None if it applies to the whole view."""
    for event_type, properties in EVENT_TYPE_PROPERTIES.items():
        if setting := _OPT_IN_SETTINGS.get(event_type):
            if getattr(config, setting, None):
                yield event_type, None
            yield from ((event_type, zone.name) for zone in config.zones if getattr(zone, setting))
        elif properties.is_alarm:
            yield event_type, None
