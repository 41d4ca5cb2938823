"""The ownership loop of the ingest, detector and events services.

At each tick a worker acquires the cameras that the lease table assigns to it, transfers those that are assigned to
another worker, and runs one step for all that it owns. A service implements the abstract methods.
"""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from typing import ClassVar, Literal, NamedTuple

import structlog

from sammi.errors import NewerFormatError
from sammi_services.coordination.camera_state import CameraState
from sammi_services.coordination.load_tracker import CameraCounters, LoadTracker
from sammi_services.coordination.membership import Membership
from sammi_services.coordination.readiness import Readiness, ReadinessState
from sammi_services.coordination.stats_publisher import StatsPublisher
from sammi_services.runtime import metrics
from sammi_services.runtime.settings import ServiceSettings
from sammi_services.store.cameras import Camera
from sammi_services.store.checkpoints import Checkpoint, build_claim_command
from sammi_services.store.connection import CommandRejectedError, RedisUnavailableError, Store
from sammi_services.store.deletion import delete_working_state
from sammi_services.store.worker_stats import delete_cost, delete_worker_stats

MAX_TRANSFERS_PER_TICK = 32  # cameras acquired or released; bounds the delay of the other cameras
ACQUIRE_BUDGET_SECONDS = 0.1  # the target duration of one tick's acquisitions; a slow worker acquires fewer cameras
QUARANTINE_SECONDS = 30  # before a camera that failed is acquired again
HANDOVER_TIMEOUT_SECONDS = 10  # for transferring cameras; after it, they move without a final checkpoint
LIVENESS_TIMEOUT_SECONDS = 300  # without a tick

type OwnershipChange = Literal["taken", "handed_over", "lost", "removed"]  # the values of a metric label

log = structlog.get_logger()


class _Quarantine(NamedTuple):
    expires_at: float  # monotonic seconds
    counters: CameraCounters  # carries the error to the camera's status


class Worker[S: CameraState](ABC):
    service: ClassVar[str]
    idle_work: ClassVar[float] = 0  # per second for a camera that sends no frames, in the unit of `CameraCounters.work`
    tick_seconds = 0.05  # a longer tick gives larger batches and a longer event latency
    requires_volatile: ClassVar[bool] = True  # whether an outage of the volatile Redis fails the readiness check

    def __init__(self, store: Store, settings: ServiceSettings) -> None:
        self.store, self.settings = store, settings
        self.membership = Membership(store, self.service, settings)
        self.lease_table = self.membership.lease_table
        self.owned_cameras: dict[str, S] = {}
        self.load_tracker = LoadTracker()
        self._stats_publisher = StatsPublisher(self.membership)
        self._quarantines: dict[str, _Quarantine] = {}
        self._reconciled_version: tuple[int, int] | None = None  # the `Membership.version` of `owned_cameras`
        self._last_tick_at = time.monotonic()
        self._shutdown_deadline = float("inf")
        self._acquire_limit = MAX_TRANSFERS_PER_TICK

    @abstractmethod
    async def acquire_camera(self, camera: Camera, fencing_token: int, checkpoint: Checkpoint) -> S:
        """Return the state of a camera that this worker has claimed. An exception quarantines the camera."""

    @abstractmethod
    async def run_step(self) -> bool:
        """Process one batch for all owned cameras. Return True if more work is pending."""

    @abstractmethod
    async def save_cameras(self, states: Sequence[S]) -> None:
        """Store all that the cameras' next owner needs. Raises RedisUnavailableError."""

    @abstractmethod
    async def clean_up_camera(self, camera_id: str, fencing_token: int, checkpoint: Checkpoint) -> None:
        """Delete this service's data of a deleted camera. Must be idempotent."""

    async def prepare(self) -> None:
        """Do slow initialization, before the first heartbeat."""

    async def poll_peers(self) -> None:
        """Read what other processes have published. Called after each publication of this worker's statistics."""

    async def select_releasable(self, cameras: list[str]) -> list[str]:
        """Return those of the outgoing `cameras` that can be transferred now. The rest are offered at the next tick."""
        return cameras

    async def sleep_until_tick(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    def update_camera(self, state: S, camera: Camera) -> None:
        """Apply `camera`, a new revision of an owned camera's record."""
        state.camera = camera

    @property
    def is_leaving(self) -> bool:
        """Whether `stop` has been called."""
        return self.membership.is_leaving

    def is_current(self, state: S) -> bool:
        """Return False if `state` has been dropped, even if its camera was acquired again."""
        return self.owned_cameras.get(state.id) is state

    def drop_camera(self, state: S, change: OwnershipChange) -> None:
        """Discard `state` without saving it. The next tick acquires the camera again if it is still assigned here."""
        if self.is_current(state):
            del self.owned_cameras[state.id]
            self._reconciled_version = None
            self._record_ownership_change(state.id, change)

    def quarantine_camera(self, camera_id: str, error: str) -> None:
        """Stop processing a camera for QUARANTINE_SECONDS, with `error` as its status."""
        if camera_id in self.owned_cameras:
            self.drop_camera(self.owned_cameras[camera_id], "lost")
        counters = CameraCounters()
        counters.record_error(error)
        self._quarantines[camera_id] = _Quarantine(time.monotonic() + QUARANTINE_SECONDS, counters)
        log.error("camera is quarantined", camera=camera_id, error=error)

    def stop(self) -> None:
        """Make `run` transfer the owned cameras and return."""
        self.membership.is_leaving = True
        self._shutdown_deadline = min(self._shutdown_deadline, time.monotonic() + HANDOVER_TIMEOUT_SECONDS)

    def get_liveness_error(self) -> str | None:
        """Return why the process should be restarted, or None."""
        is_hung = time.monotonic() - self._last_tick_at > LIVENESS_TIMEOUT_SECONDS
        return f"the worker loop has not run for {LIVENESS_TIMEOUT_SECONDS} s" if is_hung else None

    def get_readiness_error(self) -> str | None:
        """Return why the readiness check fails, or None."""
        return self._get_readiness(self.requires_volatile).error

    async def run(self) -> None:
        """Process cameras until `stop` is called, then transfer them and release the lease."""
        await self.prepare()
        self.load_tracker = LoadTracker(self.idle_work)  # excludes the CPU time of `prepare`
        metrics.initialize_counters(self.service)
        async with asyncio.TaskGroup() as tasks:
            heartbeat_task = tasks.create_task(self.membership.run_heartbeats())
            while not self.is_leaving:
                await self._run_tick()
            with suppress(RedisUnavailableError):
                await self.membership.send_heartbeat()  # so that target owners are assigned without delay
            while self.owned_cameras and self.lease_table.has_valid_lease():
                if time.monotonic() >= self._shutdown_deadline:
                    break
                await self._run_tick()
            heartbeat_task.cancel()
        for state in list(self.owned_cameras.values()):
            self.drop_camera(state, "lost")
        with suppress(RedisUnavailableError):
            await self.lease_table.release_lease()
            await delete_worker_stats(self.store.volatile, self.service, self.membership.name)
        log.info("stopped")

    def _get_readiness(self, include_volatile: bool) -> Readiness:
        if self.is_leaving:
            return Readiness(ReadinessState.STOPPING, "stopping")
        if error := self.store.durable.last_error or (include_volatile and self.store.volatile.last_error):
            return Readiness(ReadinessState.REDIS_UNAVAILABLE, error)
        if not self.lease_table.has_valid_lease():
            return Readiness(ReadinessState.NO_LEASE, "waiting for a lease")
        return Readiness(ReadinessState.READY)

    async def _run_tick(self) -> None:
        started_at = self._last_tick_at = time.monotonic()
        has_more = False
        if self.lease_table.has_valid_lease():
            with suppress(RedisUnavailableError):  # unstored data is retained, and sent again at the next tick
                start_cpu_seconds = time.thread_time()
                has_more = await self._reconcile_cameras()
                self.load_tracker.excluded_cpu_seconds += time.thread_time() - start_cpu_seconds
            with suppress(RedisUnavailableError):
                has_more |= await self.run_step()
        now = time.monotonic()
        self.load_tracker.busy_seconds += now - started_at
        if self._stats_publisher.is_due(now, len(self.owned_cameras)):
            with suppress(RedisUnavailableError):
                await self._publish_stats(now)
                await self.poll_peers()
        remaining_seconds = started_at + self.tick_seconds - time.monotonic()
        await self.sleep_until_tick(0 if has_more else max(self.tick_seconds / 4, remaining_seconds))

    async def _publish_stats(self, now: float) -> None:
        if self._quarantines:
            self._reconciled_version = None  # the next tick checks their expiry
        self._stats_publisher.record_readiness(self._get_readiness(include_volatile=True))
        quarantined = {camera: quarantine.counters for camera, quarantine in self._quarantines.items()}
        await self._stats_publisher.publish(now, self.load_tracker, self.owned_cameras.values(), quarantined)

    async def _reconcile_cameras(self) -> bool:
        """Acquire and release a bounded number of cameras to match the lease table. Return True if more remain."""
        camera_list, name, version = self.membership.camera_list, self.membership.name, self.membership.version
        if version == self._reconciled_version and not self.is_leaving:
            return False
        assignments = self.lease_table.assignments
        tokens = {camera: entry.fencing_token for camera, entry in assignments.items() if entry.owner == name}
        for state in list(self.owned_cameras.values()):
            camera, is_removed = camera_list.cameras.get(state.id), state.id in camera_list.removed
            if tokens.get(state.id) != state.fencing_token or not (camera or is_removed):
                self.drop_camera(state, "lost")
            elif camera and camera.revision != state.camera.revision and not is_removed:
                self.update_camera(state, camera)
        now = time.monotonic()
        self._quarantines = {
            camera: entry for camera, entry in self._quarantines.items() if camera in tokens and entry.expires_at > now
        }
        to_release = [camera for camera in tokens if assignments[camera].target_owner != name]
        if self.is_leaving and not to_release and not self.lease_table.active_workers:  # else targets are being set
            to_release = list(self.owned_cameras)
        to_acquire = [
            camera
            for camera in tokens.keys() - to_release - self._quarantines.keys()
            if camera in camera_list.removed or (camera in camera_list.cameras and camera not in self.owned_cameras)
        ]
        if releasable := await self.select_releasable(to_release):
            await self._transfer_cameras({camera: tokens[camera] for camera in releasable[:MAX_TRANSFERS_PER_TICK]})
        if to_acquire and not self.is_leaving:
            batch, started_at = sorted(to_acquire)[: self._acquire_limit], time.monotonic()
            await self._claim_cameras({camera: tokens[camera] for camera in batch})
            count_in_budget = int(len(batch) * ACQUIRE_BUDGET_SECONDS / max(time.monotonic() - started_at, 1e-3))
            self._acquire_limit = min(max(count_in_budget, 2), MAX_TRANSFERS_PER_TICK)
        if not to_release and not to_acquire:
            self._reconciled_version = version
        return len(releasable) > MAX_TRANSFERS_PER_TICK or len(to_acquire) > self._acquire_limit

    async def _release_cameras(self, cameras: Sequence[str], change: OwnershipChange) -> None:
        states = [self.owned_cameras[camera] for camera in cameras if camera in self.owned_cameras]
        await self.save_cameras(states)
        for state in states:
            self.drop_camera(state, change)

    async def _transfer_cameras(self, fencing_tokens: dict[str, int]) -> None:
        await self._release_cameras(list(fencing_tokens), "handed_over")
        async with self.membership.lock:
            await self.lease_table.transfer_ownership(fencing_tokens)

    async def _claim_cameras(self, fencing_tokens: dict[str, int]) -> None:
        """Claim each camera's checkpoint, then acquire the camera or, if it was deleted, clean it up."""
        camera_list = self.membership.camera_list
        cameras, removed = camera_list.cameras, fencing_tokens.keys() & set(camera_list.removed)
        await self._release_cameras(list(removed), "removed")
        commands = [build_claim_command(camera, self.service, token) for camera, token in fencing_tokens.items()]
        # Waiting for replicas also replicates the previous owner's outbox.
        replies = await self.store.durable.try_run(commands, replicate=True)
        for (camera, token), reply in zip(fencing_tokens.items(), replies, strict=True):
            try:
                if reply is None:  # the token is stale; if the camera is still assigned here, this issues a new one
                    await self._transfer_cameras({camera: token})
                elif isinstance(reply, Exception):
                    raise reply
                elif camera in removed:
                    await self.clean_up_camera(camera, token, Checkpoint(*reply))
                    await delete_working_state(self.store, camera, self.service, token)
                    await delete_cost(self.store.volatile, self.service, camera)
                    await camera_list.mark_cleared(camera)
                else:
                    self.owned_cameras[camera] = await self.acquire_camera(cameras[camera], token, Checkpoint(*reply))
                    self._record_ownership_change(camera, "taken")
            except CommandRejectedError as error:
                self.quarantine_camera(camera, str(error))
            except RedisUnavailableError:
                if self.store.volatile.last_error:
                    raise
            except NewerFormatError as error:
                metrics.INVALID_CHECKPOINTS.labels(self.service, "newer").inc()
                self.quarantine_camera(camera, str(error))
            except Exception as error:  # one camera's error must not stop the others
                log.exception("camera cannot be acquired", camera=camera)
                self.quarantine_camera(camera, f"an internal error: {error!r}")
        if removed:
            async with self.membership.lock:
                await self.membership.refresh_cameras()

    def _record_ownership_change(self, camera_id: str, change: OwnershipChange) -> None:
        metrics.OWNERSHIP_CHANGES.labels(self.service, change).inc()
        log.info(f"camera {change.replace('_', ' ')}", camera=camera_id, worker=self.membership.name)
