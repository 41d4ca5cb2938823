"""Decides when each camera's checkpoint is due."""

import random
from collections.abc import Iterable
from typing import Any

from sammi_services.coordination.consumer_state import ConsumerState

SCAN_INTERVAL_SECONDS = 0.1  # between scans of all cameras for due checkpoints
MIN_ENTRY_COUNT = 100  # a camera with fewer uncommitted entries waits longer, which bounds the cost per frame
# Periodic commits per scan are limited to BASE_COMMIT_COUNT plus one in COMMIT_DIVISOR of those that are due.
BASE_COMMIT_COUNT, COMMIT_DIVISOR = 4, 8
# Ranges of `ConsumerState.interval_factor`. Random factors spread the cameras' commits over time.
EARLY_FACTORS, RESTORED_FACTORS, PERIODIC_FACTORS = (0.01, 0.1), (0.1, 1), (0.8, 1)


class CheckpointPolicy:
    def __init__(self, interval_seconds: float, max_interval_count: float = 3) -> None:
        """A camera with few uncommitted entries waits for up to `max_interval_count` times `interval_seconds`."""
        self._interval_seconds, self._max_interval_count = interval_seconds, max_interval_count
        self._scanned_at = 0.0

    def schedule_first(self, state: ConsumerState[Any], has_checkpoint: bool) -> None:
        """Schedule an acquired camera's first checkpoint, early unless it `has_checkpoint`."""
        state.interval_factor = random.uniform(*(RESTORED_FACTORS if has_checkpoint else EARLY_FACTORS))

    def schedule_next(self, state: ConsumerState[Any]) -> None:
        """Schedule the checkpoint that follows a confirmed commit."""
        state.interval_factor = random.uniform(*PERIODIC_FACTORS)

    def schedule_early(self, state: ConsumerState[Any]) -> None:
        """Bring the next checkpoint forward, because Redis may have lost data."""
        state.interval_factor = min(state.interval_factor, random.uniform(*EARLY_FACTORS))

    def select_due[S: ConsumerState[Any]](self, states: Iterable[S], now: float) -> list[S]:
        """Return the `states` to commit at the monotonic time `now`; none between scans."""
        if now - self._scanned_at < SCAN_INTERVAL_SECONDS:
            return []
        self._scanned_at = now
        requested, periodic = [], []
        for state in states:
            if state.pending_commit or state.is_commit_requested:
                requested.append(state)
            elif state.uncommitted_since:
                interval_count = (now - state.uncommitted_since) / (self._interval_seconds * state.interval_factor)
                has_enough_entries = state.uncommitted_count >= MIN_ENTRY_COUNT * state.interval_factor
                if interval_count >= (1 if has_enough_entries else self._max_interval_count):
                    periodic.append(state)
        periodic.sort(key=lambda state: state.uncommitted_since or 0)
        return requested + periodic[: BASE_COMMIT_COUNT + len(periodic) // COMMIT_DIVISOR]
