"""One tracked object, as the rules and the library's users see it."""

import math
from dataclasses import dataclass, field

from sammi.event_types import TrackClass
from sammi.result import Box
from sammi.tracking.frame_context import FrameContext
from sammi.tracking.geometry import Point

MIN_UPRIGHT_ASPECT_RATIO = 1.4  # height / width from which a track has the shape of a person
MAX_TRAIL_POINTS = 64  # at this length, every second point is dropped
TRAIL_INTERVAL_SECONDS = 0.5  # minimum between trail points


@dataclass(slots=True)
class Track:
    """One moving object. Lengths are in pixels, and the field names are checkpoint keys."""

    id: int  # 0 while the track is tentative
    box: Box
    since: float  # timestamp of the first detection
    until: float  # timestamp of the last detection
    trail: list[tuple[float, float, float]] = field(default_factory=list)  # (timestamp, x, y) of `ground_point`
    is_stationary: bool = False
    label: TrackClass = "other"  # it can change, mostly in the first second

    first_box: Box = (0, 0, 1, 1)  # the first detection of this track, or of the track that it split from
    parent_id: int = 0  # the track that it split from
    vx: float = 0.0  # pixels per second
    vy: float = 0.0
    area: float = 0.0  # this and the next two are moving averages, updated only while it moves
    width: float = 0.0
    height: float = 0.0
    is_person: bool = False  # it has been upright for long enough to be a person in any posture
    class_scores: list[float] = field(default_factory=lambda: [0.0, 0.0, 0.0])  # sums of its crops' scores

    # Values of `FrameContext.clock`.
    last_seen_at: float = 0.0
    last_displacement_at: float = 0.0  # it last moved by a fraction of its size

    @classmethod
    def from_detection(cls, box: Box, area: float, context: FrameContext) -> Track:
        """Return a tentative track that starts in the current frame."""
        track = cls(0, box, context.timestamp, context.timestamp, first_box=box)
        track.area, track.width, track.height = area, box[2], box[3]
        track.last_seen_at = track.last_displacement_at = context.clock
        track.trail.append((context.timestamp, *track.ground_point))
        return track

    @property
    def ground_point(self) -> Point:
        """The bottom centre of `box`, in pixels."""
        x, y, width, height = self.box
        return x + width / 2, y + height - 1.0

    @property
    def size(self) -> float:
        """The side in pixels of a square with the area of its mean box."""
        return math.sqrt(self.width * self.height)

    @property
    def is_upright(self) -> bool:
        return self.height >= MIN_UPRIGHT_ASPECT_RATIO * self.width

    def predict_box(self, clock: float) -> Box:
        """Return the box at `clock`, extrapolated at constant velocity."""
        x, y, width, height = self.box
        elapsed = clock - self.last_seen_at
        return x + round(self.vx * elapsed), y + round(self.vy * elapsed), width, height

    def record_displacement(self, context: FrameContext) -> None:
        """Record that the track has moved, and extend the trail."""
        self.last_displacement_at = context.clock
        if context.timestamp - self.trail[-1][0] >= TRAIL_INTERVAL_SECONDS:
            self.append_trail_point()

    def take_identity(self, other: Track) -> None:
        """Take the ID and the history of `other`, which is the same object before an occlusion."""
        self.id, self.since, self.trail, self.first_box = other.id, other.since, other.trail, other.first_box
        self.parent_id, self.is_person, self.class_scores = other.parent_id, other.is_person, other.class_scores

    def append_trail_point(self) -> None:
        """Append the last detection to `trail`, which is decimated to stay within `MAX_TRAIL_POINTS`."""
        if len(self.trail) >= MAX_TRAIL_POINTS:
            del self.trail[1::2]
        if self.until > self.trail[-1][0]:
            self.trail.append((self.until, *self.ground_point))
