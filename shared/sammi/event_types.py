"""The registry of event types and their properties."""

from typing import Literal, NamedTuple, get_args

TYPE_PREFIX = "sammi."  # `Event.type` and the CloudEvents `type` have it; settings and the API's filters omit it

EventType = Literal[
    "motion",
    "object.abandoned",
    "object.removed",
    "vehicle.stopped",
    "person.down",
    "zone.occupied",
    "zone.loitering",
    "zone.intrusion",
    "line.crossed",
    "camera.offline",
    "camera.tampered",
    "camera.moved",
    "camera.frozen",
    "camera.resized",
]
EVENT_TYPES: tuple[EventType, ...] = get_args(EventType)

TrackClass = Literal["person", "vehicle", "other"]
TRACK_CLASSES: tuple[TrackClass, ...] = get_args(TrackClass)


class EventTypeProperties(NamedTuple):
    label: str  # display name
    is_alarm: bool = False  # requires an operator's attention; evidence is recorded by default
    is_instant: bool = False  # has a start event and no end event


# In display order: alarms first.
EVENT_TYPE_PROPERTIES: dict[EventType, EventTypeProperties] = {
    "object.abandoned": EventTypeProperties("Abandoned object", is_alarm=True),
    "object.removed": EventTypeProperties("Removed object", is_alarm=True, is_instant=True),
    "person.down": EventTypeProperties("Person down", is_alarm=True),
    "vehicle.stopped": EventTypeProperties("Stopped vehicle", is_alarm=True),
    "zone.intrusion": EventTypeProperties("Intrusion", is_alarm=True),
    "zone.loitering": EventTypeProperties("Loitering", is_alarm=True),
    "camera.tampered": EventTypeProperties("Camera tampered with", is_alarm=True),
    "camera.moved": EventTypeProperties("Camera moved", is_alarm=True),
    "camera.frozen": EventTypeProperties("Picture frozen", is_alarm=True),
    "camera.resized": EventTypeProperties("Frame size changed", is_alarm=True),
    "camera.offline": EventTypeProperties("Camera offline", is_alarm=True),
    "zone.occupied": EventTypeProperties("Zone occupied"),
    "line.crossed": EventTypeProperties("Line crossed", is_instant=True),
    "motion": EventTypeProperties("Motion"),
}
PROPERTIES_BY_PREFIXED_TYPE = {TYPE_PREFIX + name: properties for name, properties in EVENT_TYPE_PROPERTIES.items()}

ALARM_TYPES = frozenset(name for name, properties in EVENT_TYPE_PROPERTIES.items() if properties.is_alarm)
PREFIXED_INSTANT_TYPES = frozenset(
    name for name, properties in PROPERTIES_BY_PREFIXED_TYPE.items() if properties.is_instant
)
STATIONARY_OBJECT_TYPES: tuple[EventType, ...] = ("object.abandoned", "object.removed")
# The types that last while a stationary candidate remains in place.
OPEN_CANDIDATE_TYPES: tuple[EventType, ...] = ("object.abandoned", "vehicle.stopped", "person.down")
