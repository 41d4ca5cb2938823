"""Moving averages of a worker's CPU load, and of each camera's frame rate and CPU cost."""

import math
import statistics
import time
from collections import deque
from collections.abc import Collection

from sammi_services.store.worker_stats import CameraStats

TIME_CONSTANT_SECONDS = 3  # of the exponential moving averages; a longer one is smoother and slower
MIN_WINDOW_SECONDS = 0.25  # bounds the rates of a camera that was just acquired
BASELINE_CORES = 0.012  # CPU that any replica spends on leases and polling
MIN_FRAME_CPU_FRACTION = 0.25  # of the CPU time, attributed to frames even if BASELINE_CORES would explain it
IDLE_FRAME_COUNT = 0.01  # a camera is idle once its decayed count is lower, about 20 s after its last frame
CAPACITY_SAMPLE_COUNT = 5  # the capacity is the median of this many samples, so one stall does not change it


class CameraCounters:
    """One camera's counters. The worker increments the public fields, and `collect_stats` converts them to rates."""

    def __init__(self) -> None:
        self.offered_count = self.processed_count = self.byte_count = 0.0  # exponentially decayed sums
        self.work = 0.0  # since the last collection, in a unit that is common to the worker's cameras
        self.dropped_count = 0
        self.clock_offset = 0  # milliseconds
        self.interim_position = 0  # of the last interim checkpoint that was stored
        self.clip_range = (0, 0)
        self.max_lag = 0.0  # seconds, since the last collection
        self.frame_size: tuple[int, int] | None = None
        self.error: str | None = None  # the current error
        self._last_error: str | None = None
        self._last_error_at: float | None = None
        self._window_seconds = self._cpu_seconds = self._reported_lag = 0.0
        self._collected_at = time.monotonic()

    def record_error(self, error: str) -> None:
        """Set `error` as the current error, and as the last error with the current time."""
        self.error = self._last_error = error
        self._last_error_at = time.time()

    def collect_stats(self, now: float, cpu_per_work: float, position: int, committed_position: int) -> CameraStats:
        """Return the camera's statistics at the monotonic time `now`, and decay the counters."""
        elapsed_seconds, self._collected_at = now - self._collected_at, now
        self._window_seconds += elapsed_seconds
        self._cpu_seconds += self.work * cpu_per_work
        self._reported_lag = self.max_lag or self._reported_lag  # a slow camera has no frame in most collections
        window_seconds = max(self._window_seconds, MIN_WINDOW_SECONDS)
        stats = CameraStats(
            self.offered_count / window_seconds,
            self.processed_count / window_seconds,
            self.byte_count / window_seconds,
            self._cpu_seconds / self.offered_count if self.offered_count > 1e-6 else 0.0,
            self._reported_lag,
            position,
            max(committed_position, self.interim_position),
            self.dropped_count,
            self.frame_size,
            self.error,
            self._last_error,
            self._last_error_at,
            self.clock_offset,
            self.clip_range,
        )
        decay = math.exp(-elapsed_seconds / TIME_CONSTANT_SECONDS)
        self.offered_count *= decay
        self.processed_count *= decay
        self.byte_count *= decay
        self._window_seconds *= decay
        self._cpu_seconds *= decay
        self.work = self.max_lag = 0.0
        return stats


class LoadTracker:
    """Measures the process's CPU time, and attributes it to cameras in proportion to `CameraCounters.work`."""

    def __init__(self, idle_work: float = 0) -> None:
        """`idle_work` is the work per second of a camera that sends no frames: polls, retries and statistics."""
        self._idle_work = idle_work
        self.excluded_cpu_seconds = 0.0  # since the last measurement; not attributed to frames
        self.busy_seconds = 0.0  # elapsed time spent working since the last measurement
        self.backlog_seconds = 0.0  # the longest that work has waited since the statistics were last published
        self.load = 0.0  # cores
        self._capacity_samples: deque[float] = deque(maxlen=CAPACITY_SAMPLE_COUNT)
        self._process_time, self._measured_at = time.process_time(), time.monotonic()

    @property
    def capacity(self) -> float:
        """The cores that the worker gets while busy; below 1 under CPU contention."""
        return statistics.median(self._capacity_samples or [1.0])

    def measure_cpu_per_work(self, now: float, camera_counters: Collection[CameraCounters]) -> float:
        """Update `load` and `capacity`, and return the CPU seconds per unit of work since the last call."""
        cpu_seconds, elapsed_seconds = time.process_time() - self._process_time, max(now - self._measured_at, 1e-3)
        self._process_time, self._measured_at = self._process_time + cpu_seconds, now
        weight = 1 - math.exp(-elapsed_seconds / TIME_CONSTANT_SECONDS)
        self.load += (cpu_seconds / elapsed_seconds - self.load) * weight
        work = sum(counters.work for counters in camera_counters)
        if work and self.busy_seconds:
            self._capacity_samples.append(cpu_seconds / self.busy_seconds)
        idle_count = sum(counters.offered_count < IDLE_FRAME_COUNT for counters in camera_counters)
        cpu_seconds = max(cpu_seconds - self.excluded_cpu_seconds, 0)
        self.busy_seconds = self.excluded_cpu_seconds = 0.0
        # If the baseline were attributed to frames, every added replica would raise the recommended replica count.
        frame_cpu_seconds = max(cpu_seconds - BASELINE_CORES * elapsed_seconds, cpu_seconds * MIN_FRAME_CPU_FRACTION)
        return frame_cpu_seconds / (work + self._idle_work * elapsed_seconds * idle_count) if work else 0.0
