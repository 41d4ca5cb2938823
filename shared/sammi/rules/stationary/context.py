"""The inputs of one evaluation of the stationary rule."""

from typing import NamedTuple

from sammi.config.rules import Zone
from sammi.result import Blob
from sammi.tracking.frame_context import FrameContext
from sammi.tracking.geometry import PolygonIndex
from sammi.tracking.history import TrackHistory
from sammi.tracking.track import Track

Zones = list[tuple[Zone, PolygonIndex]]


class RuleContext(NamedTuple):
    """One frame, as the stationary rule sees it."""

    frame: FrameContext
    moving: list[Blob]
    stationary: list[Blob]
    uncovered: list[Blob]
    tracks: list[Track]
    history: TrackHistory
    zones: Zones
    elapsed: float  # seconds in view since the previous evaluation
    absorb_after: float  # seconds
