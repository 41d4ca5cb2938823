"""The line rule: counts crossings by direction."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from sammi.config.rules import Line
from sammi.rules.emitter import EventEmitter
from sammi.rules.frame_border import extend_to_border, measure_border_distance
from sammi.rules.shape_matching import is_reversed, match_shapes
from sammi.tracking.frame_context import FrameContext
from sammi.tracking.geometry import Point
from sammi.tracking.track import Track

MIN_CROSSING_UPDATES = 2  # consecutive updates on the other side; more reject longer flicker and report later
DECISIVE_SIZE_FRACTION = 0.3  # of the track's size; one update that far beyond the line is enough
# The margin beside a line. A wider one rejects more swaying, and reports later.
MARGIN_BLOCKS = 0.25
MARGIN_SIZE_FRACTION = 0.04  # of the track's size; added to `MARGIN_BLOCKS`
HIDDEN_WALK_SECONDS = 0.5  # for which a person who emerges from a group is taken to have walked in it


@dataclass(slots=True)
class LineSideState:
    """One track's position relative to one line."""

    side: int  # the confirmed side: -1 for left, 1 for right, 0 if it has been only inside the margin
    position_fraction: float  # of the last position: 0 at the line's start and 1 at its end
    signed_distance: float  # of the last position, in pixels to the right of the line
    is_within_segment: bool = False  # it last changed sides between the endpoints
    consecutive_frames: int = 0  # updates on a side other than `side`


class LineGeometry:
    """A line in the pixels of the current frame."""

    def __init__(self, line: Line, context: FrameContext) -> None:
        self._context = context
        self._x, self._y = line.start[0] * context.width, line.start[1] * context.height
        dx, dy = line.end[0] * context.width - self._x, line.end[1] * context.height - self._y
        self._length = math.hypot(dx, dy)
        self._unit_x, self._unit_y = dx / self._length, dy / self._length

    def locate_point(self, point: Point, track: Track, confirmed_side: int = 0) -> tuple[int, float, float]:
        """Return the `side`, `position_fraction` and `signed_distance` of a position of `track`.

        A box jitters, and a person sways, so a margin around the line is on neither side. The margin
        takes at most half of the space between the line and the frame's border, so both sides can be reached.
        It is not applied on `confirmed_side`, where it cannot change the count.
        """
        x, y, unit_x, unit_y = point[0] - self._x, point[1] - self._y, self._unit_x, self._unit_y
        position_fraction, signed_distance = (x * unit_x + y * unit_y) / self._length, unit_x * y - unit_y * x
        side, distance = (1, signed_distance) if signed_distance > 0 else (-1, -signed_distance)
        if side == confirmed_side:
            return side, position_fraction, signed_distance
        margin = MARGIN_BLOCKS * self._context.block_size + MARGIN_SIZE_FRACTION * track.size
        if distance <= margin and distance <= measure_border_distance(
            point, (-unit_y * side, unit_x * side), self._context
        ):
            side = 0
        return side, position_fraction, signed_distance


@dataclass(slots=True)
class LineRule:
    counts: dict[str, int] = field(default_factory=lambda: {"left": 0, "right": 0})
    side_states: dict[int, LineSideState] = field(default_factory=dict)  # by track ID

    def update(
        self,
        line: Line,
        tracks: list[Track],
        finished: list[Track],
        interval: float,
        emitter: EventEmitter,
        is_resumed: bool,
    ) -> None:
        """Count the crossings of `tracks`, and of the `finished` tracks that left through the frame's border.

        `interval` is the seconds between updates. `is_resumed` discards the positions from before a gap.
        """
        context = emitter.context
        geometry = LineGeometry(line, context)
        previous_states, self.side_states = {} if is_resumed else self.side_states, {}
        for track in tracks:
            side_state, is_seen = previous_states.get(track.id), track.until == context.timestamp
            if side_state is None:
                # A track is confirmed only after a displacement, by which time it may have crossed.
                origin = track.ground_point if is_resumed else _find_origin(track, interval, context)
                side_state = LineSideState(*geometry.locate_point(origin, track))
                if is_resumed and not is_seen:  # its position is from before the gap
                    side_state.side = 0
            self.side_states[track.id] = side_state
            if is_seen and _update_side(
                side_state, *geometry.locate_point(track.ground_point, track, side_state.side), track
            ):
                self._count_crossing(line, side_state, track, emitter)
        for track in finished:
            if side_state := previous_states.get(track.id):
                exit_point = extend_to_border(
                    track.ground_point, track.box, (track.vx * interval, track.vy * interval), context
                )
                at_border = exit_point[0] in (0, context.width - 1) or exit_point[1] in (0, context.height - 1)
                if at_border and _update_side(side_state, *geometry.locate_point(exit_point, track), None):
                    self._count_crossing(line, side_state, track, emitter)

    def _count_crossing(self, line: Line, side_state: LineSideState, track: Track, emitter: EventEmitter) -> None:
        if track.label not in line.classes:
            return
        direction = "right" if side_state.side > 0 else "left"
        count = self.counts[direction] = self.counts[direction] + 1
        if line.direction in ("both", direction):
            details = {
                "line": line.name,
                "direction": direction,
                "track": track.id,
                "label": track.label,
                "count": count,
            }
            details |= {"line_from": list(line.start), "line_to": list(line.end)}  # they define `direction`
            emitter.start_event("line.crossed", emitter.context.timestamp, track.box, "", **details)


def match_line_rules(rules: dict[str, LineRule], old: Sequence[Line], new: Sequence[Line]) -> dict[str, LineRule]:
    """Return a rule for each line in `new`. Counts follow a rename, and change sides when a line is reversed."""
    old_ends, new_ends = ({line.name: (line.start, line.end) for line in lines} for lines in (old, new))
    matched_rules = {name: LineRule() for name in new_ends}
    for name, old_name in match_shapes(old_ends, new_ends).items():
        rule = matched_rules[name] = rules.get(old_name) or LineRule()
        if old_ends[old_name] != new_ends[name]:
            rule.side_states.clear()
        if is_reversed(old_ends[old_name], new_ends[name]):
            rule.counts = {"left": rule.counts["right"], "right": rule.counts["left"]}
    return matched_rules


def _find_origin(track: Track, interval: float, context: FrameContext) -> Point:
    """Return the first position of `track`, on the frame's border if it entered there."""
    since, x, y = track.trail[0]
    if track.parent_id:
        # Only horizontally: the vertical velocity of a new track in a group is mostly the correction of its feet.
        return x - track.vx * HIDDEN_WALK_SECONDS * (track.label == "person"), y
    # The mean velocity, since a new track's own is still uncertain.
    (last_x, last_y), scale = track.ground_point, interval / max(track.until - since, interval)
    return extend_to_border((x, y), track.first_box, ((x - last_x) * scale, (y - last_y) * scale), context)


def _update_side(
    side_state: LineSideState, side: int, position_fraction: float, signed_distance: float, track: Track | None
) -> bool:
    """Return whether the track has crossed: it passed between the ends and is beyond the margin.

    `track` is None for the last position of a finished track, which no later update can confirm.
    """
    if (signed_distance > 0) != (side_state.signed_distance > 0):
        crossing_fraction = side_state.position_fraction + (
            position_fraction - side_state.position_fraction
        ) * side_state.signed_distance / (side_state.signed_distance - signed_distance)
        side_state.is_within_segment = 0 <= crossing_fraction <= 1
    side_state.position_fraction, side_state.signed_distance = position_fraction, signed_distance
    side_state.consecutive_frames = side_state.consecutive_frames + 1 if side and side != side_state.side else 0
    if not side_state.consecutive_frames:
        return False
    is_decisive = track is None or abs(signed_distance) >= DECISIVE_SIZE_FRACTION * track.size
    if side_state.consecutive_frames < MIN_CROSSING_UPDATES and not is_decisive:
        return False
    previous_side, side_state.side, side_state.consecutive_frames = side_state.side, side, 0
    return previous_side != 0 and side_state.is_within_segment
