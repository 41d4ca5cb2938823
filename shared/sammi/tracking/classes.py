"""Decides whether a track is a person, a vehicle or something else."""

from dataclasses import dataclass, field

from sammi.event_types import TRACK_CLASSES, TrackClass
from sammi.result import Blob
from sammi.tracking.geometry import iou
from sammi.tracking.track import Track

PERSON_UPRIGHTNESS = 1.0  # seconds as an upright silhouette, after which a track stays a person in any posture
MIN_VEHICLE_AREA_RATIO = 2.0  # to a person at the same position
MIN_SCORED_IOU = 0.4  # of a classified blob and a track, from which the scores are the track's
VIEW_WEIGHT = 0.2  # of each classified crop in the view's shares; also the shares' weight against a track's own crops


@dataclass(slots=True)
class TrackClassifier:
    """An upright silhouette is a person. The crop classifier decides a compact one, which may be a person from above.

    It has time for few crops, so a track without one gets the class that is usual for compact tracks in its view.
    """

    shares: list[float] = field(default_factory=lambda: [0.0, 0.0, 0.0])  # mean scores, by `TRACK_CLASSES`

    def record_scores(self, blob: Blob, tracks: list[Track]) -> None:
        """Add the scores of the moving `blob` to the track that it shows, and to the view's shares if it is compact."""
        track = max(tracks, key=lambda track: iou(track.box, blob.box), default=None)
        if blob.scores and track and iou(track.box, blob.box) >= MIN_SCORED_IOU and not track.is_person:
            for index, score in enumerate((blob.scores.person, blob.scores.vehicle, blob.scores.object)):
                track.class_scores[index] += score
                self.shares[index] += VIEW_WEIGHT * (score - self.shares[index])

    def classify_track(self, track: Track, uprightness: float, person_area: float) -> TrackClass:
        """Return the class of `track`. `person_area` is that of a person at its position in pixels, or 0 if unknown."""
        track.is_person |= uprightness >= PERSON_UPRIGHTNESS
        if uprightness > 0 or track.is_person:
            return "person"
        scores = [own + VIEW_WEIGHT * share for own, share in zip(track.class_scores, self.shares, strict=True)]
        if person_area and not any(track.class_scores):
            return "vehicle" if track.area >= MIN_VEHICLE_AREA_RATIO * person_area else "other"
        return TRACK_CLASSES[scores.index(max(scores))] if any(scores) else "other"
