"""Keeps tracks whose IDs persist through groups, stops and brief occlusions."""

import math
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import PlainSerializer, PlainValidator

from sammi.result import Blob
from sammi.tracking.classes import TrackClassifier
from sammi.tracking.frame_context import FrameContext
from sammi.tracking.geometry import box_area, intersection_area, iou
from sammi.tracking.observation import Observation
from sammi.tracking.parameters import TrackerParameters
from sammi.tracking.track import Track

# The kernels need Numba, which a process that only reads events does not load.
lazy from sammi.tracking import estimator
lazy from sammi.tracking.reports import Report

PARAMETERS = TrackerParameters()
SIZE_SECONDS = 1.0  # time constant of a track's mean size
RESUMED_SECONDS = 0.2  # the time that the first update after a gap stands for

# Confirmation of a tentative track that has moved. Higher counts reject more noise, and miss faster objects.
MIN_CONFIRMATION_UPDATES = 2  # consecutive ones in which it was seen, after its first
MAX_CONFIRMED_FRAME_FRACTION = 0.6  # a box that covers more of the frame is an illumination change
MAX_NOISE_FRAME_FRACTION = 0.012  # a smaller box needs extra updates when many tentative tracks fail
EXTRA_UPDATES_PER_FAILURE = 3  # for each failed tentative track per update
MIN_DUPLICATE_IOU = 0.6  # with a confirmed track, from which a track stays tentative
MAX_EXTRA_UPDATES = 8
FAILURE_RATE_WEIGHT = 0.2  # of each update in the moving average of failures

# A new track takes the ID of a lost one near its predicted position. Higher limits join more unrelated objects.
LOST_TIMEOUT_SECONDS = 2.0  # since the lost track was seen
EXIT_TIMEOUT_SECONDS = 0.75  # likewise, if it was leaving the frame; it may have turned at the border
MAX_REAPPEARANCE_DISTANCE = 0.6  # in its size, plus as much again for each second
MAX_REAPPEARANCE_HEIGHT_RATIO = 1.4

PackedRecords = Annotated[
    bytearray, PlainValidator(lambda data: bytearray(data)), PlainSerializer(lambda data: bytes(data))
]


@dataclass(slots=True)
class Tracker:
    """The tracks of one camera view. The field names are checkpoint keys."""

    tracks: list[Track] = field(default_factory=list)  # confirmed and tentative
    estimates: PackedRecords = field(default_factory=bytearray)  # one `ESTIMATE_DTYPE` record for each of `tracks`
    perspective: PackedRecords = field(default_factory=bytearray)  # one `PERSPECTIVE_DTYPE` record, or none yet
    lost: list[Track] = field(default_factory=list)  # confirmed tracks without an estimate, which may reappear
    classifier: TrackClassifier = field(default_factory=TrackClassifier)
    last_id: int = 0
    tentative_failure_rate: float = 0.0  # moving average of the tentative tracks that end in an update
    updated_at: float = 0.0  # `FrameContext.clock`
    # The tracker appends to these two lists, and the caller clears them.
    finished: list[Track] = field(default_factory=list)  # confirmed tracks that have ended
    lineage: list[tuple[int, int]] = field(default_factory=list)  # (old ID, new ID) of each split

    def list_confirmed(self) -> list[Track]:
        """Return the confirmed tracks, including those that are hidden."""
        return [track for track in self.tracks if track.id] + self.lost

    def update(self, observation: Observation, context: FrameContext) -> None:
        """Update, create and remove tracks for the current frame."""
        elapsed = context.clock - self.updated_at if self.tracks else 0.0
        self.updated_at = context.clock
        if self.tracks and not self.estimates:
            self.estimates = estimator.create_estimates(self.tracks, context, PARAMETERS)
        if self.tracks or observation.blobs:
            reports = estimator.run_estimator(
                self.estimates, self.perspective, observation, elapsed or RESUMED_SECONDS, context, PARAMETERS
            )
            self._apply_reports(reports, elapsed, context)
        if self.lost:
            self._remove_expired(context)

    def extend_detections(self, previous_clock: float, context: FrameContext) -> None:
        """Count the tracks that were seen in the previous frame as seen in this one, which has no update."""
        for track in self.tracks:
            if track.last_seen_at == previous_clock:
                track.last_seen_at, track.until = context.clock, context.timestamp

    def record_scores(self, moving: list[Blob]) -> None:
        """Pass the crop classifier's scores of any of the `moving` blobs to their tracks."""
        for blob in moving:
            if blob.scores:
                self.classifier.record_scores(blob, self.tracks)

    def handle_gap(self, context: FrameContext) -> None:
        """Reset the velocities, which cannot predict positions across missing frames."""
        if self.estimates:
            # A moving track ends unless it matches at once, so that it cannot match an unrelated object later.
            is_kept = [
                track.is_stationary or context.timestamp - track.until <= LOST_TIMEOUT_SECONDS for track in self.tracks
            ]
            estimator.reset_motion(self.estimates, is_kept)
        for track in (*self.tracks, *self.lost):
            track.vx = track.vy = 0.0

    def remove_tracks(self, track_ids: set[int]) -> None:
        """Discard the tracks with `track_ids`, without appending them to `finished`."""
        record_size = len(self.estimates) // max(len(self.tracks), 1)
        for index in reversed(range(len(self.tracks))):
            if self.tracks[index].id in track_ids:
                del self.tracks[index], self.estimates[index * record_size : (index + 1) * record_size]
        self.lost = [track for track in self.lost if track.id not in track_ids]

    def clear(self) -> None:
        """Remove every track, and append the confirmed ones to `finished`."""
        for track in self.list_confirmed():
            self._finish_track(track)
        self.tracks, self.lost, self.estimates = [], [], bytearray()

    def reset_view(self) -> None:
        """Forget what was learned about the view."""
        self.perspective, self.classifier = bytearray(), TrackClassifier()

    def _apply_reports(self, reports: list[list[float]], elapsed: float, context: FrameContext) -> None:
        tracks, alive, confirmable, failure_count = self.tracks, [], [], 0
        size_weight, clock = elapsed / (elapsed + SIZE_SECONDS), context.clock
        for track, report in zip(tracks, reports, strict=False):
            # Unpacking the list is several times faster than creating a `Report`.
            x, y, width, height, vx, vy, area, is_alive, is_seen, confirming_count, is_displaced = report[:11]
            is_stationary, uprightness, _, person_area = report[11:]
            if not is_alive:
                self.lost += [track] if track.id else []
                failure_count += not track.id
                continue
            alive.append(track)
            if not is_seen and track.id:
                continue
            track.box, track.vx, track.vy = (int(x), int(y), int(width), int(height)), vx, vy
            track.last_seen_at, track.until, track.is_stationary = clock, context.timestamp, is_stationary > 0
            if is_displaced:
                track.record_displacement(context)
            if not track.id or clock - track.last_displacement_at < SIZE_SECONDS / 2:
                weight = size_weight if track.id else 1.0
                track.area += weight * (area - track.area)
                track.width += weight * (width - track.width)
                track.height += weight * (height - track.height)
            if not track.is_person:
                track.label = self.classifier.classify_track(track, uprightness, person_area)
            if not track.id and confirming_count and self._is_confirmable(track, confirming_count, context):
                confirmable.append(track)
        for birth in map(Report._make, reports[len(tracks) :]):
            box = int(birth.x), int(birth.y), int(birth.width), int(birth.height)
            track = Track.from_detection(box, birth.area, context)
            if birth.parent:
                parent = tracks[int(birth.parent) - 1]
                track.parent_id, track.first_box = parent.id, parent.first_box
            tracks.append(track)
            alive.append(track)
        self.tracks = alive
        self.tentative_failure_rate += FAILURE_RATE_WEIGHT * (failure_count - self.tentative_failure_rate)
        for track in confirmable:
            self._confirm_track(track, context)

    def _is_confirmable(self, track: Track, seen_count: float, context: FrameContext) -> bool:
        frame_fraction, min_count = box_area(track.box) / (context.width * context.height), MIN_CONFIRMATION_UPDATES
        # When many tentative tracks fail, as in rain, some small ones match several times by chance.
        if frame_fraction < MAX_NOISE_FRAME_FRACTION:
            min_count += min(round(EXTRA_UPDATES_PER_FAILURE * self.tentative_failure_rate), MAX_EXTRA_UPDATES)
        return seen_count >= min_count and frame_fraction < MAX_CONFIRMED_FRAME_FRACTION

    def _confirm_track(self, track: Track, context: FrameContext) -> None:
        """Give `track` the ID of the lost or hidden track that it continues, or else a new one."""
        hidden = [other for other in self.tracks if other.id and other.until < context.timestamp]
        distances = [(_measure_reappearance(other, track, context), other) for other in (*self.lost, *hidden)]
        distance, previous = min(distances, key=lambda item: item[0], default=(math.inf, track))
        if distance <= 1:
            self.remove_tracks({previous.id})
            track.take_identity(previous)
            return
        if any(other.id and iou(other.box, track.box) >= MIN_DUPLICATE_IOU for other in self.tracks):
            return
        self.last_id = track.id = self.last_id + 1
        if track.parent_id:
            self.lineage.append((track.parent_id, track.id))

    def _remove_expired(self, context: FrameContext) -> None:
        retained = []
        for track in self.lost:
            is_inside = intersection_area(track.predict_box(context.clock), (0, 0, context.width, context.height))
            if context.timestamp - track.until <= (LOST_TIMEOUT_SECONDS if is_inside else EXIT_TIMEOUT_SECONDS):
                retained.append(track)
            else:
                self._finish_track(track)
        self.lost = retained

    def _finish_track(self, track: Track) -> None:
        track.append_trail_point()
        self.finished.append(track)


def _measure_reappearance(lost: Track, track: Track, context: FrameContext) -> float:
    """Return the distance of `track`, or of its start, from where `lost` was expected, as a fraction of the limit."""
    heights = lost.box[3], track.box[3]
    if (
        max(heights) > MAX_REAPPEARANCE_HEIGHT_RATIO * min(heights)
        or context.timestamp - lost.until > LOST_TIMEOUT_SECONDS
    ):
        return math.inf
    (x, y), (since, *origin) = lost.ground_point, track.trail[0]
    seconds = max(since - lost.until, 0)
    positions = (x + lost.vx * seconds, y + lost.vy * seconds), (x, y)  # it may have stopped or turned
    distance = min(math.dist((x, y), track.ground_point), *(math.dist(position, origin) for position in positions))
    return distance / (MAX_REAPPEARANCE_DISTANCE * lost.size * (1 + seconds))
