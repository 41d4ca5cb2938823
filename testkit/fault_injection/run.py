"""One fault run: starts the servers and services, injects faults, and checks the feed."""

import asyncio
import random
import time
from bisect import bisect_left
from contextlib import aclosing, suppress
from dataclasses import dataclass
from pathlib import Path

import msgpack

from sammi.config.camera import CameraConfig
from sammi.event_types import PREFIXED_INSTANT_TYPES
from sammi.warm_up import warm_up
from sammi_services.store import keys
from sammi_services.store.cameras import put_camera
from sammi_services.store.connection import RedisUnavailableError, Store
from sammi_services.store.feed.alarms import read_open_events
from sammi_services.store.gaps import MAX_STORED_GAPS, read_gaps
from sammi_services.store.streams import Entry, read_after
from sammi_services.store.worker_stats import get_stats_by_camera, read_worker_stats
from testkit.camera_server import CameraServer
from testkit.fake_clock import FakeClock
from testkit.fault_injection.comparison import FeedComparison
from testkit.fault_injection.injector import FaultInjector
from testkit.fault_injection.scenario import CAMERA_SETTINGS, CYCLE_FRAME_COUNT, FPS, Scenario
from testkit.fault_injection.topologies import TOPOLOGIES
from testkit.polling import async_wait_until
from testkit.redis_servers import RedisServer
from testkit.service_stack import ServiceStack, read_all_events

MAX_LAG_SECONDS = 5  # of the rules behind the frames, before the volatile Redis is restarted
MAX_CHECKPOINT_LAG_SECONDS = 50  # one checkpoint interval, plus consecutive takeovers


@dataclass
class FaultPlan:
    topology: str = "standalone"  # of the durable Redis; a key of TOPOLOGIES
    workers_only: bool = False  # fault only detector and events replicas, and require an identical feed
    camera_count: int = 20
    fault_count: int = 100
    interval_seconds: float = 2.5  # the mean time between faults
    outage_seconds: float | None = None  # the duration of a Redis fault; by default about one lease
    seed: int = 1
    lease_seconds: float = 4
    checkpoint_seconds: float = 30

    @property
    def services(self):
        """The services whose replicas get faults."""
        return ("detector", "events") if self.workers_only else keys.SERVICES


@dataclass
class FaultReport:
    comparison: FeedComparison
    injector: FaultInjector
    failures: list[str]  # one line for each violated guarantee


def run_faults(directory, plan):
    """Return the report of one run. Logs, Redis data and the recorded frames stay in `directory`."""
    warm_up()  # compiles the kernels once, and not in each detector
    rng = random.Random(plan.seed)
    scenarios = {f"camera-{index}": Scenario(plan.seed * 1000 + index) for index in range(plan.camera_count)}
    clock = None if plan.workers_only else FakeClock(directory)
    settings = {"lease_seconds": plan.lease_seconds, "checkpoint_seconds": plan.checkpoint_seconds}
    with (
        TOPOLOGIES[plan.topology](directory, list(scenarios), random.Random(plan.seed)) as durable,
        RedisServer(Path(directory, "volatile")) as volatile,
        ServiceStack(directory, None, volatile.url, clock=clock, **settings) as stack,
        CameraServer(*scenarios.values()) as server,
    ):
        injector = FaultInjector(stack, durable, volatile, clock, plan, rng)
        configs = [
            CameraConfig(id=camera_id, url=url, **CAMERA_SETTINGS)
            for camera_id, url in zip(scenarios, server.urls, strict=True)
        ]
        return asyncio.run(_run_and_check(injector, configs, scenarios))


async def _run_and_check(injector, configs, scenarios):
    stack, recorded = injector.stack, {config.id: [] for config in configs}
    arrival_times = {}  # (camera, entry ID) -> Unix time; IDs and offsets follow the services' stepped clock
    durable_url, _ = await injector.durable.create_endpoint()
    async with aclosing(injector), Store(durable_url, stack.frames_url) as store, asyncio.TaskGroup() as tasks:
        recorder = tasks.create_task(record_frames(store, injector.volatile, recorded, arrival_times))
        for service in keys.SERVICES:
            for _ in range(2 if service in injector.plan.services else 1):
                await injector.start_replica(service)
        await injector.wait_until_recovered()
        for config in configs:
            await put_camera(store, config)
        await wait_until_processed(store, recorded, after_seconds=1)
        for index, scenario in enumerate(scenarios.values()):
            scenario.start_frame = scenario.current_frame + index * min(CYCLE_FRAME_COUNT // len(scenarios), FPS // 2)

        await injector.run(lambda: wait_until_caught_up(store, recorded))

        # A worker detects a rollback of the durable Redis within about 5 s, and then replays.
        await wait_until_processed(store, recorded, after_seconds=1 if injector.plan.workers_only else 8)
        for service in keys.SERVICES:  # upstream first, so that each service drains its input
            for replica in stack.list_running(service):
                replica.terminate()
            await async_wait_until(lambda service=service: not stack.list_running(service))
            if service == "ingest":
                await asyncio.sleep(0.2)
                await wait_until_processed(store, recorded, after_seconds=0)
        recorder.cancel()
        return await _check_feed(store, injector, scenarios, recorded, arrival_times)


async def _check_feed(store, injector, scenarios, recorded, arrival_times):
    feed, comparison, failures = await read_all_events(store), FeedComparison(), []
    gaps = {camera_id: await read_gaps(store, camera_id) for camera_id in recorded}
    gap_records = {camera_id: [gap.model_dump() for gap in camera_gaps] for camera_id, camera_gaps in gaps.items()}
    artifacts = {"frames": recorded, "feed": feed, "gaps": gap_records, "faults": injector.history}
    Path(injector.stack.directory, "run.msgpack").write_bytes(msgpack.packb(artifacts))  # to investigate a failure
    for camera_id, entries in recorded.items():
        events = [event for event in feed if event["data"]["camera"] == camera_id]
        comparison.add_camera(camera_id, scenarios[camera_id], entries, gaps[camera_id], events)
        if len(gaps[camera_id]) == MAX_STORED_GAPS:
            failures.append(f"{camera_id} has more gaps than are stored; use fewer faults in one run")
    failures += [
        f"{name} {key}" for name in ("lost", "repeated", "extra", "inside_gaps") for key in getattr(comparison, name)
    ]
    latest_events = {(event["data"]["camera"], event["subject"], event["type"]): event for event in feed}
    open_ids = {
        event["id"]
        for event in latest_events.values()
        if event["data"]["phase"] != "end" and event["type"] not in PREFIXED_INSTANT_TYPES
    }
    if open_ids != {stored.event["id"] for stored in (await read_open_events(store))[0]}:
        failures.append("the index of open alarms disagrees with the feed")
    if not comparison.is_ordered:
        failures.append("a camera's sequence numbers are out of order or have a hole")
    if injector.plan.workers_only and not comparison.is_identical:
        failures.append("the feed differs from the reference run's")
    if skipped_count := _count_unexplained_skips(comparison, injector.history, arrival_times):
        failures.append(f"{skipped_count} stored frames were skipped although the volatile Redis had not lost them")
    for replica in injector.stack.replicas:
        failures += [f"{replica.log_file.name}: {line}" for line in replica.read_logs() if line["level"] == "error"]
    return FaultReport(comparison, injector, failures)


def _count_unexplained_skips(comparison, history, arrival_times):
    outages = [(start, start + seconds) for start, _, target, seconds in history if target == "volatile"]
    return sum(
        not any(start - MAX_CHECKPOINT_LAG_SECONDS < arrival_times[frame] < end for start, end in outages)
        for frame in comparison.skipped_frames
    )


async def record_frames(store, server, recorded, arrival_times):
    """Append every entry of each camera's frame stream to `recorded`, over a connection that no fault affects.

    If `server`, the volatile Redis, restarts while the clock is set back, a new ingest worker reuses the IDs of frames
    that were lost unprocessed. The new entries then replace the recorded ones.
    """
    positions, process = {}, server.process
    while True:
        if server.process is not process:
            positions, process = {}, server.process
        cameras_by_key = {keys.get_frames_key(camera): camera for camera in recorded}
        with suppress(RedisUnavailableError):
            replies = await read_after(store.volatile, [({key: positions.get(key, 0) for key in cameras_by_key}, 1000)])
            for key, rows in replies.items():
                entries, new_entries = recorded[cameras_by_key[key]], [Entry.parse(row) for row in rows]
                arrival_times |= {(cameras_by_key[key], entry.id): time.time() for entry in new_entries}
                entries[bisect_left(entries, new_entries[0].id, key=lambda entry: entry.id) :] = new_entries
                positions[key] = entries[-1].id
        await asyncio.sleep(0.02)


async def wait_until_caught_up(store, recorded):
    """Wait until the rules are within `MAX_LAG_SECONDS` of every camera's newest frame."""
    await async_wait_until(
        lambda: _has_reached_positions(
            store, {camera: entries[-1].id - MAX_LAG_SECONDS * 1000 for camera, entries in recorded.items()}
        ),
        240,
    )


async def wait_until_processed(store, recorded, after_seconds):
    """Wait until the rules have processed each camera's stream up to `after_seconds` past its newest entry."""
    await async_wait_until(lambda: all(recorded.values()), 240)
    await wait_until_position(
        store, {camera: entries[-1].id + after_seconds * 1000 for camera, entries in recorded.items()}
    )


async def wait_until_position(store, target_ids):
    """Wait until the rules have processed each camera's stream up to its ID in `target_ids`."""
    await async_wait_until(lambda: _has_reached_positions(store, target_ids), 240)


async def _has_reached_positions(store, target_ids):
    await asyncio.sleep(0.1)
    with suppress(RedisUnavailableError):
        rows = get_stats_by_camera(await read_worker_stats(store.volatile), "events")
        return all(camera in rows and rows[camera].position >= target for camera, target in target_ids.items())
