"""Publishes a worker's statistics to Redis and to its Prometheus gauges."""

import resource
import sys
import time
from collections.abc import Collection, Mapping

import structlog

from sammi_services.coordination.camera_state import CameraState
from sammi_services.coordination.load_tracker import CameraCounters, LoadTracker
from sammi_services.coordination.membership import Membership
from sammi_services.coordination.readiness import Readiness, ReadinessState
from sammi_services.coordination.status import NO_LEASE_ERROR, get_max_lag
from sammi_services.runtime import metrics
from sammi_services.runtime.clock import ClockStepMonitor
from sammi_services.store.worker_stats import WorkerStats, write_worker_stats

PUBLISH_INTERVAL_SECONDS = 0.5
LARGE_CAMERA_COUNT = 500  # a worker with this many cameras has slow ones, and publishes half as often
COST_WRITE_INTERVAL_SECONDS = 5  # stored costs outlive the worker, for scaling from zero replicas

log = structlog.get_logger()


class StatsPublisher:
    def __init__(self, membership: Membership) -> None:
        self._membership, self._service = membership, membership.service
        self._started_at = time.time()
        self._published_at = self._costs_written_at = 0.0
        self._host_clock = ClockStepMonitor("host")
        self._is_redis_unavailable = False

    def is_due(self, now: float, camera_count: int) -> bool:
        """Return whether `publish` should be called at the monotonic time `now`."""
        return now - self._published_at >= PUBLISH_INTERVAL_SECONDS * (1 if camera_count < LARGE_CAMERA_COUNT else 2)

    async def publish(
        self,
        now: float,
        load_tracker: LoadTracker,
        states: Collection[CameraState],
        quarantined: Mapping[str, CameraCounters],
    ) -> None:
        """Publish the statistics of the owned and the `quarantined` cameras. Raises RedisUnavailableError."""
        self._published_at, service, membership = now, self._service, self._membership
        self._host_clock.observe(now, time.time())
        cpu_per_work = load_tracker.measure_cpu_per_work(now, [state.counters for state in states])
        camera_stats = {
            state.id: state.counters.collect_stats(now, cpu_per_work, state.position, state.committed_position)
            for state in states
        }
        camera_stats |= {camera: counters.collect_stats(now, 0, 0, 0) for camera, counters in quarantined.items()}
        if not membership.lease_table.has_valid_lease():  # the worker runs no step, so no watchdog reports a stall
            camera_stats = {camera: stats._replace(error=NO_LEASE_ERROR) for camera, stats in camera_stats.items()}
        oldest_uncommitted_at = min((state.uncommitted_since or now for state in states), default=now)
        metrics.CAMERAS.labels(service).set(len(states))
        metrics.FAILING_CAMERAS.labels(service).set(sum(stats.error is not None for stats in camera_stats.values()))
        metrics.LOAD.labels(service).set(load_tracker.load)
        metrics.LAG.labels(service).set(get_max_lag(camera_stats.values()))
        metrics.CHECKPOINT_AGE.labels(service).set(now - oldest_uncommitted_at)

        worker_stats = WorkerStats(
            service,
            membership.name,
            self._started_at,
            membership.is_leaving,
            load_tracker.load,
            load_tracker.capacity,
            load_tracker.backlog_seconds,
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024),
            camera_stats,
        )
        costs = {}
        if now - self._costs_written_at > COST_WRITE_INTERVAL_SECONDS:
            costs = {camera: stats.cost for camera, stats in camera_stats.items() if stats.cost}
        if costs:
            self._costs_written_at = now
        await write_worker_stats(membership.store.volatile, worker_stats, costs)
        load_tracker.backlog_seconds = 0.0

    def record_readiness(self, readiness: Readiness) -> None:
        """Set the readiness gauge, and log the start and the end of a Redis outage once."""
        metrics.READY.labels(self._service).set(readiness.state is ReadinessState.READY)
        is_redis_unavailable = readiness.state is ReadinessState.REDIS_UNAVAILABLE
        if is_redis_unavailable and not self._is_redis_unavailable:
            log.warning("waiting for Redis", error=readiness.error)
        elif self._is_redis_unavailable and not is_redis_unavailable:
            log.info("Redis is available again")
        self._is_redis_unavailable = is_redis_unavailable
