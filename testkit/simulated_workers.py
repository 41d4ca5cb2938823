"""Workers that run the real ownership loop, statistics and flow control, and count frames that do not exist."""

import asyncio
import time
from collections import Counter
from contextlib import suppress

from sammi_services.coordination.camera_state import CameraState
from sammi_services.coordination.load_tracker import CameraCounters, LoadTracker
from sammi_services.coordination.worker import Worker
from sammi_services.ingest.flow_control import FlowController
from sammi_services.ingest.frame_writer import FrameWriter
from sammi_services.runtime.settings import ServiceSettings
from sammi_services.store import keys
from sammi_services.store.connection import Database, Store

FPS, FRAME_BYTES, FRAME_SIZE = 10, 55_000, (768, 576)
CPU_SECONDS_PER_FRAME = 0.0004
MIN_REDIS_TIMEOUT_SECONDS = 60
OFFLINE_TAG = "offline"  # ingest reports an error for a camera that has this tag


class _ConsumerState(CameraState):
    position = 0


class _SharedLoopDatabase(Database):
    """A reply waits for all the other workers in the event loop, which can take longer than the real timeout."""

    async def try_run(self, commands, timeout=3, replicate=False):
        return await super().try_run(commands, max(timeout, MIN_REDIS_TIMEOUT_SECONDS), replicate)


class _FixedCostTracker(LoadTracker):
    """The process's CPU time is that of all its workers, so it cannot give one camera's cost."""

    def measure_cpu_per_work(self, now, camera_counters):
        self.load = len(camera_counters) * FPS * CPU_SECONDS_PER_FRAME
        return CPU_SECONDS_PER_FRAME


class SimulatedWorker(Worker):
    def __init__(self, service, store, settings):
        self.service = service
        super().__init__(store, settings)
        self.change_counts = Counter()  # of the cameras that it released, by reason
        self.flow_controller = FlowController(store, settings, self.membership.name) if service == "ingest" else None
        self._counted_at = time.monotonic()

    async def acquire_camera(self, camera, fencing_token, checkpoint):
        if not self.flow_controller:
            return _ConsumerState(camera, fencing_token, CameraCounters())
        writer = FrameWriter(camera, fencing_token, None, 1 << 20, Counter())
        writer.counters.frame_size = FRAME_SIZE
        if OFFLINE_TAG in camera.config.tags:
            writer.counters.record_error("the camera refused the connection")
        return writer

    async def run_step(self):
        if not isinstance(self.load_tracker, _FixedCostTracker):
            self.load_tracker = _FixedCostTracker()
        return False

    async def save_cameras(self, states):
        """There is no state to store."""

    async def clean_up_camera(self, camera_id, fencing_token, checkpoint):
        """There is no data to delete."""

    def drop_camera(self, state, change):
        self.change_counts[change] += 1
        super().drop_camera(state, change)

    async def poll_peers(self):
        now, position = time.monotonic(), round(1000 * time.time())
        frame_count, self._counted_at = FPS * (now - self._counted_at), now
        for state in self.owned_cameras.values():
            counters = state.counters
            counters.offered_count += frame_count
            counters.processed_count += frame_count
            counters.byte_count += frame_count * FRAME_BYTES
            counters.work += frame_count
            state.position = state.committed_position = position
        if self.flow_controller:
            camera_count = self.membership.camera_list.site_camera_count
            await self.flow_controller.update_limits(self.owned_cameras, camera_count, now)


class WorkerPool:
    """An async context manager of simulated workers in one event loop, each with its own Redis connections."""

    def __init__(self, redis_url, **settings):
        self._redis_url, self._settings = redis_url, ServiceSettings(**settings)
        self._tasks = {}

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        await asyncio.gather(*map(self.kill_worker, list(self._tasks)))

    def list_workers(self, service=None):
        return [worker for worker in self._tasks if service in (None, worker.service)]

    def start_worker(self, service):
        store = Store(self._redis_url)
        store.durable, store.volatile = (_SharedLoopDatabase(role, self._redis_url) for role in ("durable", "volatile"))
        worker = SimulatedWorker(service, store, self._settings)
        self._tasks[worker] = asyncio.create_task(worker.run())
        return worker

    async def stop_worker(self, worker):
        """Wait until `worker` has transferred its cameras and exited."""
        worker.stop()
        await self._tasks[worker]
        await self.kill_worker(worker)

    async def kill_worker(self, worker):
        """Cancel `worker`, whose lease remains until it expires."""
        task = self._tasks.pop(worker)
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
        await worker.store.__aexit__()

    def is_settled(self, camera_count):
        """Return whether each service runs all cameras, each worker has some, and no camera is about to move."""
        return all(
            sum(len(worker.owned_cameras) for worker in workers) == camera_count
            and all(0 < len(worker.owned_cameras) == len(worker.lease_table.assignments) for worker in workers)
            and len({worker.lease_table.epoch for worker in workers}) == 1
            and len(workers[0].lease_table.live_workers) == len(workers)
            for workers in filter(None, map(self.list_workers, keys.SERVICES))
        )
