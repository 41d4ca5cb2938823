"""The measurements of `python -m benchmarks.stack`. Each takes the parsed arguments and prints its results."""

import json
import signal
import statistics
import threading
import time
from contextlib import contextmanager
from datetime import datetime

import numpy as np

from benchmarks.stack.deployment import MB, format_by_role, run_deployment, run_simulator
from benchmarks.stack.summary import measure_summary
from sammi_services.store import keys
from testkit.polling import wait_until
from testkit.processes import get_cpu_seconds

SETTLE_SECONDS = 15  # until every camera has been checkpointed once
STREAM_FILL_SECONDS = 35  # until the frame streams have reached their retention limit
LOAD_TOLERANCE = 0.03  # cores from --load at which the latency measurement stops adjusting the camera count
FAILOVER_SECONDS = 15  # of sampling after the signal
MAX_RECOVERED_LAG_SECONDS = 0.5
THROTTLE_PERIOD_SECONDS = 0.1  # the default CFS period


def measure_latency(args):
    """Time from a frame's arrival to its event's delivery over SSE, with the busiest worker at --load."""
    with run_simulator(args, args.cameras * 4, args.fps) as urls, run_deployment() as deployment:
        camera_count = _adjust_camera_count(deployment, urls, args)
        latencies, start_cpu, start_time = [], deployment.get_cpu_seconds(), time.monotonic()
        with deployment.api.stream("GET", "/v1/events/stream") as stream:
            for line in stream.iter_lines():
                if line.startswith("data:"):
                    event = json.loads(line.removeprefix("data:"))
                    latencies.append(time.time() - datetime.fromisoformat(event["time"]).timestamp())
                if time.monotonic() - start_time > args.seconds:
                    break
        elapsed = time.monotonic() - start_time
        cores = {role: seconds / elapsed for role, seconds in (deployment.get_cpu_seconds() - start_cpu).items()}
        print(f"{camera_count} cameras; cores in use: {format_by_role(cores)}")
        if not latencies:
            raise SystemExit(f"no event arrived within --seconds {args.seconds:g}")
        median, p99, maximum = 1000 * np.percentile(latencies, [50, 99, 100])
        print(f"{len(latencies)} events: median {median:.0f} ms, 99th percentile {p99:.0f} ms, max {maximum:.0f} ms")


def _adjust_camera_count(deployment, urls, args):
    """Apply as many of `urls` as put the busiest worker at `args.load` cores, and return their number."""
    camera_count = args.cameras
    _warm_up(deployment, urls[:camera_count], args)
    for _ in range(3):
        cpu_ms, _ = deployment.measure_throughput(SETTLE_SECONDS)
        offered_load = max(cpu_ms.values()) * camera_count * args.fps / 1000  # includes frames that were dropped
        if abs(offered_load - args.load) < LOAD_TOLERANCE:
            break
        previous_count, camera_count = camera_count, min(round(camera_count * args.load / offered_load), len(urls))
        if camera_count > previous_count:
            _warm_up(deployment, urls[:camera_count], args)
        else:
            deployment.apply_cameras(urls[:camera_count])
    return camera_count


def measure_soak(args):
    """Memory over a long run."""
    with run_simulator(args, args.cameras, args.fps) as urls, run_deployment() as deployment:
        deployment.apply_cameras(urls)
        for step in range(1, 11):
            cpu_ms, fps = deployment.measure_throughput(args.minutes * 60 / 10)
            memory_mb = {role: size / MB for role, size in deployment.get_memory_bytes().items()}
            print(
                f"{args.minutes * step / 10:4.1f} min: {fps:.0f} frames/s at {sum(cpu_ms.values()):.3f} ms; "
                f"MB: {format_by_role(memory_mb, 0)}",
                flush=True,
            )


def measure_failover(args):
    """How long cameras pause when one of two detectors receives SIGTERM, and SIGKILL."""
    with run_simulator(args, args.cameras, args.fps) as urls, run_deployment(detector_count=2) as deployment:
        deployment.apply_cameras(urls)
        camera_ids = [f"c{index}" for index in range(len(urls))]

        def count_active_detectors():
            return sum(
                worker["service"] == "detector" and bool(worker["cameras"]) for worker in deployment.get_workers()
            )

        for stop_signal in (signal.SIGTERM, signal.SIGKILL):
            wait_until(lambda: count_active_detectors() == 2, 300)
            time.sleep(SETTLE_SECONDS)
            min(deployment.list_processes("detector"), key=lambda process: process.create_time()).send_signal(
                stop_signal
            )
            max_pause, recovery_seconds = _sample_result_streams(deployment, camera_ids)
            gap_count = sum(deployment.durable.llen(keys.get_gaps_key(camera_id)) for camera_id in camera_ids)
            print(
                f"{stop_signal.name}: longest pause {max_pause:.2f} s; "
                f"lag last exceeded {MAX_RECOVERED_LAG_SECONDS} s after {recovery_seconds:.1f} s; {gap_count} gaps"
            )


def _sample_result_streams(deployment, camera_ids):
    """Return (longest pause of any camera's results, time until the lag recovered), in seconds."""
    start_time, max_pause, recovery_seconds = time.time(), 0.0, 0.0
    last_changes = dict.fromkeys(camera_ids, (0, start_time))  # (position, time at which it was first seen)
    while time.time() - start_time < FAILOVER_SECONDS:
        pipeline = deployment.volatile.pipeline(transaction=False)
        for camera_id in camera_ids:
            pipeline.xrevrange(keys.get_results_key(camera_id), count=1)
        positions, now = [int(entries[0][0].removesuffix(b"-0")) for entries in pipeline.execute()], time.time()
        for camera_id, position in zip(camera_ids, positions, strict=True):
            last_position, change_time = last_changes[camera_id]
            max_pause = max(max_pause, now - change_time)
            if position != last_position:
                last_changes[camera_id] = position, now
        if now - min(positions) / 1000 > MAX_RECOVERED_LAG_SECONDS:
            recovery_seconds = now - start_time
        time.sleep(0.05)
    return max_pause, recovery_seconds


def measure_overload(args):
    """Lag and frame rates while a service is limited to a fraction of the CPU that it needs."""
    with run_simulator(args, args.cameras, args.fps) as urls, run_deployment() as deployment:
        deployment.apply_cameras(urls)
        cpu_ms, fps = deployment.measure_throughput(SETTLE_SECONDS)
        [worker], cores = deployment.list_processes(args.service), cpu_ms[args.service] * fps / 1000
        print(f"{args.service} uses {cores:.2f} cores; /v1/scaling: {deployment.get_required_cores(args.service):.2f}")
        with _limit_cpu(worker, cores * args.cpu_fraction):
            lags = []
            for _ in range(int(args.seconds)):
                time.sleep(1)
                statuses = deployment.get_statuses()
                lags.append(max(status["lag"] for status in statuses))
            rates = [status["fps"] for status in statuses]
            print(f"at {args.cpu_fraction:g} of that: {min(rates):.1f} to {max(rates):.1f} of {args.fps:g} frames/s")
            print(f"lag: median {statistics.median(lags):.2f} s, max {max(lags):.2f} s; each second: {lags}")
            print(f"/v1/scaling: {deployment.get_required_cores(args.service):.2f}")
        time.sleep(10)
        min_fps = min(status["fps"] for status in deployment.get_statuses())
        print(f"10 s after the limit is removed: at least {min_fps:.1f} frames/s")


@contextmanager
def _limit_cpu(process, cores):
    """Suspend and resume `process` so that it uses at most `cores`, as a container's CPU quota does."""
    stopped = threading.Event()

    def throttle():
        start_cpu, start_time = get_cpu_seconds(process), time.monotonic()
        while not stopped.wait(0.02):
            remaining_quota = cores * (time.monotonic() - start_time) - (get_cpu_seconds(process) - start_cpu)
            start_cpu -= max(remaining_quota - THROTTLE_PERIOD_SECONDS * cores, 0)  # Unused quota expires.
            if remaining_quota < 0:
                process.suspend()
                time.sleep(-remaining_quota / cores)
                process.resume()

    thread = threading.Thread(target=throttle)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()


def _warm_up(deployment, urls, args):
    """Apply the cameras, and wait until every clip is playing and the frame streams have stopped growing."""
    deployment.apply_cameras(urls)
    time.sleep(max(STREAM_FILL_SECONDS, args.stagger))


MEASUREMENTS = {
    "summary": measure_summary,
    "latency": measure_latency,
    "soak": measure_soak,
    "failover": measure_failover,
    "overload": measure_overload,
}
