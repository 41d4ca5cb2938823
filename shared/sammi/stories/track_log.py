"""The sampled boxes of recent tracks. An object is noticed seconds after its owner has passed, or left the view."""

from collections.abc import Collection, Iterable
from typing import Any

from sammi.stories.story import Sample
from sammi.tracking.track import Track

RETENTION_SECONDS = 20.0  # after a track's last sample, unless a story needs it
MAX_SAMPLES = 120  # of one track; at this count, its older half loses every second sample
MAX_TRACKS = 256  # above this, the tracks that ended first are dropped early


class TrackLog:
    """`state` is an earlier result of `get_state`."""

    def __init__(self, state: Any = ()) -> None:
        self.samples: dict[int, list[Sample]] = {
            track_id: [Sample(timestamp, tuple(box)) for timestamp, box in samples] for track_id, samples in state
        }

    def get_state(self) -> Any:
        """Return the log as plain data."""
        return [(track_id, list(samples)) for track_id, samples in self.samples.items()]

    def record_tracks(self, tracks: Iterable[Track]) -> None:
        """Append each track's last detection, if it is new."""
        for track in tracks:
            samples = self.samples.setdefault(track.id, [])
            if samples and track.until <= samples[-1].timestamp:
                continue
            if len(samples) >= 2 and samples[-2].box == samples[-1].box == track.box:
                samples.pop()  # a stop needs only its two ends
            elif len(samples) >= MAX_SAMPLES:
                del samples[1 : MAX_SAMPLES // 2 : 2]
            samples.append(Sample(track.until, track.box))

    def delete_expired(self, timestamp: float, retained_ids: Collection[int]) -> None:
        """Delete the tracks that ended over RETENTION_SECONDS before `timestamp`, except `retained_ids`."""
        end_times = sorted(
            (samples[-1].timestamp, track_id)
            for track_id, samples in self.samples.items()
            if track_id not in retained_ids
        )
        for index, (end_time, track_id) in enumerate(end_times):
            if timestamp - end_time > RETENTION_SECONDS or index < len(end_times) - MAX_TRACKS:
                del self.samples[track_id]
