"""Creates all events and tracks the open ones, so that each subject has one start and one end."""

from dataclasses import dataclass, field
from typing import Any

from sammi.config.rules import RuleSettings
from sammi.event_types import EVENT_TYPE_PROPERTIES, TYPE_PREFIX, EventType
from sammi.result import Box
from sammi.rules.event import Event, Phase, make_deterministic_id
from sammi.rules.schedule import find_disarming_setting
from sammi.tracking.frame_context import FrameContext


@dataclass(slots=True)
class OpenEvent:
    """An event that has started and not ended."""

    event_type: EventType
    since: float
    box: Box | None
    details: dict[str, Any]


@dataclass(slots=True)
class EmitterState:
    """The part of `EventEmitter` that a checkpoint stores."""

    sequence: int = 0  # of the last event
    subject_count: int = 0  # subjects created so far
    open_events: dict[str, OpenEvent] = field(default_factory=dict)  # by subject


class EventEmitter:
    """Buffers the events of one camera, and gives each rule the settings and the frame context."""

    def __init__(self, camera: str, settings: RuleSettings, context: FrameContext, state: EmitterState) -> None:
        self.camera = camera
        self.settings = settings
        self.context = context
        self.open_events = state.open_events
        self._state = state
        self._events: list[Event] = []

    def create_subject(self, prefix: str) -> str:
        """Return a new, deterministic subject that starts with `prefix`."""
        self._state.subject_count += 1
        subject_id = make_deterministic_id(self.camera, self.context.timestamp, self._state.subject_count)
        return f"{prefix}-{subject_id.hex[-16:]}"

    def start_event(
        self, event_type: EventType, since: float, box: Box | None = None, subject: str = "", **details: Any
    ) -> str:
        """Emit a start event and return its subject, which is created if `subject` is empty.

        Returns "" and emits nothing if the type is disabled, snoozed or outside its schedule. The caller retries while
        the condition persists.
        """
        wall_time = self.context.timestamp + self.context.clock_offset
        if find_disarming_setting(self.settings, event_type, details.get("zone") or details.get("line"), wall_time):
            return ""
        subject = subject or self.create_subject(event_type.partition(".")[0])
        open_event = OpenEvent(event_type, since, box, details)
        if not EVENT_TYPE_PROPERTIES[event_type].is_instant:
            self.open_events[subject] = open_event
        self._emit_event(subject, open_event, "start")
        return subject

    def update_event(self, subject: str, box: Box | None = None, **details: Any) -> None:
        """Emit an update with the new `box` and `details`. Raises KeyError if `subject` is not open."""
        open_event = self.open_events[subject]
        open_event.box = box or open_event.box
        open_event.details |= details
        self._emit_event(subject, open_event, "update")

    def end_event(self, subject: str, reason: str, box: Box | None = None) -> None:
        """Emit the end event of `subject`. Does nothing if it is not open."""
        if open_event := self.open_events.pop(subject, None):
            open_event.box = box or open_event.box
            open_event.details["duration"] = round(self.context.timestamp - open_event.since, 3)
            self._emit_event(subject, open_event, "end", reason)

    def end_events(self, event_types: tuple[EventType, ...], reason: str) -> None:
        """End every open event of `event_types`."""
        for subject in [
            subject for subject, open_event in self.open_events.items() if open_event.event_type in event_types
        ]:
            self.end_event(subject, reason)

    def drain_events(self) -> list[Event]:
        """Return the events emitted since the last call."""
        events, self._events = self._events, []
        return events

    def _emit_event(self, subject: str, open_event: OpenEvent, phase: Phase, reason: str | None = None) -> None:
        self._state.sequence += 1
        context, metadata = self.context, dict(self.settings.metadata)
        self._events.append(
            Event(
                type=TYPE_PREFIX + open_event.event_type,
                phase=phase,
                camera=self.camera,
                subject=subject,
                sequence=self._state.sequence,
                timestamp=context.timestamp + context.clock_offset,
                since=open_event.since + context.clock_offset,
                frame=context.frame,
                width=context.width,
                height=context.height,
                box=open_event.box,
                reason=reason,
                details=open_event.details | ({"metadata": metadata} if metadata else {}),
            )
        )
