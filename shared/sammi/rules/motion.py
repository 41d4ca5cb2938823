"""The motion rule: one event for each period of activity."""

from dataclasses import dataclass

from sammi.rules.emitter import EventEmitter
from sammi.tracking.geometry import bounding_box
from sammi.tracking.track import Track

RECENT_MOTION_SECONDS = 1.0  # a track counts as moving for this long after a displacement


@dataclass(slots=True)
class MotionRule:
    subject: str = ""
    last_motion_at: float = 0.0  # `FrameContext.clock` at the last displacement of any track

    def update(self, tracks: list[Track], emitter: EventEmitter) -> None:
        """Start `motion` if a track is moving, and end it after `motion_ends_after` seconds without one."""
        context = emitter.context
        moving_tracks = [
            track for track in tracks if context.clock - track.last_displacement_at <= RECENT_MOTION_SECONDS
        ]
        if moving_tracks:
            self.last_motion_at = max(track.last_displacement_at for track in moving_tracks)
        if self.subject in emitter.open_events:
            if not moving_tracks and context.clock - self.last_motion_at >= emitter.settings.motion_ends_after:
                emitter.end_event(self.subject, "calm")
        elif moving_tracks:
            since = max(min(track.since for track in moving_tracks), context.timestamp - RECENT_MOTION_SECONDS)
            self.subject = emitter.start_event("motion", since, bounding_box(track.box for track in moving_tracks))
