"""`Story` and its JSON encoding."""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple, Self

from sammi.result import Box
from sammi.timestamps import format_timestamp

VERSION = 1
MAX_SAMPLE_DISTANCE_SECONDS = 0.6  # beyond the ends of a path, within which its box is still shown
DEPARTURE_PICTURE_DELAY_SECONDS = 1.0  # after someone was last at an object, when they are clear of it

# `owner` left an object, `taker` took one, and `subject` is the person or vehicle that the alarm is about.
Role = Literal["owner", "taker", "subject"]
Action = Literal[
    "appeared", "put_down", "taken", "stopped", "lay_down", "entered", "left", "returned", "exited", "lost", "alarm"
]

_ACTION_TEXTS: dict[Action, str] = {
    "appeared": "{actor} was first seen",
    "put_down": "{actor} put the object down",
    "taken": "{actor} took the object",
    "stopped": "{actor} stopped",
    "lay_down": "{actor} lay down",
    "entered": "{actor} entered the zone",
    "left": "{actor} walked off",
    "returned": "{actor} came back",
    "exited": "{actor} left the view",
    "lost": "{actor} was last seen",
    "alarm": "The alarm was raised",
}
_TEXTS_WITHOUT_TRACK: dict[Action, str] = {
    "put_down": "The object appeared; nobody was seen to bring it",
    "taken": "The object disappeared; nobody was seen to take it",
}


class Sample(NamedTuple):
    """A track's box at one time."""

    timestamp: float
    box: Box


class Step(NamedTuple):
    timestamp: float
    action: Action
    role: Role | None = None  # None for the alarm itself
    track: int | None = None  # None if nobody was seen

    @property
    def picture_timestamp(self) -> float:
        """The time of the frame that best shows it."""
        return self.timestamp + (DEPARTURE_PICTURE_DELAY_SECONDS if self.action == "left" else 0)


class Path(NamedTuple):
    role: Role
    track: int
    samples: list[Sample]

    def interpolate_box(self, timestamp: float) -> Box | None:
        """Return the track's box at `timestamp`, or None if that is outside the path."""
        index = bisect_left(self.samples, timestamp, key=lambda sample: sample.timestamp)
        start, end = self.samples[max(index - 1, 0)], self.samples[min(index, len(self.samples) - 1)]
        if start is end:
            return start.box if abs(timestamp - start.timestamp) <= MAX_SAMPLE_DISTANCE_SECONDS else None
        fraction = (timestamp - start.timestamp) / (end.timestamp - start.timestamp)
        x, y, width, height = (round(a + fraction * (b - a)) for a, b in zip(start.box, end.box, strict=True))
        return x, y, width, height


@dataclass(slots=True)
class Story:
    """Times are in seconds, on the clock of the alarm's events. Boxes are in a frame of `width` by `height` pixels."""

    camera: str
    subject: str
    type: str
    width: int
    height: int
    box: Box | None
    steps: list[Step] = field(default_factory=list)  # in order of time
    paths: list[Path] = field(default_factory=list)

    def list_pictured_steps(self) -> list[Step]:
        """Return the main steps: the cause, the last departure from it, the alarm and the object's collection."""
        main_steps = [
            step for step in self.steps if step.action not in ("appeared", "left", "returned", "exited", "lost")
        ]
        cause_role = next((step.role for step in main_steps if step.role), None)
        departures = [step for step in self.steps if step.action == "left" and step.role == cause_role]
        return sorted([*main_steps, *departures[-1:]], key=lambda step: step.timestamp)

    def describe_step(self, step: Step) -> str:
        """Return `step` as a sentence with no full stop."""
        if step.track is None and step.action in _TEXTS_WITHOUT_TRACK:
            return _TEXTS_WITHOUT_TRACK[step.action]
        is_owner = any(path.role == "owner" and path.track == step.track for path in self.paths)
        if step.role == "subject":
            actor = "The vehicle" if self.type == "sammi.vehicle.stopped" else "The person"
        else:
            actor = "The owner" if is_owner else "Someone" if step.action in ("appeared", "taken") else "They"
        text = _ACTION_TEXTS[step.action].format(actor=actor)
        return text.replace("They was", "They were")

    def to_dict(self) -> dict[str, Any]:
        """Return the story as JSON data."""
        steps = [
            {"time": format_timestamp(step.timestamp), "action": step.action, "role": step.role, "track": step.track}
            | {"text": self.describe_step(step)}
            for step in self.steps
        ]
        paths = [
            {
                "role": path.role,
                "track": path.track,
                "points": [{"time": format_timestamp(timestamp), "box": list(box)} for timestamp, box in path.samples],
            }
            for path in self.paths
        ]
        fields = {name: getattr(self, name) for name in ("camera", "subject", "type", "width", "height")}
        return {"version": VERSION, **fields, "box": self.box and list(self.box), "steps": steps, "paths": paths}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Return the story that `to_dict` encoded, with its times rounded to milliseconds."""

        def parse_time(item: Mapping[str, Any]) -> float:
            return datetime.fromisoformat(item["time"]).timestamp()

        return cls(
            **{name: data[name] for name in ("camera", "subject", "type", "width", "height")},
            box=data["box"] and tuple(data["box"]),
            steps=[Step(parse_time(step), step["action"], step["role"], step["track"]) for step in data["steps"]],
            paths=[
                Path(
                    path["role"],
                    path["track"],
                    [Sample(parse_time(item), tuple(item["box"])) for item in path["points"]],
                )
                for path in data["paths"]
            ],
        )
