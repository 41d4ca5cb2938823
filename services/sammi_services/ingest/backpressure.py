"""Per-camera frame-rate and memory limits, computed from the load of ingest, Redis and the downstream workers."""

import math
from collections.abc import Collection

from sammi_services.coordination.assignment import compute_fair_share
from sammi_services.store.worker_stats import WorkerStats, get_stats_by_camera

MAX_FPS = 200.0  # stream IDs are integer milliseconds, and must not advance faster than the clock
MIN_FPS = 0.2  # the rate that every camera keeps under any overload
FRAME_RETENTION_SECONDS = 300  # the longest that a frame waits for a detector
MAX_WRITE_DELAY_SECONDS = 0.5  # from a frame's arrival to its storage; two longer delays in a row are an overload
THROTTLE_DECREASE_FACTOR = 0.7  # an overload limits the total frame rate to this fraction of the achieved rate
THROTTLE_INCREASE_RATE = 0.2  # the fraction per second by which that limit rises again
RAMP_RATE = 0.06  # the fraction per second by which a camera's rate limit rises
MIN_RAMP_FPS = 2  # a lower rate limit rises as fast as this one
# A downstream worker's target utilization is UTILIZATION_INTERCEPT less its backlog in seconds, within these bounds.
# It exceeds 1 for a worker without a backlog, because the cost per frame falls as batches grow.
UTILIZATION_INTERCEPT, MIN_UTILIZATION, MAX_UTILIZATION = 1.55, 0.5, 1.4
# A backlog longer than any replay divides the utilization by its ratio to MAX_REPLAY_SECONDS, up to this divisor.
MAX_REPLAY_SECONDS, MAX_BACKLOG_DIVISOR = 10, 5


class Throttle:
    """Limits a worker's total frame rate when the worker, or Redis, cannot store frames as fast as they arrive."""

    def __init__(self) -> None:
        self._max_total_fps = math.inf
        self._was_late, self._last_write_at = False, 0.0

    def record_write(self, now: float, frame_count: int, delay_seconds: float) -> None:
        """Record a write of `frame_count` frames, the oldest of which had waited for `delay_seconds`."""
        is_late, elapsed_seconds = delay_seconds > MAX_WRITE_DELAY_SECONDS, max(now - self._last_write_at, 1e-3)
        if is_late and self._was_late:
            self._max_total_fps = THROTTLE_DECREASE_FACTOR * frame_count / elapsed_seconds
        elif not is_late:
            self._max_total_fps *= 1 + THROTTLE_INCREASE_RATE * elapsed_seconds
        self._was_late, self._last_write_at = is_late, now

    def compute_rate_limit(self, offered_fps: Collection[float]) -> float:
        """Return the maximum frames per second for any camera, given each camera's `offered_fps`."""
        if self._max_total_fps > 2 * sum(offered_fps):
            self._max_total_fps = math.inf
            return MAX_FPS
        return min(max(compute_fair_share(offered_fps, self._max_total_fps), MIN_FPS), MAX_FPS)


def compute_rate_limits(worker_stats: list[WorkerStats], cameras: Collection[str]) -> dict[str, float]:
    """Return the maximum frames per second of each camera whose downstream worker owns one of `cameras`.

    A worker's CPU time is allocated max-min fairly, so the most expensive cameras are limited first, and cameras
    with equal costs get equal limits.
    """
    ingest_stats = get_stats_by_camera(worker_stats, "ingest")
    limits: dict[str, float] = {}
    for worker in worker_stats:
        if worker.service == "ingest" or worker.cameras.keys().isdisjoint(cameras):
            continue
        costs = {
            camera: stats.cost for camera, stats in worker.cameras.items() if stats.cost and camera in ingest_stats
        }
        demands = (ingest_stats[camera].offered_fps * cost for camera, cost in costs.items())
        max_cores = compute_fair_share(demands, worker.capacity * _compute_target_utilization(worker.backlog))
        for camera, cost in costs.items():
            limits[camera] = min(limits.get(camera, MAX_FPS), max(max_cores / cost, MIN_FPS))
    return limits


def ramp_limit(current_fps: float, target_fps: float, elapsed_seconds: float) -> float:
    """Return the next rate limit, which falls to `target_fps` immediately and rises to it at RAMP_RATE.

    An overloaded worker's statistics arrive late, so a faster rise would make the lag oscillate.
    """
    return min(target_fps, current_fps + RAMP_RATE * max(current_fps, MIN_RAMP_FPS) * elapsed_seconds)


def compute_stream_byte_limit(worker_stats: list[WorkerStats], camera_count: int, memory_bytes: float) -> float:
    """Return the maximum size in bytes of one camera's frame stream, so that all streams fit in `memory_bytes`."""
    ingest_stats = get_stats_by_camera(worker_stats, "ingest").values()
    demands = [stats.bytes_per_second * FRAME_RETENTION_SECONDS for stats in ingest_stats]
    demands += [memory_bytes] * (camera_count - len(demands))  # cameras that are not measured yet
    # No camera gets all the unused memory, since the demands of several may rise at the same time.
    max_bytes = max(2 * max(demands, default=0), memory_bytes / max(camera_count, 1))
    return min(compute_fair_share(demands, memory_bytes), max_bytes)


def _compute_target_utilization(backlog_seconds: float) -> float:
    utilization = min(MAX_UTILIZATION, max(MIN_UTILIZATION, UTILIZATION_INTERCEPT - backlog_seconds))
    return utilization / min(max(backlog_seconds / MAX_REPLAY_SECONDS, 1), MAX_BACKLOG_DIVISOR)
