"""The MQTT topics of one camera, and the discovery messages that register it as a Home Assistant device."""

import hashlib
import json
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote

from sammi.config.camera import CameraConfig
from sammi.event_types import EVENT_TYPE_PROPERTIES, EVENT_TYPES, TYPE_PREFIX, EventType

# An entity's name follows that of its camera or zone, so these replace the longer labels of the event types.
_SHORT_NAMES: dict[EventType, str] = {
    "zone.occupied": "occupied",
    "zone.loitering": "loitering",
    "zone.intrusion": "intrusion",
    "camera.offline": "Offline",
    "camera.tampered": "Tampered",
    "camera.moved": "Moved",
    "camera.frozen": "Frozen",
    "camera.resized": "Resized",
}
# These types have an entity for the camera, and for each zone, that gives the setting.
_OPT_IN_SETTINGS: dict[EventType, str] = {
    "vehicle.stopped": "vehicle_stopped_after",
    "person.down": "person_down_after",
}
# The device class of any other binary sensor is "problem".
_DEVICE_CLASSES: dict[EventType, str] = {
    "motion": "motion",
    "zone.occupied": "occupancy",
    "person.down": "safety",
    "camera.tampered": "tamper",
    "camera.moved": "tamper",
}
# For each instant type, the entity's `event_types` and the expression of its value template.
_EVENT_TEMPLATES: dict[EventType, tuple[list[str], str]] = {
    "object.removed": (["removed"], "{'event_type': 'removed', 'id': value_json.id}"),
    "line.crossed": (
        ["left", "right"],
        "{'event_type': value_json.data.direction, 'line': value_json.data.line, 'id': value_json.id}",
    ),
}


class _Entity(NamedTuple):
    type: EventType
    zone: str | None = None

    @property
    def is_binary_sensor(self) -> bool:
        """Event types with a duration are binary sensors, and instant ones are event entities."""
        return not EVENT_TYPE_PROPERTIES[self.type].is_instant

    @property
    def name(self) -> str:
        label = _SHORT_NAMES.get(self.type, EVENT_TYPE_PROPERTIES[self.type].label)
        return f"{self.zone} {label}" if self.zone else label


class Topics(NamedTuple):
    prefix: str
    discovery_prefix: str | None
    types: Collection[str]

    @property
    def status_topic(self) -> str:
        return f"{self.prefix}/status"

    def get_event_topic(self, camera: str, event_type: str) -> str:
        """Returns the topic of a camera's events of one type, which may have the `sammi.` prefix."""
        return f"{self.prefix}/events/{camera}/{event_type.removeprefix(TYPE_PREFIX)}"

    def build_states(self, camera: CameraConfig, open_events: Iterable[Mapping[str, Any]]) -> dict[str, str]:
        """Returns ON or OFF for each state topic of `camera`."""
        active = {(event["type"].removeprefix(TYPE_PREFIX), event["data"].get("zone")) for event in open_events}
        active |= {(event_type, None) for event_type, _ in active if event_type in _OPT_IN_SETTINGS}
        sensors = (entity for entity in self._list_entities(camera) if entity.is_binary_sensor)
        return {self._get_state_topic(camera.id, entity): "ON" if entity in active else "OFF" for entity in sensors}

    def build_discovery_messages(self, camera: CameraConfig) -> dict[str, str]:
        """Returns the configuration payload for each discovery topic of `camera`."""
        node, messages = re.sub(r"[^A-Za-z0-9_-]", "_", f"{self.prefix}_{camera.id}"), {}
        for entity in self._list_entities(camera) if self.discovery_prefix else ():
            # Zone names are arbitrary text, and entity IDs have a restricted character set.
            zone = f"_{hashlib.sha256(entity.zone.encode()).hexdigest()[:12]}" if entity.zone else ""
            name = entity.type.replace(".", "_") + zone
            config = {
                "unique_id": f"{node}-{name}",
                "availability_topic": self.status_topic,
                "qos": 1,
                "device": {"identifiers": [node], "name": camera.name or camera.id, "manufacturer": "SAMMI"},
                "origin": {"name": "SAMMI"},
                **self._build_entity_config(camera.id, entity),
            }
            component = "binary_sensor" if entity.is_binary_sensor else "event"
            messages[f"{self.discovery_prefix}/{component}/{node}/{name}/config"] = json.dumps(config)
        return messages

    def _build_entity_config(self, camera: str, entity: _Entity) -> dict[str, Any]:
        if entity.is_binary_sensor:
            device_class, topic = _DEVICE_CLASSES.get(entity.type, "problem"), self._get_state_topic(camera, entity)
            return {"name": entity.name, "device_class": device_class, "state_topic": topic}
        event_types, expression = _EVENT_TEMPLATES[entity.type]
        topic, template = self.get_event_topic(camera, entity.type), "{{ " + expression + " | to_json }}"
        return {"name": entity.name, "event_types": event_types, "state_topic": topic, "value_template": template}

    def _get_state_topic(self, camera: str, entity: _Entity) -> str:
        zone = f"/{quote(entity.zone, safe='')}" if entity.zone else ""  # /, + and # are special in topics
        return f"{self.prefix}/state/{camera}/{entity.type}{zone}"

    def _list_entities(self, camera: CameraConfig) -> list[_Entity]:
        prefixes = ("zone.", "line.", *_OPT_IN_SETTINGS)
        entities = [_Entity(name) for name in EVENT_TYPES if not name.startswith(prefixes)]
        for event_type, setting in _OPT_IN_SETTINGS.items():
            entities += [_Entity(event_type)] if getattr(camera, setting) else []
            entities += [_Entity(event_type, zone.name) for zone in camera.zones if getattr(zone, setting)]
        entities += [_Entity("line.crossed")] if camera.lines else []
        entities += [_Entity("zone.occupied", zone.name) for zone in camera.zones]
        entities += [_Entity("zone.loitering", zone.name) for zone in camera.zones if zone.loitering_after]
        entities += [_Entity("zone.intrusion", zone.name) for zone in camera.zones if zone.alarm_on_entry]
        return [entity for entity in entities if entity.type in self.types and entity.type not in camera.disabled]
