"""The end-to-end check that each camera's frames reach the rules."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from sammi_services.coordination.status import STALL_ERROR, read_camera_statuses
from sammi_services.events.camera_processor import EventsState
from sammi_services.store.connection import RedisUnavailableError, Store

CHECK_INTERVAL_SECONDS = 0.5
GRACE_SECONDS = 15  # beyond the camera's frame timeout; longer than a failover with its replay
MAX_STEP_SECONDS = 5  # a longer interval between checks counts as this: the worker was paused, and results may wait


@dataclass(slots=True)
class _Progress:
    frame_id: int  # of the last frame analysed
    stalled_seconds: float = 0.0
    cause: str | None = None


class Watchdog:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._progress: dict[str, _Progress] = {}
        self._checked_at = time.monotonic()

    async def check_cameras(self, states: Mapping[str, EventsState]) -> list[EventsState]:
        """Set each camera's status error, and start overdue alarms. Return the cameras that need a commit."""
        now = time.monotonic()
        if now - self._checked_at < CHECK_INTERVAL_SECONDS:
            return []
        elapsed_seconds, self._checked_at = min(now - self._checked_at, MAX_STEP_SECONDS), now
        overdue = [state for state in states.values() if self._update_progress(state, elapsed_seconds)]
        for camera in self._progress.keys() - states.keys():
            del self._progress[camera]
        if undiagnosed := [state.id for state in overdue if not self._progress[state.id].cause]:
            for camera, cause in (await self._diagnose_stalls(undiagnosed)).items():
                self._progress[camera].cause = cause
        # Every check tries again, so an alarm that a snooze suppressed starts when the snooze ends.
        return [
            state
            for state in overdue
            if not state.pending_commit and state.processor.report_stall(self._progress[state.id].cause or "")
        ]

    def _update_progress(self, state: EventsState, elapsed_seconds: float) -> bool:
        """Return whether the camera's next frame is overdue."""
        progress, processor, config = self._progress.get(state.id), state.processor, state.camera.config
        if progress and progress.frame_id == processor.last_frame_id and config.enabled:
            progress.stalled_seconds += elapsed_seconds
        else:
            progress = self._progress[state.id] = _Progress(processor.last_frame_id)
        timeout = config.frame_timeout + (1 / config.max_fps if config.max_fps else 0) + GRACE_SECONDS
        is_overdue = progress.stalled_seconds > timeout
        state.counters.error = STALL_ERROR if is_overdue or processor.is_stalled else processor.rules.health_error
        return is_overdue

    async def _diagnose_stalls(self, cameras: list[str]) -> dict[str, str]:
        """Return the cause for each camera's alarm, with the error from its status if there is one."""
        errors: dict[str, str | None] = dict.fromkeys(cameras, "the volatile Redis is unavailable")
        with suppress(RedisUnavailableError):
            statuses = await read_camera_statuses(self._store, cameras)
            errors = {camera: status.error for camera, status in statuses.items()}
        return {
            camera: STALL_ERROR if error in (None, STALL_ERROR) else f"{STALL_ERROR}: {error}"
            for camera, error in errors.items()
        }
