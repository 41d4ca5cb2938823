"""`Rules`, the public interface of the tracker and the rules."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

from sammi.config.base import Settings
from sammi.config.methods import (
    NO_STATIONARY_OBJECTS_MESSAGE,
    check_stationary_object_support,
    supports_stationary_objects,
)
from sammi.config.rules import RuleSettings
from sammi.event_types import EVENT_TYPES, OPEN_CANDIDATE_TYPES, STATIONARY_OBJECT_TYPES
from sammi.result import FrameResult
from sammi.rules.dispatcher import RuleDispatcher
from sammi.rules.emitter import EventEmitter
from sammi.rules.event import Event
from sammi.rules.health import HealthRule
from sammi.rules.state import RulesState, decode_checkpoint, encode_checkpoint
from sammi.rules.stationary.candidate import Candidate
from sammi.rules.zones import Visit
from sammi.tracking.track import Track

log = logging.getLogger(__name__)


class Rules:
    """Converts one camera's frame results into events. It reads no clock, so equal calls return equal events.

    `config` is any settings model, such as a `CameraConfig`, and `settings` override it. Timestamps are in seconds.
    Raises ConfigError for an invalid setting.
    """

    _method: str  # of the last result, or empty before the first

    def __init__(self, config: Settings | None = None, *, camera: str = "camera", **settings: Any) -> None:
        self._initialize(camera, RuleSettings.from_settings(config, **settings), RulesState(), tuple(settings))

    def update(self, result: FrameResult) -> list[Event]:
        """Process one frame, and return the events that it causes.

        Raises ConfigError if the settings request abandoned or removed objects and `result.method` cannot detect them.
        """
        method_changed = False
        if result.method != self._method and not result.skip_reason:
            self._check_method(result.method)
            method_changed, self._method = bool(self._method), result.method
        self._dispatcher.clear_finished()
        if not result.skip_reason:
            self._dispatcher.process_frame(result, method_changed)
        return self._emitter.drain_events()

    def gap(self, timestamp: float) -> None:
        """Record that frames are missing after `timestamp`. The time until the next frame counts toward no delay."""
        self._set_timestamp(timestamp)
        self._state.is_interrupted = True

    def offline(self, timestamp: float, reason: str) -> list[Event]:
        """Start `camera.offline` with the cause `reason`, end the motion and zone events, and return the events.

        The next frame ends the alarm. Abandoned objects are retained.
        """
        self.gap(timestamp)
        self._dispatcher.reset_tracks("view_lost")
        self._state.health.report_offline(reason, self._emitter)
        return self._emitter.drain_events()

    def report_stall(self, timestamp: float, cause: str | None) -> list[Event]:
        """Start `camera.offline` because results are overdue at `timestamp`, or end it if `cause` is None.

        Returns the events. Unlike `offline`, it retains tracks and timers, since the frames may only be delayed.
        """
        health, context = self._state.health, self._state.context
        frame_timestamp, context.timestamp = context.timestamp, float(timestamp)
        if cause:
            health.report_offline(cause, self._emitter, since=min(frame_timestamp, timestamp))
        else:
            self._emitter.end_event(health.offline_subject, "recovered")
        context.timestamp = frame_timestamp
        return self._emitter.drain_events()

    def configure(self, config: Settings, timestamp: float) -> list[Event]:
        """Apply `config`, and return a `reconfigured` end event for each open event that it excludes.

        Raises ConfigError for an invalid setting.
        """
        settings = RuleSettings.from_settings(config)
        self._set_timestamp(timestamp)
        self._dispatcher.apply_settings(settings)
        return self._emitter.drain_events()

    def dismiss(self, subject: str, timestamp: float) -> list[Event]:
        """End a stationary candidate's alarm with the reason `dismissed`. The candidate is not reported again.

        Returns the end event, or an empty list if `subject` is not an open alarm of `OPEN_CANDIDATE_TYPES`.
        """
        open_event = self._emitter.open_events.get(subject)
        if open_event and open_event.event_type in OPEN_CANDIDATE_TYPES:
            context = self._state.context
            frame_timestamp, context.timestamp = context.timestamp, max(context.timestamp, float(timestamp))
            self._emitter.end_event(subject, "dismissed")
            context.timestamp = frame_timestamp  # the next frame's interval must not depend on a dismissal
        return self._emitter.drain_events()

    def is_open(self, subject: str) -> bool:
        """Return whether `subject` has a start event and no end event."""
        return subject in self._emitter.open_events

    def end_orphaned_events(self, open_events: Iterable[Mapping[str, Any]], timestamp: float) -> list[Event]:
        """Return a `state_lost` end event for each of `open_events` whose subject is not open in these rules.

        `open_events` are results of `Event.to_dict` from before a loss of state. Each end event follows its open
        event in time and in sequence, and `sequence` advances accordingly.
        """
        end_events = []
        for event in map(Event.from_dict, open_events):
            if self.is_open(event.subject):
                continue
            self.sequence = max(self.sequence, event.sequence) + 1
            end_time = max(timestamp + self.clock_offset, event.timestamp)
            details = event.details | {"duration": round(end_time - event.since, 3)}
            end_event = replace(event, phase="end", reason="state_lost", details=details)
            end_events.append(replace(end_event, sequence=self.sequence, timestamp=end_time))
        return end_events

    def close(self, timestamp: float, reason: str) -> list[Event]:
        """End every open event with `reason`, such as "camera_deleted", and return the end events."""
        self.gap(timestamp)
        self._dispatcher.reset_scene(reason)
        self._emitter.end_events(EVENT_TYPES, reason)
        self._state.health = HealthRule()
        self._state.context.width = self._state.context.height = 0
        return self._emitter.drain_events()

    def checkpoint(self) -> bytes:
        """Return the settings, tracks, timers and open events as bytes for `restore`."""
        return encode_checkpoint(self.camera, self.settings, self._state)

    @classmethod
    def restore(cls, data: bytes, config: Settings | None = None) -> Self:
        """Return the rules in the checkpoint `data`, with `config` applied if it is given.

        The next call returns the events that `config` ends. Raises CheckpointError if `data` is corrupt, has a missing
        or unknown key, or is from a later release.
        """
        rules = cls.__new__(cls)
        rules._initialize(*decode_checkpoint(data))
        if config is not None:
            rules._dispatcher.apply_settings(RuleSettings.from_settings(config))
        return rules

    @property
    def camera(self) -> str:
        """The camera ID in every event."""
        return self._emitter.camera

    @property
    def settings(self) -> RuleSettings:
        """The current settings."""
        return self._emitter.settings

    @property
    def sequence(self) -> int:
        """The sequence number of the last event. Set it to continue the numbering after a camera's state is lost."""
        return self._state.emitter.sequence

    @sequence.setter
    def sequence(self, sequence: int) -> None:
        self._state.emitter.sequence = sequence

    @property
    def clock_offset(self) -> float:
        """Seconds added to timestamps to date events and apply schedules. Changing it affects no delay."""
        return self._state.context.clock_offset

    @clock_offset.setter
    def clock_offset(self, seconds: float) -> None:
        self._state.context.clock_offset = seconds

    @property
    def health_error(self) -> str | None:
        """Why no alarm can start although frames arrive (a frozen, obstructed or resized image), or None."""
        return self._state.health.get_error(self._emitter)

    @property
    def clock(self) -> float:
        """Seconds of observed video, excluding gaps and obstructions."""
        return self._state.context.clock

    @property
    def tracks(self) -> list[Track]:
        """The confirmed tracks."""
        return self._dispatcher.list_tracks()

    @property
    def finished_tracks(self) -> list[Track]:
        """The tracks that the last call ended."""
        return self._state.tracker.finished

    @property
    def candidates(self) -> list[Candidate]:
        """The stationary candidates that have an open alarm, or are confident enough to raise one."""
        return [
            candidate
            for candidate in self.all_candidates
            if candidate.subject in self._emitter.open_events or self._dispatcher.is_plausible(candidate)
        ]

    @property
    def all_candidates(self) -> list[Candidate]:
        """Every stationary candidate, including the rejected ones."""
        return self._state.stationary.candidates

    @property
    def occupancy(self) -> dict[str, int]:
        """The number of tracks in each zone, by zone name."""
        return {name: rule.occupancy for name, rule in self._state.zones.items()}

    @property
    def visits(self) -> list[Visit]:
        """The current visits of all zones."""
        return self._dispatcher.list_visits()

    @property
    def finished_visits(self) -> list[Visit]:
        """The visits that the last call ended."""
        return self._dispatcher.finished_visits

    @property
    def line_counts(self) -> dict[str, dict[str, int]]:
        """The "left" and "right" crossing counts of each line, including crossings that emitted no event."""
        return {name: dict(rule.counts) for name, rule in self._state.lines.items()}

    def _initialize(
        self, camera: str, settings: RuleSettings, state: RulesState, explicit_names: tuple[str, ...] = ()
    ) -> None:
        self._state = state
        self._emitter = EventEmitter(camera, settings, state.context, state.emitter)
        self._dispatcher = RuleDispatcher(state, self._emitter)
        self._explicit_names = explicit_names  # settings passed as keyword arguments
        self._method = ""

    def _check_method(self, method: str) -> None:
        check_stationary_object_support(method, self.settings, self._explicit_names)
        if not supports_stationary_objects(method) and not set(STATIONARY_OBJECT_TYPES) <= set(self.settings.disabled):
            log.warning("%s: %s", self.camera, NO_STATIONARY_OBJECTS_MESSAGE)

    def _set_timestamp(self, timestamp: float) -> None:
        """Start a call between frames, whose events have `timestamp`."""
        self._dispatcher.clear_finished()
        self._state.context.timestamp = float(timestamp)
