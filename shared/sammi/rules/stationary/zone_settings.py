"""Resolves the settings that a zone can override for the candidates whose bottom centre is inside it."""

from typing import Any

from sammi.config.rules import RuleSettings, Zone
from sammi.result import Box
from sammi.rules.stationary.candidate import Candidate
from sammi.rules.stationary.context import Zones
from sammi.tracking.frame_context import FrameContext

_OPT_IN_DELAYS = ("vehicle_stopped_after", "person_down_after")  # A zone can only shorten the camera's value.


def get_setting(
    name: str, box: Box, settings: RuleSettings, zones: Zones, frame: FrameContext
) -> tuple[Any, str | None]:
    """Return the value of the setting `name` at `box`, and the name of the zone that sets it, or None.

    Among overlapping zones, the value that reports the most applies.
    """
    value = getattr(settings, name)
    if not zones:
        return value, None
    options: list[tuple[Any, str | None]] = [
        (getattr(zone, name), zone.name) for zone in _find_zones(name, box, zones, frame)
    ]
    if not options or (name in _OPT_IN_DELAYS and value):
        options.append((value, None))
    return (max if name == "max_object_size" else min)(options, key=lambda option: option[0])


def is_confident(candidate: Candidate, settings: RuleSettings, zones: Zones, frame: FrameContext) -> bool:
    """Return whether the confidence of `candidate` reaches the `min_confidence` that applies to it."""
    return candidate.confidence >= get_setting("min_confidence", candidate.box, settings, zones, frame)[0]


def is_disabled_by_zone(candidate: Candidate, zones: Zones, frame: FrameContext) -> bool:
    """Return whether any zone that contains `candidate` disables its event type."""
    return any(candidate.event_type in zone.disabled for zone in _find_zones("disabled", candidate.box, zones, frame))


def _find_zones(name: str, box: Box, zones: Zones, frame: FrameContext) -> list[Zone]:
    """Return the zones that set `name` and contain the bottom centre of `box`."""
    x, y = (box[0] + box[2] / 2) / frame.width, (box[1] + box[3] - 1) / frame.height
    return [zone for zone, polygon in zones if getattr(zone, name) not in (None, ()) and polygon.contains(x, y)]
