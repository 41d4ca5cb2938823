"""Infers from the tracks' samples who arrived at a box, who left it, and who took the object in it.

Distances are in units of the track's median height, which makes them independent of its distance from the camera.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from statistics import median

from sammi.result import Box
from sammi.stories.story import Path, Sample, Step

NEAR_DISTANCE = 0.6  # between the ground points of a track and an object, within which the track is at the object
FAR_DISTANCE = 1.0  # beyond which it has left; the difference from NEAR_DISTANCE is hysteresis
MIN_EXIT_DISTANCE = 0.4  # a track that ends this far away, at the frame's border, has left too
MIN_HEIGHT_RATIO = 0.4  # to the median; a shorter box is a fragment or a shadow
DEPTH_WEIGHT = 1.5  # vertical distance counts this much more, because the floor is foreshortened
BORDER_FRACTION = 0.03  # of the frame's width; a track that ends this close to its border has left the view
MAX_SAMPLE_WEIGHT_SECONDS = 2.0  # bounds the dwell time that one sample stands for

type Size = tuple[int, int]
type Tracks = Mapping[int, Sequence[Sample]]


def remove_fragments(samples: Sequence[Sample]) -> list[Sample]:
    """Return `samples` without the small boxes with which a track often begins and ends."""
    min_height = MIN_HEIGHT_RATIO * median(sample.box[3] for sample in samples)
    return [sample for sample in samples if sample.box[3] >= min_height]


def is_at_border(box: Box, frame_size: Size) -> bool:
    """Return whether `box` is within BORDER_FRACTION of the frame's border."""
    x, y, width, height = box
    return min(x, y, frame_size[0] - x - width, frame_size[1] - y - height) <= BORDER_FRACTION * frame_size[0]


def measure_distances(samples: Sequence[Sample], box: Box) -> list[float]:
    """Return the ground distance of each sample from `box`."""
    x, y, width, height = box
    scale = max(median(sample.box[3] for sample in samples), height)
    distances = []
    for _, (left, top, track_width, track_height) in samples:
        horizontal_gap = max(abs(left + track_width / 2 - x - width / 2) - width / 2, 0)
        distances.append(math.hypot(horizontal_gap, DEPTH_WEIGHT * (top + track_height - y - height)) / scale)
    return distances


def find_arrival(tracks: Tracks, track_ids: Iterable[int], box: Box, timestamp: float) -> int | None:
    """Return the first of `track_ids` that came to `box` from elsewhere before `timestamp`, or None."""
    for track_id in track_ids:
        if samples := tracks.get(track_id):
            earlier_count = sum(sample.timestamp <= timestamp for sample in samples)
            if max(measure_distances(samples, box)[:earlier_count], default=0) >= FAR_DISTANCE:
                return track_id
    return None


def list_movements(path: Path, box: Box, since: float, frame_size: Size) -> list[Step]:
    """Return a step for each time after `since` that the track left `box` or returned to it."""
    steps: list[Step] = []
    near_timestamp: float | None = max(since, path.samples[0].timestamp)
    for sample, distance in zip(path.samples, measure_distances(path.samples, box), strict=True):
        if sample.timestamp < since:
            continue
        is_exit = sample is path.samples[-1] and distance >= MIN_EXIT_DISTANCE and is_at_border(sample.box, frame_size)
        if distance >= FAR_DISTANCE or is_exit:
            if near_timestamp is not None:
                steps.append(Step(near_timestamp, "left", path.role, path.track))
            near_timestamp = None
        elif distance <= NEAR_DISTANCE:
            if near_timestamp is None:
                steps.append(Step(sample.timestamp, "returned", path.role, path.track))
            near_timestamp = sample.timestamp
    return steps


def find_taker(tracks: Tracks, box: Box, start: float, end: float) -> tuple[int, float] | None:
    """Return the moving track that was at `box` for longest from `start` to `end`, and when it was nearest.

    Someone who picks an object up stays longer than a passer-by.
    """
    best_score, best = 0.0, None
    for track_id, samples in tracks.items():
        distances = measure_distances(samples, box)
        if max(distances) < NEAR_DISTANCE:  # it never went anywhere, as a track on the object itself does not
            continue
        score, nearest = 0.0, (math.inf, 0.0)
        for previous, sample, distance in zip(samples, samples[1:], distances[1:], strict=False):
            if start <= sample.timestamp <= end and distance <= NEAR_DISTANCE:
                seconds = min(sample.timestamp - previous.timestamp, MAX_SAMPLE_WEIGHT_SECONDS)
                score += seconds * (1 - distance / FAR_DISTANCE)
                nearest = min(nearest, (round(distance, 1), -sample.timestamp))
        if score > best_score:
            best_score, best = score, (track_id, -nearest[1])
    return best


def describe_end(path: Path, frame_size: Size) -> Step:
    """Return the last step of a track that has ended: it left the view, or was lost inside it."""
    timestamp, box = path.samples[-1]
    return Step(timestamp, "exited" if is_at_border(box, frame_size) else "lost", path.role, path.track)
