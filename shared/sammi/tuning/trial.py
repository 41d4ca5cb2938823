"""Runs the rules twice on the same results, with the current and with proposed settings, and compares the events."""

from collections import Counter
from typing import Literal

from pydantic import BaseModel, Field

from sammi.config.base import Settings
from sammi.config.rules import RuleSettings
from sammi.event_types import ALARM_TYPES, TYPE_PREFIX
from sammi.result import Box, FrameResult
from sammi.rules import Event, Rules
from sammi.timestamps import format_timestamp
from sammi.tracking.geometry import iou
from sammi.tuning.explanations import explain_frame

MAX_ALARMS = 200  # of each run that are listed; `counts` covers all
MAX_SINCE_DIFFERENCE = 10.0  # seconds between the starts of the conditions of two alarms that are the same
MIN_SAME_OBJECT_IOU = 0.3


class TrialAlarm(BaseModel):
    outcome: Literal["added", "removed", "retained"] = Field(description="What the proposed settings do to it.")
    type: str
    box: Box | None
    zone: str | None
    current_time: str | None = Field(description="When it starts under the current settings.")
    proposed_time: str | None = Field(description="When it starts under the proposed settings.")
    summary: str | None = Field(description="Why the other settings do not report it, if it is a stationary thing.")


class EventCounts(BaseModel):
    current: int
    proposed: int


class TrialReport(BaseModel):
    since: str | None = Field(description="The time of the first frame.")
    until: str | None = Field(description="The time of the last frame.")
    frames: int
    width: int
    height: int
    alarms: list[TrialAlarm]
    counts: dict[str, EventCounts] = Field(description="The events that start, by type. Not all types are alarms.")


class Trial:
    """Both runs begin with no state, so that only the settings differ. Neither is snoozed."""

    def __init__(self, current: Settings, proposed: Settings) -> None:
        self._rules = [Rules(RuleSettings.from_settings(config, snoozed_until=None)) for config in (current, proposed)]
        self._alarms: list[list[tuple[Event, str | None]]] = [[], []]
        self._counts: list[Counter[str]] = [Counter(), Counter()]
        self._frame_count, self._size = 0, (0, 0)
        self._first_time = self._last_time = 0.0

    def update(self, result: FrameResult, clock_offset: float = 0) -> None:
        """Process one frame. `clock_offset` is as in `Rules`."""
        self._last_time = result.timestamp + clock_offset
        self._first_time = self._first_time if self._frame_count else self._last_time
        self._frame_count, self._size = self._frame_count + 1, (result.width, result.height)
        for rules in self._rules:
            rules.clock_offset = clock_offset
        for index, events in enumerate([rules.update(result) for rules in self._rules]):
            for event in events:
                if event.phase != "start":
                    continue
                self._counts[index][event.type] += 1
                if event.type.removeprefix(TYPE_PREFIX) in ALARM_TYPES and len(self._alarms[index]) < MAX_ALARMS:
                    self._alarms[index].append((event, _explain_absence(event, self._rules[1 - index], result)))

    def gap(self, timestamp: float) -> None:
        """Record that frames are missing after `timestamp`."""
        for rules in self._rules:
            rules.gap(timestamp)

    def build_report(self) -> TrialReport:
        """Return the comparison of all frames so far, with the alarms in the order of time."""
        alarms, unmatched = [], list(self._alarms[1])
        for current, summary in self._alarms[0]:
            matches = [entry for entry in unmatched if _is_same_alarm(current, entry[0])]
            match = min(matches, key=lambda entry: abs(entry[0].since - current.since), default=None)
            if match:
                unmatched.remove(match)
            alarms.append(_build_alarm(current, match[0], None) if match else _build_alarm(current, None, summary))
        alarms += [_build_alarm(None, proposed, summary) for proposed, summary in unmatched]
        current_counts, proposed_counts = self._counts
        return TrialReport(
            since=format_timestamp(self._first_time) if self._frame_count else None,
            until=format_timestamp(self._last_time) if self._frame_count else None,
            frames=self._frame_count,
            width=self._size[0],
            height=self._size[1],
            alarms=sorted(alarms, key=lambda alarm: alarm.current_time or alarm.proposed_time or ""),
            counts={
                name: EventCounts(current=current_counts[name], proposed=proposed_counts[name])
                for name in sorted(current_counts | proposed_counts)
            },
        )


def _is_same_alarm(first: Event, second: Event) -> bool:
    if first.type != second.type or abs(first.since - second.since) > MAX_SINCE_DIFFERENCE:
        return False
    if first.type == "sammi.zone.loitering":  # the person moves, so the boxes differ
        return bool(first.details["zone"] == second.details["zone"])
    return not (first.box and second.box) or iou(first.box, second.box) >= MIN_SAME_OBJECT_IOU


def _explain_absence(event: Event, rules: Rules, result: FrameResult) -> str | None:
    """Return why `rules` have not reported the stationary thing of `event` by the frame `result`."""
    if not event.box or "confidence" not in event.details:
        return None
    explanations = explain_frame([candidate.to_dict() for candidate in rules.all_candidates], result, rules.settings)
    overlaps = [(iou(explanation.box, event.box), explanation.summary) for explanation in explanations]
    overlap, summary = max(overlaps, default=(0, ""))
    return summary if overlap >= MIN_SAME_OBJECT_IOU else None


def _build_alarm(current: Event | None, proposed: Event | None, summary: str | None) -> TrialAlarm:
    event = proposed or current
    assert event
    return TrialAlarm(
        outcome="retained" if current and proposed else "added" if proposed else "removed",
        type=event.type,
        box=event.box,
        zone=event.details.get("zone"),
        current_time=format_timestamp(current.timestamp) if current else None,
        proposed_time=format_timestamp(proposed.timestamp) if proposed else None,
        summary=summary,
    )
