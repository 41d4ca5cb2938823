"""Records, for each alarm, why every stationary thing in view was or was not reported."""

from collections.abc import Sequence

from sammi.event_types import ALARM_TYPES, TYPE_PREFIX
from sammi.result import FrameResult
from sammi.rules import Event, Rules
from sammi.tuning.explanations import explain_frame
from sammi_services.store.connection import Command
from sammi_services.store.explanations import AlarmExplanations, build_explanation_writes
from sammi_services.store.feed.append import parse_event_time


def explain_alarms(events: Sequence[Event], result: FrameResult, rules: Rules) -> list[Command]:
    """Return the commit's writes for the alarms that start among `events`, which `result` has just caused."""
    alarms = [
        event for event in events if event.phase == "start" and event.type.removeprefix(TYPE_PREFIX) in ALARM_TYPES
    ]
    if not alarms:
        return []
    candidates = [candidate.to_dict() for candidate in rules.all_candidates]
    appearances = {candidate.subject: candidate.appearance for candidate in rules.all_candidates}
    writes = []
    for alarm in alarms:
        # Each record has its own alarm first, so that the limit on explanations never omits it.
        ordered = sorted(candidates, key=lambda candidate: candidate["subject"] != alarm.subject)
        explanations = [
            entry.model_dump(exclude_defaults=True) for entry in explain_frame(ordered, result, rules.settings)
        ]
        time_ms = parse_event_time(alarm.to_dict())
        record = AlarmExplanations(result.width, result.height, explanations, appearances.get(alarm.subject), time_ms)
        writes += build_explanation_writes(alarm.camera, alarm.subject, record)
    return writes
