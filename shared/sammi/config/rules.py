"""Settings of the rules. Points are fractions of the frame, from its top left corner."""

import re
from collections import Counter
from datetime import datetime
from typing import Annotated, Any, Literal, Self, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema

from sammi.config.alarm_model import AlarmModelOrPath
from sammi.config.base import Settings
from sammi.config.suppression import MAX_SUPPRESSIONS, Suppression
from sammi.event_types import EVENT_TYPES, TRACK_CLASSES, TYPE_PREFIX, EventType, TrackClass

MAX_SHAPES = 64  # of zones and lines together; also of ignored areas, and of schedules
MAX_POINTS = 256  # per polygon
MAX_DELAY_SECONDS = 30 * 86400
MAX_METADATA_KEYS = 16
DEFAULT_MIN_SIZE, DEFAULT_MIN_OBJECT_SIZE = 0.0006, 0.001  # fractions of the frame

Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
WEEKDAYS: tuple[Weekday, ...] = get_args(Weekday)
_DAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def _normalize_event_type(name: Any) -> Any:
    return name.lower().removeprefix(TYPE_PREFIX) if isinstance(name, str) else name


def _normalize_weekday(name: Any) -> Any:
    is_day_prefix = isinstance(name, str) and any(day.startswith(name.lower()) for day in _DAY_NAMES)
    return name[:3].lower() if is_day_prefix else name


def _parse_time_of_day(value: Any) -> str:
    if type(value) is int:
        # YAML reads an unquoted 18:30 as 1110, in base 60. A smaller number is a whole hour.
        value = f"{value // 60}:{value % 60:02}" if value >= 60 else f"{value}:00"
    match = re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])|24:00", str(value).strip())
    if not match:
        raise ValueError("expected a time on the 24-hour clock, such as 08:30")
    return match[0].zfill(5)


def _check_metadata_key(key: str) -> str:
    if not re.fullmatch(r"\w([\w .-]{0,62}\w)?", key):
        raise ValueError("a metadata key is 1 to 64 letters, digits and _, with spaces, . or - between them")
    return key


def _check_polygon_area(points: tuple[tuple[float, float], ...]) -> tuple[tuple[float, float], ...]:
    x0, y0 = points[0]
    x1, y1 = max(points, key=lambda point: abs(point[0] - x0) + abs(point[1] - y0))
    if all(abs((x1 - x0) * (y - y0) - (y1 - y0) * (x - x0)) < 1e-12 for x, y in points):
        raise ValueError("the points are collinear, so the polygon has no area")
    return points


Fraction = Annotated[float, Field(ge=0, le=1)]
Point = tuple[Fraction, Fraction]
Polygon = Annotated[tuple[Point, ...], Field(min_length=3, max_length=MAX_POINTS), AfterValidator(_check_polygon_area)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=64)]
EventTypeName = Annotated[EventType, BeforeValidator(_normalize_event_type)]
CandidateTypeName = Annotated[
    Literal["object.abandoned", "object.removed", "vehicle.stopped", "person.down"],
    BeforeValidator(_normalize_event_type),
]
TrackClasses = Annotated[tuple[TrackClass, ...], Field(min_length=1, max_length=len(TRACK_CLASSES))]
MetadataKey = Annotated[str, AfterValidator(_check_metadata_key)]
MetadataValue = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=256)]
TimeOfDay = Annotated[str, BeforeValidator(_parse_time_of_day)]


class Zone(Settings):
    name: Name = Field(description="Names the zone in events and statistics.")
    polygon: Polygon = Field(
        description="Its vertices. A track is inside if its bottom centre is, so draw it on the floor."
    )
    classes: TrackClasses = Field(TRACK_CLASSES, description="Only tracks of these classes occupy it, or loiter in it.")
    occupied_after: float = Field(
        1,
        ge=0,
        le=MAX_DELAY_SECONDS,
        description="Seconds that a track must be inside before the zone counts as occupied.",
    )
    alarm_on_entry: bool = Field(
        False, description="Raise an intrusion alarm when the zone is occupied. A schedule can limit it to some hours."
    )
    loitering_after: float | None = Field(
        None,
        gt=0,
        le=MAX_DELAY_SECONDS,
        description="Seconds inside after which a track is loitering. Empty: never.",
    )
    vehicle_stopped_after: float | None = Field(
        None,
        gt=0,
        le=MAX_DELAY_SECONDS,
        description="Seconds after which a vehicle that stands in this zone is reported. Empty: never.",
    )
    person_down_after: float | None = Field(
        None,
        gt=0,
        le=MAX_DELAY_SECONDS,
        description="Seconds after which a person who lies still in this zone is reported. Empty: never.",
    )
    abandoned_after: float | None = Field(
        None,
        gt=0,
        le=MAX_DELAY_SECONDS,
        description="Seconds that an object in this zone must be unattended. Empty: the camera's.",
    )
    removed_after: float | None = Field(
        None,
        gt=0,
        le=MAX_DELAY_SECONDS,
        description="Seconds before a removal in this zone is reported. Empty: the camera's.",
    )
    min_confidence: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="The confidence from which something in this zone is reported. Empty: the camera's.",
    )
    min_object_size: Fraction | None = Field(
        None, description="The minimum fraction of the frame for an object in this zone. Empty: the camera's."
    )
    max_object_size: Fraction | None = Field(
        None, description="The maximum fraction of the frame for an object in this zone. Empty: the camera's."
    )
    disabled: tuple[CandidateTypeName, ...] = Field(
        (), max_length=4, description="The types of object, vehicle and person alarm that never start in this zone."
    )


class Line(Settings):
    name: Name = Field(description="Names the line in events and statistics.")
    start: Point = Field(
        alias="from", description="The start point. Left and right are as seen from it, facing the end."
    )
    end: Point = Field(alias="to", description="The end point. Only crossings between the two points count.")
    direction: Literal["both", "left", "right"] = Field(
        "both", description="Emit events only for crossings toward this side. Both directions are always counted."
    )
    classes: TrackClasses = Field(TRACK_CLASSES, description="Only tracks of these classes are counted.")

    @model_validator(mode="after")
    def _check_length(self) -> Self:
        if self.start == self.end:
            raise ValueError("`from` and `to` are the same point")
        return self


class Schedule(Settings):
    """A weekly window in which events may start. An event that no schedule covers may always start."""

    events: tuple[EventTypeName, ...] = Field(
        tuple(name for name in EVENT_TYPES if not name.startswith("camera.")),
        min_length=1,
        max_length=len(EVENT_TYPES),
        description="The event types that it arms. By default, all but the camera's health.",
    )
    names: tuple[Name, ...] = Field(
        (), max_length=MAX_SHAPES, description="If given, it covers only the zones and lines with these names."
    )
    days: tuple[Annotated[Weekday, BeforeValidator(_normalize_weekday)], ...] = Field(
        WEEKDAYS, min_length=1, max_length=7, description="The days on which the window opens."
    )
    start: TimeOfDay = Field("00:00", alias="from", description="When it opens, in the camera's time zone.")
    end: TimeOfDay = Field("24:00", alias="to", description="When it closes: on the next day, if not after it opens.")


class RuleSettings(Settings):
    abandoned_after: float = Field(
        30,
        gt=0,
        le=MAX_DELAY_SECONDS,
        description="Seconds that an object must be unattended before it is reported.",
    )
    removed_after: float = Field(
        5,
        gt=0,
        le=MAX_DELAY_SECONDS,
        description="Seconds that a removed object's position must be visible to be reported.",
    )
    vehicle_stopped_after: float | None = Field(
        None,
        gt=0,
        le=MAX_DELAY_SECONDS,
        description="Seconds after which a vehicle that stands anywhere in view is reported. Empty: never.",
    )
    person_down_after: float | None = Field(
        None,
        gt=0,
        le=MAX_DELAY_SECONDS,
        description="Seconds after which a person who lies still anywhere in view is reported. Empty: never.",
    )
    min_confidence: float = Field(
        0.5,
        gt=0,
        lt=1,
        description="The confidence from which an object, vehicle or person is reported. Higher gives fewer alarms.",
    )
    alarm_model: AlarmModelOrPath | None = Field(
        None, description="The output of `sammi train --model alarms`, in place of the default model."
    )
    tampered_after: float = Field(
        5,
        gt=0,
        le=MAX_DELAY_SECONDS,
        description="Seconds that the lens may be covered, blinded or blurred without an alarm.",
    )
    frozen_after: float = Field(
        60, gt=0, le=MAX_DELAY_SECONDS, description="Seconds that the camera may repeat one frame without an alarm."
    )
    motion_ends_after: float = Field(
        10,
        gt=0,
        le=MAX_DELAY_SECONDS,
        description="Seconds without motion that end a motion event. Longer gives fewer events.",
    )
    min_size: Fraction = Field(
        DEFAULT_MIN_SIZE,
        description="Every rule ignores a blob that covers less than this fraction of the frame. "
        "Unless it is raised, a stationary blob with a clear contour is exempt.",
    )
    min_object_size: Fraction = Field(
        DEFAULT_MIN_OBJECT_SIZE,
        description="The minimum fraction of the frame for an abandoned or removed object. Excludes litter. "
        "Unless it is raised, luggage that is small only because it is distant is exempt.",
    )
    max_object_size: Fraction = Field(
        0.08, description="The maximum fraction of the frame for an abandoned or removed object. Excludes trains."
    )
    ignore: tuple[Polygon, ...] = Field(
        (), max_length=MAX_SHAPES, description="Areas that every rule ignores, such as a clock or a screen."
    )
    zones: tuple[Zone, ...] = Field((), max_length=MAX_SHAPES, description="Areas that report when they are occupied.")
    lines: tuple[Line, ...] = Field((), max_length=MAX_SHAPES, description="Lines that report and count crossings.")
    disabled: tuple[EventTypeName, ...] = Field(
        (), max_length=len(EVENT_TYPES), description="Event types that this camera never emits."
    )
    schedules: tuple[Schedule, ...] = Field(
        (), max_length=MAX_SHAPES, description="Weekly windows outside which the events that they cover do not start."
    )
    timezone: str = Field("UTC", max_length=64, description="The schedules' time zone, such as Europe/London.")
    snoozed_until: datetime | None = Field(
        None, description="No event starts before this time; a condition that persists is reported then."
    )
    suppressions: SkipJsonSchema[tuple[Suppression, ...]] = Field((), max_length=MAX_SUPPRESSIONS)
    metadata: dict[MetadataKey, MetadataValue] = Field(
        {},
        max_length=MAX_METADATA_KEYS,
        description="Your own names and values, such as the camera's ID in a VMS. Every event carries them.",
    )

    @field_validator("timezone")
    @classmethod
    def _check_timezone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except ZoneInfoNotFoundError, ValueError, OSError:
            raise ValueError("not an IANA time zone; write it like Europe/London, with its capitals") from None
        return name

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if len(self.zones) + len(self.lines) > MAX_SHAPES:
            raise ValueError(f"a camera has at most {MAX_SHAPES} zones and lines")
        zones, lines = [zone.name for zone in self.zones], [line.name for line in self.lines]
        for setting, names in (("zones", zones), ("lines", lines)):
            for name, count in Counter(names).items():
                if count > 1:
                    raise ValueError(f"two {setting} are named {name!r}")
        for schedule in self.schedules:
            for name in schedule.names:
                if name not in zones and name not in lines:
                    raise ValueError(
                        f"a schedule names {name!r}, which is neither a zone nor a line; "
                        "to rename or delete one, change its schedules in the same edit"
                    )
        if max(self.min_size, self.min_object_size) >= self.max_object_size:
            raise ValueError("min_size and min_object_size must be less than max_object_size")
        for zone in self.zones:
            min_size = self.min_object_size if zone.min_object_size is None else zone.min_object_size
            max_size = self.max_object_size if zone.max_object_size is None else zone.max_object_size
            if max(self.min_size, min_size) >= max_size:
                raise ValueError(
                    f"in zone {zone.name!r}, min_size and min_object_size must be less than max_object_size"
                )
        return self
