"""One replica of the jobs service: webhook and notification delivery, MQTT publication and evidence scheduling."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import get_args

import redis
import structlog
from prometheus_client import Counter, Gauge

from sammi.errors import SammiError
from sammi_services.jobs.evidence.scheduler import EvidenceScheduler
from sammi_services.jobs.evidence.tasks import Outcome
from sammi_services.jobs.mqtt.publisher import MqttPublisher, MqttSettings
from sammi_services.jobs.notifications.dispatcher import ATTEMPTS as NOTIFICATION_ATTEMPTS
from sammi_services.jobs.supervisor import NotificationSupervisor, WebhookSupervisor
from sammi_services.jobs.webhooks.dispatcher import ATTEMPTS
from sammi_services.jobs.workers import SHUTDOWN_TIMEOUT_SECONDS, WorkerProcesses
from sammi_services.runtime import metrics
from sammi_services.runtime.retry import run_with_restart
from sammi_services.runtime.settings import ServiceSettings
from sammi_services.store.camera_list import CameraList
from sammi_services.store.connection import RedisUnavailableError, Store
from sammi_services.store.feed.webhooks import read_webhook_states
from sammi_services.store.queues import EVIDENCE_QUEUE, QUEUE_NAMES, get_queue_client, read_queue_counts
from sammi_services.store.tags import TagIndex

QUEUED_JOBS = Gauge("sammi_jobs_queued", "Jobs waiting for a worker, in the whole site", ["queue"])
COMPLETED_JOBS = Counter("sammi_jobs", "Jobs run", ["queue", "outcome"])
EVIDENCE_OUTCOMES = Counter("sammi_evidence_cases", "Evidence records completed or postponed", ["outcome"])

log = structlog.get_logger()


class JobsService:
    def __init__(self, store: Store, settings: ServiceSettings, workers: WorkerProcesses | None = None) -> None:
        """Without `workers`, the replica enqueues evidence jobs and leaves them to other replicas."""
        self._store, self._workers = store, workers
        tags = TagIndex(CameraList(store))
        self._webhooks = WebhookSupervisor(store, tags, settings.lease_seconds)
        self._notifications = NotificationSupervisor(store, tags, settings.lease_seconds)
        self.loops: dict[str, Callable[[], Awaitable[None]]] = {
            "status": self._update_status,
            "webhooks": self._webhooks.run,
            "notifications": self._notifications.run,
            "evidence": EvidenceScheduler(store).run,
        }
        if (mqtt_settings := MqttSettings.from_environment()).mqtt_url:
            self.loops["mqtt"] = MqttPublisher(store, mqtt_settings, settings.lease_seconds).run
        self._has_started = self._has_lost_worker = False
        self._redis_error: str | None = None
        self._queue_client: redis.Redis | None = None
        self._stop_requested = asyncio.Event()

    async def run(self) -> None:
        """Runs until `stop`. Raises SammiError if an RQ worker process dies, so that the service is restarted."""
        _initialize_counters()
        tasks = [asyncio.create_task(run_with_restart(name, loop)) for name, loop in self.loops.items()]
        try:
            await self._stop_requested.wait()
            if self._has_lost_worker:
                raise SammiError("an RQ worker process exited unexpectedly")
        finally:
            for task in tasks:
                task.cancel()
            if self._workers:
                tasks.append(asyncio.create_task(asyncio.to_thread(self._workers.close)))
            closings = (
                supervisor.close(SHUTDOWN_TIMEOUT_SECONDS) for supervisor in (self._webhooks, self._notifications)
            )
            await asyncio.gather(*tasks, *closings, return_exceptions=True)

    def stop(self) -> None:
        self._stop_requested.set()

    def get_liveness_error(self) -> str | None:
        """Returns None: RQ kills a job that exceeds its timeout, and `run` raises if a worker dies."""
        return None

    def get_readiness_error(self) -> str | None:
        if self._stop_requested.is_set():
            return "stopping"
        return self._redis_error or (None if self._has_started else "starting")

    async def _update_status(self) -> None:
        if self._workers:
            self._count_completed_jobs(self._workers)
            if not self._workers.are_alive():
                self._has_lost_worker = True
                self.stop()
        try:
            queue_counts = await read_queue_counts(self._store, await read_webhook_states(self._store))
            for queue, counts in queue_counts.items():
                QUEUED_JOBS.labels(queue).set(counts.queued)
            if self._workers:  # a job that counts as running may be a dead worker's, which only a worker cleans up
                self._workers.start_workers(
                    {queue: counts.queued + counts.running for queue, counts in queue_counts.items()}
                )
            # The client is replaced after an error, and when the queue moves to another node.
            previous_client, self._queue_client = self._queue_client, await get_queue_client(self._store)
            if self._workers and previous_client not in (None, self._queue_client):
                self._workers.request_reconnect()
            self._has_started, self._redis_error = True, None
        except RedisUnavailableError as error:
            if self._redis_error != str(error):
                log.warning("Redis is unavailable", error=str(error))
            self._redis_error = str(error)
        metrics.READY.labels("jobs").set(self._redis_error is None)

    def _count_completed_jobs(self, workers: WorkerProcesses) -> None:
        for report in workers.read_reports():
            COMPLETED_JOBS.labels(report.queue, "done" if report.succeeded else "failed").inc()
            if report.queue == EVIDENCE_QUEUE and report.return_value:
                EVIDENCE_OUTCOMES.labels(report.return_value).inc()


def _initialize_counters() -> None:
    """Exports each series at 0, because Prometheus sees no increase in a series that first appears at 1."""
    for outcome in get_args(Outcome):
        EVIDENCE_OUTCOMES.labels(outcome)
    for outcome in ("delivered", "retried", "failed"):
        ATTEMPTS.labels(outcome)
    for outcome in ("delivered", "retried"):
        NOTIFICATION_ATTEMPTS.labels(outcome)
    for queue in QUEUE_NAMES:
        for outcome in ("done", "failed"):
            COMPLETED_JOBS.labels(queue, outcome)
