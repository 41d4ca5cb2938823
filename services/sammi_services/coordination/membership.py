"""One worker's heartbeat, and its part in assigning and rebalancing cameras."""

import asyncio
import os
import secrets
import socket
import time
from contextlib import suppress

from sammi_services.coordination.assignment import assign_cameras
from sammi_services.coordination.autoscaling import estimate_camera_loads
from sammi_services.runtime.settings import ServiceSettings
from sammi_services.store.camera_list import CameraList
from sammi_services.store.connection import RedisUnavailableError, Store
from sammi_services.store.leases import LeaseTable, Snapshot
from sammi_services.store.worker_stats import WorkerStats, read_worker_stats

HEARTBEAT_INTERVAL_SECONDS = 0.2
REBALANCE_INTERVAL_SECONDS = 15
MIN_IMBALANCE_FRACTION = 0.1  # of `target_load`; a smaller load difference moves no camera between unchanged workers
OUTAGE_GRACE_SECONDS = 2  # after a Redis outage, the time that other workers get to renew their leases
STATS_TIMEOUT_SECONDS = 0.5  # after this, cameras are assigned by their default costs
MAX_ASSIGN_ATTEMPTS = 5  # in one heartbeat, while other workers change the lease table
MIN_COST_FRACTION = 0.1  # of the mean cost; spreads idle cameras across workers, since they may all become active


class Membership:
    """Renews one worker's lease, and keeps its parts of the lease table and the camera list current."""

    def __init__(self, store: Store, service: str, settings: ServiceSettings) -> None:
        self.store, self.service = store, service
        self.name = f"{'-'.join(socket.gethostname().split())}-{os.getpid()}-{secrets.token_hex(2)}"
        self.lease_table = LeaseTable(store.durable, service, self.name, settings.lease_seconds)
        self.camera_list = CameraList(store, service)  # has only the cameras in `lease_table.assignments`
        self.is_leaving = False
        self.lock = asyncio.Lock()  # guards refreshes and changes of `lease_table` and `camera_list`
        self._target_load = settings.target_load
        self._last_outage_at = float("-inf")
        self._listed_cameras: set[str] = set()  # those that `camera_list` was last refreshed for
        self._refresh_count = 0
        self._assigned_workers: list[str] = []  # the active workers at this worker's last assignment
        self._assigned_at = 0.0

    @property
    def version(self) -> tuple[int, int]:
        """A value that changes whenever `lease_table` or `camera_list` does."""
        return self.lease_table.epoch, self._refresh_count

    @property
    def is_first_worker(self) -> bool:
        """Whether this worker does the tasks that its service needs only once. Two workers may, briefly."""
        return self.lease_table.active_workers[:1] == [self.name]

    async def run_heartbeats(self) -> None:
        """Send heartbeats until cancelled."""
        while True:
            try:
                await self.send_heartbeat()
            except RedisUnavailableError:
                self._last_outage_at = time.monotonic()
            await asyncio.sleep(HEARTBEAT_INTERVAL_SECONDS)

    async def send_heartbeat(self) -> None:
        """Renew the lease, read changes, and assign cameras if that is due. Raises RedisUnavailableError."""
        table = self.lease_table
        async with self.lock:
            expire_leases = time.monotonic() - self._last_outage_at >= OUTAGE_GRACE_SECONDS
            reply = await table.send_heartbeat(self.is_leaving, expire_leases=expire_leases)
            if (is_rebalance_due := self._is_rebalance_due()) or reply.should_check:
                await self._assign_cameras(is_rebalance_due)
            if reply.list_revision != self.camera_list.revision or table.assignments.keys() != self._listed_cameras:
                await self.refresh_cameras()

    async def refresh_cameras(self) -> None:
        """Read this worker's cameras into `camera_list`. The caller holds `lock`. Raises RedisUnavailableError."""
        cameras = set(self.lease_table.assignments)
        await self.camera_list.refresh(cameras)
        self._listed_cameras = cameras
        self._refresh_count += 1

    def _is_rebalance_due(self) -> bool:
        workers = self.lease_table.active_workers
        has_interval_elapsed = time.monotonic() - self._assigned_at > REBALANCE_INTERVAL_SECONDS
        return self.is_first_worker and len(workers) > 1 and (workers != self._assigned_workers or has_interval_elapsed)

    async def _assign_cameras(self, should_rebalance: bool) -> None:
        """Give every camera an owner, and balance the load if one had none or if `should_rebalance`."""
        worker_stats = None
        for _ in range(MAX_ASSIGN_ATTEMPTS):
            snapshot, targets = await self.lease_table.read_snapshot(), {}
            # Without an active worker nothing can be assigned, and one that joins causes another check.
            if snapshot.active_workers and (should_rebalance or not snapshot.is_fully_assigned()):
                worker_stats = await self._read_worker_stats() if worker_stats is None else worker_stats
                targets = self._compute_targets(snapshot, worker_stats)
            if await self.lease_table.reassign(snapshot, targets):
                if worker_stats is not None:
                    self._assigned_workers, self._assigned_at = snapshot.active_workers, time.monotonic()
                return

    async def _read_worker_stats(self) -> list[WorkerStats]:
        with suppress(RedisUnavailableError, TimeoutError):  # cameras need owners even while their costs are unknown
            async with asyncio.timeout(STATS_TIMEOUT_SECONDS):
                return await read_worker_stats(self.store.volatile, {"ingest", self.service})
        return []

    def _compute_targets(self, snapshot: Snapshot, worker_stats: list[WorkerStats]) -> dict[str, str]:
        loads = estimate_camera_loads(self.service, snapshot.cameras, worker_stats, {})
        min_cost = MIN_COST_FRACTION * sum(loads.values()) / len(loads) if any(loads.values()) else 1e-4
        costs = {camera: max(load, min_cost) for camera, load in loads.items()}
        has_same_workers = snapshot.active_workers == self._assigned_workers
        min_imbalance = MIN_IMBALANCE_FRACTION * self._target_load if has_same_workers else 0
        return assign_cameras(costs, snapshot.get_target_owners(), set(snapshot.active_workers), min_imbalance)
