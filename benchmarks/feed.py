"""Times pages of /v1/events over HTTP with a million events stored, and measures their memory in Redis.

    python -m benchmarks.feed [--events 1000000] [--cameras 200] [--days 29]

The events are appended by the relay's Lua function. A private Redis and a real `sammi events` run on loopback.
"""

import argparse
import random
import statistics
import tempfile
import time
from pathlib import Path

import psutil

from sammi.timestamps import format_timestamp
from sammi_services.store.feed.append import META
from testkit.api_server import append_events, make_event
from testkit.processes import get_cpu_seconds
from testkit.redis_servers import RedisServer
from testkit.service_stack import ServiceStack

BATCH_SIZE, ROUND_COUNT = 2000, 30
MAX_LAG_SECONDS = 2  # Cameras lag by different amounts, so events are appended slightly out of order.
TYPE_WEIGHTS = {"motion": 55, "line.crossed": 30, "zone.occupied": 14, "zone.loitering": 0.9, "object.abandoned": 0.1}


async def populate_feed(store, event_count, camera_count, start_time, seconds):
    rng, open_subjects = random.Random(0), {}
    for batch_start in range(0, event_count, BATCH_SIZE):
        events = []
        for index in range(batch_start, min(batch_start + BATCH_SIZE, event_count)):
            camera = f"camera-{rng.randrange(camera_count)}"
            [event_type] = rng.choices([*TYPE_WEIGHTS], [*TYPE_WEIGHTS.values()])
            subject = open_subjects.pop((camera, event_type), None)
            timestamp = start_time + seconds * index / event_count - MAX_LAG_SECONDS * rng.random()
            phase = "end" if subject else "start"
            events.append(make_event(camera, event_type, phase, subject or f"event-{index:016x}", timestamp))
            if phase == "start" and event_type != "line.crossed":
                open_subjects[camera, event_type] = events[-1]["subject"]
        await append_events(store, events)


def build_queries(start_time, seconds):
    middle = start_time + seconds / 2
    hour = f"since={format_timestamp(middle)}&until={format_timestamp(middle + 3600)}"
    alarms = "type=object.abandoned,object.removed,zone.loitering,camera.offline,camera.tampered,camera.moved"
    return {
        "no filter": "",
        "one camera, newest first": "camera=camera-7&order=newest",
        "a rare type": "type=object.abandoned",
        "one camera and a rare type": "camera=camera-7&type=object.abandoned",
        "a type with no events": "type=camera.moved",
        "an hour in the middle": hour,
        "one camera, before a time, newest first": f"camera=camera-7&until={format_timestamp(middle)}&order=newest",
        "a tag on half the cameras": "tag=half&order=newest",
        "that tag and six types": f"tag=half&{alarms}&order=newest",
        "that tag, six types and a start time": f"tag=half&{alarms}&since={format_timestamp(middle)}",
        "one camera, 1,000 events a page": "camera=camera-7&limit=1000",
        "that tag, 1,000 events a page": "tag=half&limit=1000",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--cameras", type=int, default=200)
    parser.add_argument("--days", type=float, default=29)
    args = parser.parse_args()
    seconds = args.days * 86400
    start_time = time.time() - seconds
    with (
        tempfile.TemporaryDirectory() as directory,
        RedisServer(Path(directory)) as redis,
        ServiceStack(directory, redis.url) as stack,
    ):
        baseline_bytes = redis.client.info()["used_memory"]
        stack.run_with_store(populate_feed, args.events, args.cameras, start_time, seconds)
        used_bytes = redis.client.info()["used_memory"] - baseline_bytes
        accounted_bytes = int(redis.client.hget(META, "bytes"))
        print(
            f"{args.events:,} events: {used_bytes / args.events:.0f} bytes each, "
            f"accounted as {accounted_bytes / args.events:.0f}"
        )
        for index in range(args.cameras):
            stack.add_camera(f"camera-{index}", tags=["half"] * (index % 2))
        service = stack.start("events", events_memory=2 * accounted_bytes).wait_until_ready()
        processes = [psutil.Process(service.pid), psutil.Process(redis.process.pid)]
        print(f"{'query':42}{'events':>7}{'median ms':>11}{'max ms':>10}{'CPU ms':>8}")
        for name, query in build_queries(start_time, seconds).items():
            times, cpu_seconds = [], -sum(get_cpu_seconds(process) for process in processes)
            for _ in range(ROUND_COUNT):
                request_time = time.perf_counter()
                reply = stack.api.get(f"/v1/events?{query}").raise_for_status()
                times.append(1000 * (time.perf_counter() - request_time))
            cpu_seconds += sum(get_cpu_seconds(process) for process in processes)
            columns = f"{statistics.median(times):11.1f}{max(times):10.1f}{1000 * cpu_seconds / ROUND_COUNT:8.1f}"
            print(f"{name:42}{len(reply.json()['events']):7}{columns}")
        print(f"the events service's RSS is {processes[0].memory_info().rss >> 20} MiB")


if __name__ == "__main__":
    main()
