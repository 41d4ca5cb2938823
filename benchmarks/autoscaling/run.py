"""One autoscaling run in three phases: the base camera count, the peak count, and the base count again."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from benchmarks.autoscaling.cameras import SCRIPTED_EVENT_TYPES, FiniteScenario, StreamRecording
from benchmarks.autoscaling.replica_set import ReplicaSet
from sammi.config.camera import CameraConfig
from sammi.warm_up import warm_up
from sammi_services.store import keys
from sammi_services.store.cameras import apply_cameras
from sammi_services.store.connection import Store
from sammi_services.store.gaps import read_gaps
from sammi_services.store.streams import read_after
from testkit.camera_server import CameraServer
from testkit.fault_injection.comparison import FeedComparison
from testkit.fault_injection.run import wait_until_position
from testkit.fault_injection.scenario import CAMERA_SETTINGS, CYCLE_FRAME_COUNT
from testkit.hpa_model import SYNC_SECONDS
from testkit.redis_servers import RedisServer
from testkit.service_stack import ServiceStack, read_all_events

LEARN_SECONDS = 5  # of the empty scene, before a camera's first cycle


class Sample(NamedTuple):
    time: int  # seconds, on the autoscaler's clock
    usage: dict  # by service: the load divided by one replica's target
    replicas: dict


class Phase(NamedTuple):
    camera_count: int
    samples: list


@dataclass
class AutoscalingResult:
    replica_sets: list
    phases: list = field(default_factory=list)
    comparison: FeedComparison = field(default_factory=FeedComparison)
    sent_frame_count: int = 0
    scripted_event_count: int = 0
    missed_events: Counter = field(default_factory=Counter)
    gap_seconds: list = field(default_factory=list)


def run_autoscaling(directory, args):
    """Run the three phases, with logs and Redis data in `directory`, and return an `AutoscalingResult`."""
    warm_up()  # Compiles the kernels once, instead of in each detector.
    scenarios = {f"camera-{index}": FiniteScenario(index, args.fps) for index in range(args.peak_camera_count)}
    with (
        RedisServer(Path(directory, "durable"), durable=True) as durable,
        RedisServer(Path(directory, "volatile")) as volatile,
        ServiceStack(
            directory, durable.url, volatile.url, target_load=args.target_load, evidence_types="none"
        ) as stack,
        CameraServer(*scenarios.values()) as camera_server,
    ):
        configs = [
            CameraConfig(id=camera, url=url, **CAMERA_SETTINGS)
            for camera, url in zip(scenarios, camera_server.urls, strict=True)
        ]
        runner = AutoscalingRunner(stack, args, scenarios)
        asyncio.run(runner.run(configs))
    runner.compare_feed()
    return runner.result


class AutoscalingRunner:
    def __init__(self, stack, args, scenarios):
        self.stack, self.args, self.scenarios = stack, args, scenarios
        self.result = AutoscalingResult(
            [ReplicaSet(stack, service, args.overlay, args.min_replicas) for service in keys.SERVICES]
        )
        self.recordings, self.gaps, self.feed = {camera: StreamRecording() for camera in scenarios}, {}, []
        self._clock, self._ready_replicas = 0, set()
        self._wait_until_ready()
        self._scaling_url = f"{stack.list_running('events')[0].url}/v1/scaling"

    async def run(self, configs):
        base_count, cameras = self.args.base_camera_count, list(self.scenarios)
        async with Store(self.stack.redis_url, self.stack.frames_url) as store, asyncio.TaskGroup() as tasks:
            background_tasks = [tasks.create_task(self._record_streams(store)), tasks.create_task(self._autoscale())]
            for phase_configs, minutes in zip(
                (configs[:base_count], configs, configs[:base_count]), self.args.minutes, strict=True
            ):
                await self._finish_cycles(
                    store, [camera for camera in cameras[len(phase_configs) :] if self.recordings[camera]]
                )
                new_cameras = [config.id for config in phase_configs if not self.recordings[config.id]]
                self.result.phases.append(phase := Phase(len(phase_configs), []))
                await apply_cameras(store, phase_configs, prune=True)
                await wait_until_position(store, dict.fromkeys(new_cameras, time.time() * 1000))
                for index, camera in enumerate(new_cameras):
                    self.scenarios[camera].start_after(
                        LEARN_SECONDS + CYCLE_FRAME_COUNT / self.args.fps * index / len(new_cameras)
                    )
                while len(phase.samples) * SYNC_SECONDS < minutes * 60:
                    await asyncio.sleep(0.1)
            await self._finish_cycles(store, cameras[:base_count])
            for task in background_tasks:
                task.cancel()
            self.feed = await read_all_events(store)

    def compare_feed(self):
        result = self.result
        for camera, scenario in self.scenarios.items():
            camera_events = [event for event in self.feed if event["data"]["camera"] == camera]
            entries = self.recordings[camera].get_entries()
            result.comparison.add_camera(camera, scenario, entries, self.gaps[camera], camera_events)
            result.sent_frame_count += round((entries[-1].timestamp - entries[0].timestamp) * scenario.fps)
            result.scripted_event_count += scenario.cycle_count * len(SCRIPTED_EVENT_TYPES)
            result.missed_events += scenario.count_missed_events(camera_events)
            durations = [
                datetime.fromisoformat(gap.until) - datetime.fromisoformat(gap.since) for gap in self.gaps[camera]
            ]
            result.gap_seconds += [duration.total_seconds() for duration in durations]

    async def _finish_cycles(self, store, cameras):
        """Wait until `cameras` finish their current cycle, so that deleting them ends no alarm early."""
        for camera in cameras:
            self.scenarios[camera].stop_after_current_cycle()
        if cameras:
            end_time = time.time() + CYCLE_FRAME_COUNT / self.args.fps + LEARN_SECONDS
            await wait_until_position(store, dict.fromkeys(cameras, end_time * 1000))
        self.gaps |= {camera: await read_gaps(store, camera) for camera in cameras}

    async def _record_streams(self, store):
        """Copy the frame streams once a second, which takes little CPU from the workers."""
        recordings = {keys.get_frames_key(camera): recording for camera, recording in self.recordings.items()}
        while True:
            positions = {key: recording[-1].id if recording else 0 for key, recording in recordings.items()}
            for key, replies in (await read_after(store.volatile, [(positions, 1000)])).items():
                recordings[key].add_replies(replies)
            await asyncio.sleep(1)

    async def _autoscale(self):
        while True:
            self._clock += SYNC_SECONDS
            if self.args.speed > 1:  # Start-up takes real time, so an accelerated clock waits for it.
                await asyncio.to_thread(self._wait_until_ready)
            await asyncio.sleep(SYNC_SECONDS / self.args.speed)
            phase, usage = self.result.phases[-1], await asyncio.to_thread(self._measure_usage)
            for replica_set in self.result.replica_sets:
                replica_set.resize(replica_set.autoscaler.sync(self._clock, usage[replica_set.service]))
            replicas = {replica_set.service: len(replica_set.replicas) for replica_set in self.result.replica_sets}
            phase.samples.append(Sample(self._clock, usage, replicas))
            summary = "".join(f"  {service} {replicas[service]} for {usage[service]:.1f}" for service in replicas)
            print(f"{self._clock:5} s {phase.camera_count:4} cameras{summary}", flush=True)

    def _wait_until_ready(self):
        for replica_set in self.result.replica_sets:
            for replica in set(replica_set.replicas) - self._ready_replicas:
                self._ready_replicas.add(replica.wait_until_ready())

    def _measure_usage(self):
        if self.args.overlay == "hpa":
            return {
                replica_set.service: replica_set.measure_cores() / self.args.target_load
                for replica_set in self.result.replica_sets
            }
        scaling = self.stack.api.get(self._scaling_url).raise_for_status().json()
        return {service: scaling[service]["replicas"] for service in keys.SERVICES}
