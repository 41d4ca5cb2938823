"""A worker is suspended before or after each type of write. The feed must equal that of a fault-free run."""

import asyncio

import pytest

from sammi_services.detector.worker import DetectorWorker
from sammi_services.events.observer import Observer
from sammi_services.events.observers import OBSERVERS
from sammi_services.events.worker import EventsWorker
from sammi_services.store import keys
from sammi_services.store.connection import Database, RedisUnavailableError, Store
from sammi_services.store.feed.append import get_camera_index_key
from testkit.polling import async_wait_until
from testkit.service_stack import read_all_events
from testkit.workers import FrameStreamWriter, expire_lease, render_scenario_frames, run_worker

pytestmark = pytest.mark.anyio


def is_commit(command):
    return command[0] == "EVAL" and keys.get_outbox_key("yard") in command


CRASH_POINTS = {
    "results": (DetectorWorker, lambda command: command[:2] == ("XADD", keys.get_results_key("yard"))),
    "scene": (DetectorWorker, is_commit),
    "rules": (EventsWorker, is_commit),
    "relay": (
        EventsWorker,
        lambda command: command[0] == "EVAL" and keys.RELAYED in command and get_camera_index_key("yard") in command,
    ),
}


class FrameCounter(Observer):
    count = 0

    def on_frame(self, result, rules, events):
        self.count += 1

    def drain_writes(self):
        count, self.count = self.count, 0
        return [("INCRBY", keys.build_camera_key("yard", "count"), count)]


class FaultyDatabase(Database):
    """At the second command that `matches`, blocks all callers until `resumed` is set, or loses the reply."""

    def __init__(self, url, matches, fault):
        super().__init__("durable", url)
        self.matches, self.fault, self.match_count = matches, fault, 0
        self.resumed = asyncio.Event()
        self.resumed.set()
        self.is_triggered = False

    async def try_run(self, commands, timeout=3, replicate=False):
        await self.resumed.wait()
        if self.is_triggered or not any(map(self.matches, commands)):
            return await super().try_run(commands, timeout, replicate)
        self.match_count += 1
        replies = (
            None
            if self.match_count == 2 and self.fault == "before"
            else await super().try_run(commands, timeout, replicate)
        )
        if self.match_count == 2:
            self.is_triggered = True
            if self.fault == "lost reply":
                return [RedisUnavailableError("the connection was closed")] * len(commands)
            self.resumed.clear()
            await self.resumed.wait()
        return replies or await super().try_run(commands, timeout, replicate)


@pytest.mark.parametrize("fault", ["before", "after", "lost reply"])
@pytest.mark.parametrize("crash_point", CRASH_POINTS)
async def test_feed_and_counts_are_exact_after_fault_at_crash_point(
    redis_server, store, monkeypatch, crash_point, fault
):
    monkeypatch.setitem(OBSERVERS, "count", FrameCounter)
    worker_class, matches = CRASH_POINTS[crash_point]
    peer_class = EventsWorker if worker_class is DetectorWorker else DetectorWorker
    url, faulty_store = redis_server.url, Store(redis_server.url)
    faulty_store.durable = faulty_store.volatile = database = FaultyDatabase(url, matches, fault)
    stream_writer, frames = await FrameStreamWriter.create(store), list(render_scenario_frames())
    # With this lease, the resumed worker considers itself the owner, so only the checks in Redis stop its writes.
    settings = {"checkpoint_seconds": 0.1, "lease_seconds": 600}

    async def check_remaining_frames():
        await stream_writer.write_frames(frames)
        expected = stream_writer.compute_expected_events()
        assert {"sammi.object.abandoned", "sammi.line.crossed"} <= {event["type"] for event in expected}
        count = keys.build_camera_key("yard", "count")
        await async_wait_until(lambda: int(redis_server.client.get(count) or 0) >= len(render_scenario_frames()))
        await async_wait_until(lambda: redis_server.client.xlen(keys.FEED) >= len(expected))
        assert await read_all_events(store) == expected
        assert int(redis_server.client.get(count)) == len(render_scenario_frames())

    def dump_stored_state():
        camera = [keys.get_checkpoint_key("yard", worker_class.service), keys.build_camera_key("yard", "count")]
        client = redis_server.client
        return [*map(client.dump, camera), client.xrange(keys.get_results_key("yard")), client.xrange(keys.FEED)]

    async with (
        run_worker(peer_class, url, **settings) as peer,
        run_worker(worker_class, url, store=faulty_store, **settings) as faulty_worker,
    ):
        while not database.is_triggered:
            await stream_writer.write_frames([frames.pop(0) for _ in range(10)])
            await async_wait_until(
                lambda: (
                    database.is_triggered
                    or all(is_committed(worker, stream_writer) for worker in (peer, faulty_worker))
                )
            )
        if fault == "lost reply":
            await check_remaining_frames()
            return
        await expire_lease(store, faulty_worker)
        async with run_worker(worker_class, url, **settings) as successor:
            await check_remaining_frames()
            await async_wait_until(lambda: is_committed(successor, stream_writer) and is_committed(peer, stream_writer))
            before = dump_stored_state()
            old_state = faulty_worker.owned_cameras["yard"]
            database.resumed.set()
            await async_wait_until(lambda: faulty_worker.owned_cameras.get("yard") is not old_state)
            assert dump_stored_state() == before


def is_committed(worker, stream_writer):
    return "yard" in worker.owned_cameras and worker.owned_cameras["yard"].committed_position == stream_writer.position
