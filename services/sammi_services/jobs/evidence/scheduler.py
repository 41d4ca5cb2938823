"""Enqueues evidence jobs. The evidence index records what is pending, so a lost RQ job is enqueued again."""

import asyncio
import time

from prometheus_client import Gauge

from sammi_services.evidence import retention
from sammi_services.jobs.evidence.orphans import reindex_orphans
from sammi_services.jobs.evidence.tasks import create_evidence, enforce_retention
from sammi_services.store import queues
from sammi_services.store.connection import Store
from sammi_services.store.evidence import index
from sammi_services.store.evidence.index import Task
from sammi_services.store.evidence.settings import get_evidence_settings

IDLE_POLL_SECONDS, BUSY_POLL_SECONDS = 0.25, 0.05
MAINTENANCE_INTERVAL_SECONDS = 5
MAX_EXPIRY_SCAN_LOAD = 0.01  # the fraction of time spent on finding expired records; a large site scans less often
ORPHAN_SCAN_INTERVAL_SECONDS = 3600  # also the timeout of one scan

STORED_BYTES = Gauge("sammi_evidence_bytes", "Bytes of evidence, in the whole site")
PENDING_RECORDS = Gauge("sammi_evidence_pending", "Alarms that wait for their snapshots or clip, in the whole site")


class EvidenceScheduler:
    """Serves cameras round-robin, and enqueues a task only when the RQ queue is empty, so no backlog is FIFO."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._served_at: dict[str, float] = {}  # camera -> monotonic time of its last claimed task
        self._maintenance_due_at = self._expiry_scan_due_at = 0.0

    async def run(self) -> None:
        """Runs until cancelled. Raises RedisUnavailableError."""
        while True:
            if time.monotonic() >= self._maintenance_due_at:
                await self._run_maintenance()
            if await queues.count_queued_jobs(self._store):
                await asyncio.sleep(BUSY_POLL_SECONDS)
            elif task := await self.claim_next_task():
                await queues.enqueue_job(self._store, create_evidence, *task)
            else:
                await asyncio.sleep(IDLE_POLL_SECONDS)

    async def claim_next_task(self) -> Task | None:
        """Claims and returns the first due task of the least recently served camera, or None if no task is due."""
        tasks = await index.list_due_tasks(self._store)
        if not tasks:
            self._served_at.clear()
        for task in sorted(tasks, key=lambda task: self._served_at.get(task.camera, 0)):
            if await index.claim_task(self._store, task):
                self._served_at[task.camera] = time.monotonic()
                return task
        return None

    async def _run_maintenance(self) -> None:
        self._maintenance_due_at = time.monotonic() + MAINTENANCE_INTERVAL_SECONDS
        usage = await index.read_usage(self._store)
        STORED_BYTES.set(usage.total_bytes)
        PENDING_RECORDS.set(usage.pending_count)
        if await queues.count_queued_jobs(self._store) > 1:  # earlier maintenance jobs are still queued
            return
        settings = get_evidence_settings()
        if usage.total_bytes > settings.evidence_size or await self._has_expired_records():
            await queues.enqueue_job(self._store, enforce_retention)
        if await index.claim_orphan_scan(self._store, ORPHAN_SCAN_INTERVAL_SECONDS):
            await queues.enqueue_job(self._store, reindex_orphans, timeout_seconds=ORPHAN_SCAN_INTERVAL_SECONDS)

    async def _has_expired_records(self) -> bool:
        """Returns False without a scan if the previous one was recent and found none."""
        if time.monotonic() < self._expiry_scan_due_at:
            return False
        started_at = time.thread_time()
        if await retention.list_expired_ids(self._store, get_evidence_settings()):
            return True
        self._expiry_scan_due_at = time.monotonic() + (time.thread_time() - started_at) / MAX_EXPIRY_SCAN_LOAD
        return False
