"""The camera health rule: offline, tampered, moved, frozen and resized."""

from dataclasses import dataclass

from sammi.result import ViewStatus
from sammi.rules.emitter import EventEmitter

RECOVERY_SECONDS = 2.0  # `camera.tampered` ends after this time of unobstructed view
STABLE_SECONDS = 5.0  # `camera.moved` and `camera.resized` end after this time without another change
MIN_SIZE_SECONDS = 1.0  # a frame size that was analysed for less is a start-up artefact, and its change is no event


@dataclass(slots=True)
class HealthRule:
    """A subject is that of the type's latest event, or empty. A `_since` field is a timestamp."""

    offline_subject: str = ""
    tampered_subject: str = ""
    moved_subject: str = ""
    frozen_subject: str = ""
    resized_subject: str = ""

    obstructed_since: float = 0.0
    obstructed_seconds: float = 0.0
    clear_seconds: float = 0.0
    stable_seconds: float = 0.0
    repeated_since: float | None = None
    repeated_seconds: float = 0.0
    resized_at: float | None = None  # `FrameContext.clock`; None after `STABLE_SECONDS` at one size

    def report_offline(self, cause: str, emitter: EventEmitter, since: float | None = None) -> None:
        """Start `camera.offline` unless it is open. `since` defaults to the current timestamp."""
        if self.offline_subject not in emitter.open_events:
            self.offline_subject = emitter.start_event(
                "camera.offline", since or emitter.context.timestamp, cause=cause
            )

    def get_error(self, emitter: EventEmitter) -> str | None:
        """Return why no alarm can start although frames arrive, or None. A snooze does not affect the result."""
        settings = emitter.settings
        if self.repeated_seconds >= settings.frozen_after and "camera.frozen" not in settings.disabled:
            return "the picture is frozen"
        if self.obstructed_seconds >= settings.tampered_after and not self.clear_seconds:
            return "the view is obstructed"
        return None if self.resized_at is None else "the frame size has changed, and the scene is being relearned"

    def update_frozen(self, repeated: bool, elapsed_seconds: float, emitter: EventEmitter) -> bool:
        """Update `camera.frozen` for one frame, and return whether the alarm started."""
        if not repeated:
            if self.repeated_since is not None:
                emitter.end_event(self.frozen_subject, "recovered")
                self.frozen_subject, self.repeated_since, self.repeated_seconds = "", None, 0.0
            return False
        if self.repeated_since is None:
            self.repeated_since = emitter.context.timestamp
            return False
        self.repeated_seconds += elapsed_seconds
        if self.frozen_subject in emitter.open_events or self.repeated_seconds < emitter.settings.frozen_after:
            return False
        self.frozen_subject = emitter.start_event("camera.frozen", self.repeated_since)
        return bool(self.frozen_subject)

    def report_resize(self, previous_width: int, previous_height: int, emitter: EventEmitter) -> None:
        """Start or extend `camera.resized`. `emitter.context` has the new size."""
        context = emitter.context
        if context.clock < MIN_SIZE_SECONDS:
            return
        self.resized_at = context.clock
        if self.resized_subject not in emitter.open_events:
            previous_size = {"previous_width": previous_width, "previous_height": previous_height}
            self.resized_subject = emitter.start_event("camera.resized", context.timestamp, None, "", **previous_size)

    def update(self, view: ViewStatus, elapsed_seconds: float, emitter: EventEmitter) -> None:
        """Update the offline, tampered, resized and moved alarms for one frame."""
        if self.offline_subject:
            emitter.end_event(self.offline_subject, "recovered")
            self.offline_subject = ""
        if view.obstructed:
            self._update_obstruction(view.obstructed, elapsed_seconds, emitter)
        elif self.obstructed_seconds:
            self.clear_seconds += elapsed_seconds
            if self.clear_seconds >= RECOVERY_SECONDS:
                emitter.end_event(self.tampered_subject, "recovered")
                self.obstructed_seconds = 0.0
        if self.resized_at is not None and emitter.context.clock - self.resized_at >= STABLE_SECONDS:
            emitter.end_event(self.resized_subject, "relearned")
            self.resized_subject, self.resized_at = "", None
        if view.relearned == "moved":
            self.stable_seconds = 0.0
            if self.moved_subject not in emitter.open_events:
                self.moved_subject = emitter.start_event("camera.moved", emitter.context.timestamp)
        elif self.moved_subject:
            self.stable_seconds += elapsed_seconds
            if self.stable_seconds >= STABLE_SECONDS:
                emitter.end_event(self.moved_subject, "relearned")
                self.moved_subject = ""

    def _update_obstruction(self, cause: str, elapsed_seconds: float, emitter: EventEmitter) -> None:
        if not self.obstructed_seconds:
            self.obstructed_since = emitter.context.timestamp
        self.obstructed_seconds += elapsed_seconds
        self.clear_seconds = 0.0
        if (
            self.tampered_subject not in emitter.open_events
            and self.obstructed_seconds >= emitter.settings.tampered_after
        ):
            self.tampered_subject = emitter.start_event("camera.tampered", self.obstructed_since, cause=cause)
