"""Detects and logs steps of a wall clock."""

import math
import time

import structlog

from sammi_services.runtime import metrics

MIN_STEP_SECONDS = 1.0  # a smaller step is not logged

log = structlog.get_logger()


class ClockStepMonitor:
    """Compares readings of the wall clock `name` with this process's monotonic clock."""

    def __init__(self, name: str) -> None:
        self._name, self._steps = name, metrics.CLOCK_STEPS.labels(name)
        self._min_offset, self._max_offset = -math.inf, math.inf

    def observe(self, requested_at: float, reading: float) -> None:
        """Log a step if `reading`, in seconds and taken since the monotonic time `requested_at`, shows one."""
        min_offset, max_offset = reading - time.monotonic(), reading - requested_at
        step = max(min_offset - self._max_offset, 0) + min(max_offset - self._min_offset, 0)
        self._min_offset, self._max_offset = min_offset, max_offset
        if abs(step) >= MIN_STEP_SECONDS:
            self._steps.inc()
            log.warning("the clock has stepped", clock=self._name, seconds=round(step, 1))
