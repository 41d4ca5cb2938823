"""`Event` and its CloudEvents encoding."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, Self

from sammi.result import Box
from sammi.timestamps import format_timestamp

Phase = Literal["start", "update", "end"]

_NAMESPACE = uuid.UUID("0c1f6a52-7d0e-4b8e-9a43-5a6d6d690001")


def make_deterministic_id(*parts: object) -> uuid.UUID:
    """Return a UUID that depends only on `parts`, so that a replay produces the same IDs."""
    return uuid.uuid5(_NAMESPACE, repr(parts))


@dataclass(frozen=True, slots=True)
class Event:
    """The start, an update or the end of a detected condition. Times are in seconds, and sizes in pixels."""

    type: str  # such as "sammi.object.abandoned"
    phase: Phase
    camera: str
    subject: str  # identifies the condition; equal in its start, updates and end
    sequence: int  # 1-based, per camera
    timestamp: float
    since: float  # when the condition began; for an abandoned object, when it became stationary
    frame: int
    width: int
    height: int
    box: Box | None = None
    reason: str | None = None  # set in the end phase
    details: dict[str, Any] = field(default_factory=dict)  # type-specific, such as track, zone and direction

    @classmethod
    def from_dict(cls, cloud_event: Mapping[str, Any]) -> Self:
        """Return the event that `to_dict` encoded, with its times rounded to milliseconds."""
        details = dict(cloud_event["data"])
        fields = {name: details.pop(name) for name in ("camera", "phase", "sequence", "frame", "width", "height")}
        box = details.pop("box")
        return cls(
            type=cloud_event["type"],
            subject=cloud_event["subject"],
            timestamp=datetime.fromisoformat(cloud_event["time"]).timestamp(),
            since=datetime.fromisoformat(details.pop("since")).timestamp(),
            box=box and tuple(box),
            reason=details.pop("reason", None),
            details=details,
            **fields,
        )

    @property
    def id(self) -> str:
        """A UUID that is unique to this event, and equal in a replay."""
        # The timestamp keeps IDs unique when a camera's sequence restarts from 1.
        return str(make_deterministic_id(self.camera, self.sequence, self.timestamp, self.subject, self.phase))

    def to_dict(self) -> dict[str, Any]:
        """Return the event as a JSON-compatible CloudEvent 1.0."""
        data = {
            "camera": self.camera,
            "phase": self.phase,
            "sequence": self.sequence,
            "frame": self.frame,
            "width": self.width,
            "height": self.height,
            "box": list(self.box) if self.box else None,
            "since": format_timestamp(self.since),
            **self.details,
        }
        if self.phase == "end":
            data["reason"] = self.reason
        return {
            "specversion": "1.0",
            "id": self.id,
            "source": f"/cameras/{self.camera}",
            "type": self.type,
            "subject": self.subject,
            "time": format_timestamp(self.timestamp),
            "datacontenttype": "application/json",
            "data": data,
        }

    def __str__(self) -> str:
        fields = {"frame": self.frame, "box": self.box, **self.details, "reason": self.reason}
        summary = " ".join(f"{name}={value}" for name, value in fields.items() if value is not None)
        return f"{format_timestamp(self.timestamp)} {self.camera} {self.type} {self.phase} {summary}"
