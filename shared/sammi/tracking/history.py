"""Recent positions of the tracks. A blob becomes stationary seconds after it stops, when its track has moved on."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from sammi.result import Box
from sammi.tracking.frame_context import FrameContext
from sammi.tracking.geometry import box_distance, intersection_area
from sammi.tracking.track import Track

HISTORY_SECONDS = 6.0
TIME_TOLERANCE_SECONDS = 1.0  # on each side of the time that is looked up


class TrackObservation(NamedTuple):
    """One track in an earlier frame. The field order is the checkpoint format."""

    track_id: int
    box: Box
    first_box: Box
    height: float  # the track's mean, in pixels
    area: float  # likewise


@dataclass(slots=True)
class TrackHistory:
    """The confirmed tracks of the last `HISTORY_SECONDS`."""

    frames: list[tuple[float, list[TrackObservation]]] = field(default_factory=list)  # by clock, oldest first

    def record_tracks(self, tracks: list[Track], clock: float) -> None:
        """Append `tracks`, and drop expired frames."""
        if tracks:
            observations = [
                TrackObservation(track.id, track.box, track.first_box, track.height, track.area) for track in tracks
            ]
            self.frames.append((clock, observations))
        while self.frames and clock - self.frames[0][0] > HISTORY_SECONDS:
            del self.frames[0]

    def find_adjacent(self, box: Box, age: float, frame: FrameContext) -> list[TrackObservation]:
        """Return the tracks that touched `box` `age` seconds ago, or at the history's start. The closest is first."""
        target_clock = frame.clock - min(age, HISTORY_SECONDS - TIME_TOLERANCE_SECONDS)
        contact_areas: Counter[int] = Counter()
        first_observations: dict[int, TrackObservation] = {}
        for frame_clock, observations in self.frames:
            if abs(frame_clock - target_clock) <= TIME_TOLERANCE_SECONDS:
                for observation in observations:
                    if box_distance(observation.box, box) <= frame.block_size:
                        contact_areas[observation.track_id] += (
                            intersection_area(observation.box, box) + frame.block_size**2
                        )
                        first_observations.setdefault(observation.track_id, observation)
        return [first_observations[track_id] for track_id, _ in contact_areas.most_common()]

    def list_boxes_since_contact(self, track_id: int, box: Box, frame: FrameContext) -> list[Box]:
        """Return the boxes of track `track_id` after it last touched `box`, oldest first."""
        boxes: list[Box] = []
        for _, observations in self.frames:
            for observation in observations:
                if observation.track_id == track_id:
                    boxes = [*boxes, observation.box] if box_distance(observation.box, box) > frame.block_size else []
        return boxes
