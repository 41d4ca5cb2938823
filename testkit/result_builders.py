"""Builds `FrameResult` sequences without images, to test the rules' logic.

An actor is a function from a time in seconds to its blobs.
"""

import numpy as np

from sammi.result import Blob, FrameResult, ViewStatus

WIDTH, HEIGHT = 640, 480


def make_pedestrian(*waypoints, size=(32, 96)):
    """Return an actor whose ground point follows (time, x, y) `waypoints`, and which exists only between them."""
    times, xs, ys = zip(*waypoints, strict=True)

    def get_blobs(time):
        if not times[0] <= time <= times[-1]:
            return []
        x, y = np.interp(time, times, xs), np.interp(time, times, ys)
        box = (round(x - size[0] / 2), round(y - size[1]), *size)
        waypoint_time = max((t0 for t0, x0, y0 in waypoints if t0 <= time), default=time)
        is_stopped = all((np.interp(t, times, xs), np.interp(t, times, ys)) == (x, y) for t in (waypoint_time, time))
        age = time - waypoint_time if is_stopped else 0.1
        return [make_stationary_blob(box, age) if age >= 2 else Blob(box, size[0] * size[1] * 3 // 4, age)]

    return get_blobs


def make_stationary_blob(box, age, **features):
    """Return the blob of an object that has been stationary for `age` seconds. `features` override its fields."""
    return Blob(
        box,
        box[2] * box[3] * 3 // 4,
        age,
        **{"still": 1.0, "outline": 0.8, "background_age": 60.0, "contrast": 0.8} | features,
    )


def make_object(box, start, end=1e9, **features):
    """Return an actor that is stationary at `box` from `start` to `end` seconds."""

    def get_blobs(time):
        if not start <= time < end:
            return []
        age = time - start
        return [make_stationary_blob(box, age, **features) if age >= 2 else Blob(box, box[2] * box[3] * 3 // 4, age)]

    return get_blobs


def generate_results(actors, seconds, fps=10, start=0.0, view=lambda time: ViewStatus(), epoch=0.0):
    """Yield a result for each frame from `start` to `seconds`. `epoch` is added to the timestamps."""
    for frame_index in range(round(start * fps), round(seconds * fps)):
        time = frame_index / fps
        blobs = [] if view(time).obstructed else _merge_moving_blobs([blob for actor in actors for blob in actor(time)])
        yield FrameResult(epoch + time, frame_index + 1, WIDTH, HEIGHT, blobs, view=view(time))


def run_rules(rules, actors, seconds, **options):
    """Return the events of `rules` for `generate_results(actors, seconds, **options)`."""
    return [event for result in generate_results(actors, seconds, **options) for event in rules.update(result)]


def summarize_events(events, prefix=""):
    """Return "type phase [reason]" for each event whose summary starts with `prefix`."""
    summaries = [f"{event.type[6:]} {event.phase} {event.reason or ''}".strip() for event in events]
    return [line for line in summaries if line.startswith(prefix)]


def _merge_moving_blobs(blobs):
    """Return `blobs` with overlapping moving blobs merged, as in the detector."""
    for first in blobs:
        for second in blobs:
            if first is not second and not first.settled and not second.settled:
                a, b = np.array(first.box), np.array(second.box)
                if all(a[:2] < b[:2] + b[2:]) and all(b[:2] < a[:2] + a[2:]):
                    low, high = np.minimum(a[:2], b[:2]), np.maximum(a[:2] + a[2:], b[:2] + b[2:])
                    box = (*low.tolist(), *(high - low).tolist())
                    merged = Blob(box, min(first.area + second.area, box[2] * box[3]), min(first.age, second.age))
                    return _merge_moving_blobs(
                        [merged, *(blob for blob in blobs if blob is not first and blob is not second)]
                    )
    return blobs
