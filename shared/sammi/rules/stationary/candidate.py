"""The state of one stationary candidate: its presence, its ownership and its lifecycle."""

from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Any

from sammi.classification import ClassScores
from sammi.event_types import EventType
from sammi.result import Box
from sammi.rules.stationary.regions import Kind


class Presence(StrEnum):
    """What the detector shows at the candidate's position."""

    VISIBLE = auto()  # a region matches it
    MERGED = auto()  # it is inside a larger stationary region, or only a part of it has a blob
    OCCLUDED = auto()  # other foreground covers it
    MISSING = auto()  # the background is in view
    ABSORBED = auto()  # the detector has made it background, so it has no blob


class Ownership(StrEnum):
    """Where the people are who were at the candidate when it appeared."""

    NO_OWNER = auto()  # no track was there
    ATTENDED = auto()  # an owner is within reach
    DEPARTED = auto()  # an owner was seen to move away, and none is within reach
    LOST = auto()  # no owner was seen to move away: the candidate may be that track itself


class Lifecycle(StrEnum):
    """The candidate's progress toward an event."""

    TENTATIVE = auto()  # its box follows the matching region
    CONFIRMED = auto()  # its confidence has held, so it keeps its box and its timer while merged or occluded
    REPORTED = auto()
    SUPPRESSED = auto()  # it will raise no event: it is a duplicate, or a removal while the rule was not armed
    ENDED = auto()


@dataclass(slots=True)
class Owners:
    """The tracks that were at a candidate when it appeared."""

    state: Ownership = Ownership.NO_OWNER
    track_ids: list[int] = field(default_factory=list)
    height: float = 0.0  # pixels; of the tallest
    area: float = 0.0  # pixels; of the largest
    is_upright: bool = False  # whether one of them had a pedestrian's aspect ratio
    separation: float = 0.0  # the farthest that one has moved from the candidate, in units of `height`
    has_arrived: bool = False  # whether one that is larger than the candidate came from elsewhere
    has_originated: bool = False  # whether a track began at the candidate


@dataclass(slots=True)
class Candidate:
    """A stationary region that may become an event."""

    kind: Kind
    subject: str  # of its event
    box: Box
    area: int  # pixels
    since: float  # timestamp at which it was put down or taken
    track: int | None = None  # ID of the track that left or took it
    presence: Presence = Presence.VISIBLE
    lifecycle: Lifecycle = Lifecycle.TENTATIVE
    owners: Owners = field(default_factory=Owners)
    measurements: dict[str, float] = field(default_factory=dict)  # moving averages, by feature name
    event_type: EventType = "object.abandoned"  # of the event that it has raised, or would raise
    confidence: float = 0.0  # from 0 to 1, that this event is right
    reason: str = "waiting"  # why it is or is not reported
    setting: str | None = None  # the name of the setting that decided `reason`
    appeared_at: float = 0.0  # timestamp from which its blobs' age counts; later than `since` if they were relearned
    was_occluded: bool = False  # whether its last presence before `MISSING` was `OCCLUDED`
    vanished_blocks: list[tuple[int, int]] = field(default_factory=list)  # while `ABSORBED`; top left pixel of each
    appearance: bytes | None = None  # of its largest blob; suppressions are matched with it
    # Seconds in view.
    remaining: float = 0.0  # until its event is due
    stationary_seconds: float = 0.0
    unattended_seconds: float = 0.0  # for a removal, unoccluded
    observed_seconds: float = 0.0  # covered by `measurements`
    confident_seconds: float = 0.0  # since `confidence` was last below `min_confidence`
    missing_seconds: float = 0.0  # without support from its presence; while `ABSORBED`, since a block vanished
    reshaped_seconds: float = 0.0  # since its region last had an area close to `area`

    @property
    def attended(self) -> bool:
        """Whether it is a left object with an owner within reach."""
        return self.owners.state is Ownership.ATTENDED and self.kind == "left"

    @property
    def reported(self) -> bool:
        """Whether its event has started."""
        return self.lifecycle is Lifecycle.REPORTED

    @property
    def is_pending(self) -> bool:
        """Whether it may still raise an event."""
        return self.lifecycle is Lifecycle.TENTATIVE or self.lifecycle is Lifecycle.CONFIRMED

    @property
    def scores(self) -> dict[str, float]:
        """The classifier's mean scores by class name. Empty until it has scored the candidate."""
        return {name: self.measurements[name] for name in ClassScores._fields if name in self.measurements}

    @property
    def label(self) -> str:
        """The class with the highest score, or "unknown"."""
        scores = self.scores
        return max(scores, key=scores.__getitem__, default="unknown")

    def to_dict(self) -> dict[str, Any]:
        """Return its states, scores and reason as JSON data."""
        return {
            "subject": self.subject,
            "kind": self.kind,
            "type": f"sammi.{self.event_type}",
            "box": self.box,
            "since": self.since,
            "track": self.track,
            "presence": self.presence.value,
            "ownership": self.owners.state.value,
            "lifecycle": self.lifecycle.value,
            "attended": self.attended,
            "remaining": self.remaining,
            "reported": self.reported,
            "label": self.label,
            "scores": {name: round(score, 2) for name, score in self.scores.items()},
            "confidence": round(self.confidence, 2),
            "reason": self.reason,
            "setting": self.setting,
        }
