"""The tracker's input for one update."""

import math
from typing import NamedTuple

from sammi.result import Blob, Box
from sammi.tracking.geometry import Point

MIN_SCENERY_SECONDS = 5.0  # a younger stationary blob can be part of any track
# People who walk slowly have stationary parts. A blob that touches other foreground is therefore not scenery at first.
MAX_SCENERY_ADJACENT_RATIO = 0.1  # of the foreground that touches it to its own area
MAX_PART_SECONDS = 30.0  # from this age it is scenery, whatever it touches


class Observation(NamedTuple):
    foreground: bytes | None  # `FrameResult.foreground`
    blobs: list[Blob]  # their boxes stand in for a `foreground` of None
    scenery: list[tuple[Box, float]]  # stationary boxes, which only tracks of about that age in seconds may follow
    min_area: float  # pixels; a smaller component is not tracked
    ignore: tuple[tuple[Point, ...], ...]  # polygons, in fractions of the frame; nor is a component centred in one


def select_scenery(stationary: list[Blob], trackable: list[Blob]) -> list[tuple[Box, float]]:
    """Return `Observation.scenery`. A blob that is not in `trackable` has an infinite age."""
    scenery = []
    for blob in stationary:
        if blob.adjacent_area > MAX_SCENERY_ADJACENT_RATIO * blob.area and blob.age < MAX_PART_SECONDS:
            continue
        if trackable is not stationary and blob not in trackable:
            scenery.append((blob.box, math.inf))
        elif blob.age > MIN_SCENERY_SECONDS:
            scenery.append((blob.box, blob.age))
    return scenery
