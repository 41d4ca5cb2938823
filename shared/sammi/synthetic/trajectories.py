"""Piecewise-linear trajectories of actors."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple, Protocol

_HANDOVER_SECONDS = 0.4  # the time taken to put an object down or pick it up
_CARRY_HEIGHT = 0.25  # a carried object's height above the ground, in its own heights


class Waypoint(NamedTuple):
    time: float
    x: float  # (x, y) is the ground point, in frame fractions
    y: float
    lift: float = 0.0  # height above the ground, in actor heights


# (time, x, y) in order of time. An actor exists from the first time to the last, which may be infinite.
Trajectory = Sequence[tuple[float, ...]]


class Carrier(Protocol):
    path: Trajectory


def interpolate_position(path: Trajectory, time: float) -> Waypoint:
    """Return the position at `time`, clamped to the first and last waypoints of `path`."""
    next_index = bisect_right(path, time, key=lambda point: point[0])
    before, after = Waypoint(*path[max(next_index - 1, 0)]), Waypoint(*path[min(next_index, len(path) - 1)])
    span = after.time - before.time
    fraction = (time - before.time) / span if 0 < span < math.inf else 0.0
    return Waypoint(time, *(a + fraction * (b - a) for a, b in zip(before[1:], after[1:], strict=True)))


def make_stationary_path(x: float, y: float, start: float = 0.0, end: float = math.inf) -> Trajectory:
    """Return the trajectory of an object that exists at (`x`, `y`) from `start` until `end`."""
    return [(start, x, y), (end, x, y)]


def make_drop_path(carrier: Carrier, transfer_time: float, offset_x: float = 0.04) -> Trajectory:
    """Return the trajectory of an object that `carrier` carries until `transfer_time` and then puts down.

    It remains `offset_x` frame widths from the carrier's ground point.
    """
    _, x, y, _ = interpolate_position(carrier.path, transfer_time)
    return [
        *_make_carried_path(carrier, carrier.path[0][0], transfer_time - _HANDOVER_SECONDS, offset_x),
        *make_stationary_path(x + offset_x, y + 0.005, transfer_time),
    ]


def make_pickup_path(path: Trajectory, carrier: Carrier, transfer_time: float, offset_x: float = 0.04) -> Trajectory:
    """Return `path` up to `transfer_time`, followed by the trajectory of an object that `carrier` carries."""
    before = [point for point in path if point[0] < transfer_time]
    return [
        *before,
        interpolate_position(path, transfer_time),
        *_make_carried_path(carrier, transfer_time + _HANDOVER_SECONDS, carrier.path[-1][0], offset_x),
    ]


def _make_carried_path(carrier: Carrier, start: float, end: float, offset_x: float) -> Trajectory:
    if end <= start:
        return []
    times = [start, *(point[0] for point in carrier.path if start < point[0] < end), end]
    positions = (interpolate_position(carrier.path, time) for time in times)
    return [Waypoint(time, x + offset_x, y + 0.005, _CARRY_HEIGHT) for time, x, y, _ in positions]
