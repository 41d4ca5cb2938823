"""Draws the rules' current tracks and stationary candidates, for the annotated video."""

import math
from collections.abc import Sequence

from PIL import Image

from sammi.event_types import EVENT_TYPE_PROPERTIES
from sammi.render.annotations import ALARM_COLOUR, ROLE_COLOURS, Annotator
from sammi.result import FrameResult
from sammi.rules import Event, Rules

_TRACK_COLOUR, _CANDIDATE_COLOUR = (74, 222, 128), (255, 176, 32)
REMOVAL_DISPLAY_SECONDS = 5.0  # for which an alarm with no end stays in the video


class RulesView:
    def __init__(self, rules: Rules) -> None:
        self._rules, self._frame_width = rules, 0
        self._removals: list[Event] = []

    def update(self, result: FrameResult, events: Sequence[Event]) -> None:
        """Call it after each `rules.update`, with its `events`."""
        self._frame_width = result.width
        self._removals = [
            event
            for event in (*self._removals, *events)
            if event.type == "sammi.object.removed" and result.timestamp - event.timestamp < REMOVAL_DISPLAY_SECONDS
        ]

    def draw(self, image: Image.Image) -> None:
        """Draw the current state on `image`, which shows a frame at any size."""
        annotator, candidates = Annotator(image, self._frame_width), self._rules.candidates
        roles = {
            track_id: "owner" if candidate.kind == "left" else "taker"
            for candidate in candidates
            if candidate.event_type.startswith("object.")
            for track_id in candidate.owners.track_ids
        }
        for track in self._rules.tracks:
            role = roles.get(track.id, "")
            colour = ROLE_COLOURS["owner" if role == "owner" else "taker"] if role else _TRACK_COLOUR
            annotator.draw_path([*((x, y) for _, x, y in track.trail), track.ground_point], colour)
            annotator.draw_box(track.box, colour, f"{track.id} {role}".strip())
        for candidate in candidates:
            if candidate.reported:
                annotator.draw_box(candidate.box, ALARM_COLOUR, EVENT_TYPE_PROPERTIES[candidate.event_type].label)
            else:
                label = "attended" if candidate.attended else f"{math.ceil(candidate.remaining)} s"
                annotator.draw_box(candidate.box, _CANDIDATE_COLOUR, label)
        for box in filter(None, (event.box for event in self._removals)):
            annotator.draw_box(box, ALARM_COLOUR, EVENT_TYPE_PROPERTIES["object.removed"].label)
