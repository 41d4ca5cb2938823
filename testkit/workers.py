"""Workers in the test's own process, on a real Redis, and a writer of frames with synthetic timestamps."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress
from functools import cache

from sammi import Detector, Rules
from sammi.config.camera import CameraConfig
from sammi.synthetic import Box, Pedestrian, Scene, make_stationary_path
from sammi_services.coordination.worker import Worker
from sammi_services.runtime.settings import ServiceSettings
from sammi_services.store import keys
from sammi_services.store.cameras import put_camera
from sammi_services.store.connection import Store
from sammi_services.store.streams import Entry, StreamWriter, flush_writers
from testkit.camera_server import SIZE
from testkit.polling import async_wait_until

FRAME_INTERVAL_MS = 100
GATE = {"name": "gate", "from": [0.5, 0], "to": [0.5, 1]}


@cache
def render_scenario_frames():
    """Return 12 s of JPEGs at 10 fps. A box is visible from 1.5 to 8 s; people cross the line at 2.5 and 7.5 s."""
    actors = [
        Box(make_stationary_path(0.3, 0.9, 1.5, 8), height=0.2, colour=(200, 30, 30)),
        Pedestrian([(1, -0.1, 0.5), (4, 1.1, 0.5)], height=0.35),
        Pedestrian([(6, 1.1, 0.5), (9, -0.1, 0.5)], height=0.35, colour=(20, 60, 160)),
    ]
    return [jpeg for jpeg, _ in Scene(actors, duration=12, size=SIZE).iter_frames(10)]


@asynccontextmanager
async def run_worker(worker_class, redis_url, frames_url=None, *, store=None, **settings):
    """Yield a running worker. It is cancelled on exit; `await worker.stop_and_wait()` stops it gracefully."""
    async with store or Store(redis_url, frames_url) as store:
        worker = worker_class(store, ServiceSettings(**settings))
        if isinstance(worker, Worker):
            await worker.prepare()  # Compiling the kernels can take longer than a test's timeout.
        task = asyncio.create_task(worker.run())

        async def stop_and_wait():
            worker.stop()
            await task

        worker.stop_and_wait = stop_and_wait
        try:
            yield worker
        finally:
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task


async def expire_lease(store, worker):
    """Backdate the lease of `worker`, so that it has expired."""
    await store.durable.call("HSET", keys.get_workers_key(worker.service), worker.membership.name, 1)


class FrameStreamWriter:
    """Writes to a camera's frame stream as ingest does, with timestamps 100 ms apart and no delay."""

    @classmethod
    async def create(cls, store, camera="yard", **settings):
        instance = cls()
        config = CameraConfig(id=camera, **{"abandoned_after": 1, "lines": [GATE], **settings})
        instance.store, instance.camera, instance.frames = store, await put_camera(store, config), []
        instance.position, instance.writer = (
            instance.camera.created_at_ms,
            StreamWriter(keys.get_frames_key(camera), 3600, 1 << 30),
        )
        return instance

    async def add_entry(self, entry_type, detail=None, data=b"", step_ms=FRAME_INTERVAL_MS):
        entry = Entry(self.position + step_ms, entry_type, self.position, self.camera.revision, detail, data)
        self.position = entry.id
        self.writer.pending.append(entry)
        assert await flush_writers(self.store.volatile, [self.writer])

    async def write_frames(self, jpegs):
        for jpeg in jpegs:
            await self.add_entry("frame", False, jpeg)
            self.frames.append((jpeg, self.position / 1000))

    def skip_frames(self, frame_count):
        self.position += FRAME_INTERVAL_MS * frame_count

    async def wait_until_processed(self, worker):
        """Wait until `worker` has processed every entry and has no pending write."""

        def is_processed():
            state = worker.owned_cameras.get(self.camera.config.id)
            return state and state.position == self.position and not (state.is_commit_requested or state.is_blocked)

        await async_wait_until(is_processed)

    def compute_expected_events(self):
        """Return the events, as dicts, of a reference run of the library on the same frames."""
        detector, rules = Detector(self.camera.config), Rules(self.camera.config, camera=self.camera.config.id)
        events = [event for frame in self.frames for event in rules.update(detector.process(*frame))]
        return json.loads(json.dumps([event.to_dict() for event in events]))
