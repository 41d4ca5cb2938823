"""Measures the cost of evidence and analytics: per frame, per commit, per clip, and for queries over a year.

    python -m benchmarks.analytics [--cameras 10]

The year's data is synthetic: every minute has counts, and every heatmap bucket is dense.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

from sammi import Detector, Rules
from sammi.config.camera import CameraConfig
from sammi.render.clip import ClipWriter
from sammi.synthetic import make_demo_scene
from sammi.timestamps import format_timestamp
from sammi_services.events.observer import ObserverSettings
from sammi_services.events.observers import OBSERVERS
from sammi_services.runtime.settings import ServiceSettings
from sammi_services.store.analytics import heatmaps, time_series
from sammi_services.store.analytics.settings import (
    DAY_MS,
    FINE_DAYS,
    MINUTE_MS,
    QUARTER_HOUR_MS,
    get_analytics_settings,
)
from sammi_services.store.analytics.tracks import build_track_writes
from testkit.api_server import ApiTestServer
from testkit.redis_servers import RedisServer

SHAPES = {
    "lines": [{"name": "gate", "from": [0.5, 0], "to": [0.5, 1]}],
    "zones": [{"name": "door", "polygon": [[0.6, 0.5], [1, 0.5], [1, 1], [0.6, 1]]}],
}
COMMIT_INTERVAL_FRAMES = 100
ROUND_COUNT = 5


def time_observers(frames):
    """Print the time of the rules and the observers, and return the finished tracks."""
    config, detector = CameraConfig(id="station", **SHAPES), Detector()
    results = [detector.process(*frame) for frame in frames]
    settings, rounds = ObserverSettings.from_environment(ServiceSettings()), []
    for _ in range(ROUND_COUNT):
        rules, tracks = Rules(config), []
        observers = [observer_class(config, settings, None) for observer_class in OBSERVERS.values()]
        rules_times, observer_times, commit_times = [], [], []
        for result in results:
            start_time = time.perf_counter()
            events = rules.update(result)
            rules_end_time = time.perf_counter()
            for observer in observers:
                observer.on_frame(result, rules, events)
            observers_end_time = time.perf_counter()
            rules_times.append(rules_end_time - start_time)
            observer_times.append(observers_end_time - rules_end_time)
            tracks += rules.finished_tracks
            if result.frame % COMMIT_INTERVAL_FRAMES == 0:
                for observer in observers:
                    observer.drain_writes(), observer.get_state()
                commit_times.append(time.perf_counter() - observers_end_time)
        rounds.append((rules_times, observer_times, commit_times))
    # The minimum over the rounds excludes preemption by other processes.
    for name, times in zip(
        ("rules, per frame", "observers, per frame", "observers, per commit"), zip(*rounds, strict=True), strict=True
    ):
        print(f"{name:44}{np.min(times, axis=0).mean() * 1e6:8.1f} µs")
    return tracks


def time_clip(frames, directory):
    start_time = time.process_time()
    with ClipWriter(directory / "clip.mp4", "station", (300, 300, 40, 40)) as clip:
        for frame in frames[:150]:
            clip.add_frame(*frame)
    size = (directory / "clip.mp4").stat().st_size
    print(f"{'a clip of 150 frames':44}{(time.process_time() - start_time) * 1e3:8.0f} ms of CPU, {size / 1e3:.0f} kB")


def generate_year_commands(camera, now, tracks):
    """Yield the Redis commands that store 400 days of counts and heatmaps, and 10,000 tracks, up to `now` in ms."""
    rng = np.random.default_rng(0)
    for series in (
        time_series.Series("camera"),
        time_series.Series("line", "gate"),
        time_series.Series("zone", "door"),
    ):
        for step, days in ((MINUTE_MS, FINE_DAYS), (QUARTER_HOUR_MS, 400)):
            for start in time_series.get_chunk_starts(step, now - days * DAY_MS, now):
                rows = np.zeros(time_series.ROWS_PER_CHUNK, time_series.LAYOUTS[series.series_type])
                for name in rows.dtype.names:
                    rows[name] = step if name == "observed" else rng.integers(1, 60_000, time_series.ROWS_PER_CHUNK)
                yield ("SET", time_series.get_chunk_key(camera, series, step, start), rows.tobytes())
        yield from time_series.SeriesWriter(camera, get_analytics_settings()).build_commands(
            {(series, now - now % MINUTE_MS): {"observed": 1}}
        )
    writer = heatmaps.HeatmapWriter(camera, None, get_analytics_settings())
    floor_mask = np.arange(heatmaps.ROWS)[:, None] >= heatmaps.ROWS // 3
    for bucket_start in [
        *range(now - 400 * DAY_MS, now - 8 * DAY_MS, DAY_MS),
        *range(now - 8 * DAY_MS, now, QUARTER_HOUR_MS),
    ]:
        ticks = (
            rng.poisson(2000 if bucket_start < now - 8 * DAY_MS else 20, (heatmaps.ROWS, heatmaps.COLUMNS)) * floor_mask
        )
        yield from writer.add_grid(bucket_start, ticks.astype(np.uint32))
    for index in range(10_000):
        yield next(
            build_track_writes(
                camera, now - 10_000 + index, [tracks[index % len(tracks)]], (768, 576), 0, get_analytics_settings()
            )
        )


def time_queries(directory, camera_count, tracks):
    now = round(time.time() * 1000)
    with RedisServer(directory) as server, ApiTestServer(server.url) as api_server:
        for index in range(camera_count):
            api_server.add_camera(f"c{index}", **SHAPES)
            api_server.call(
                api_server.store.durable.run(list(generate_year_commands(f"c{index}", now, tracks)), timeout=120)
            )
        for pattern in ("analytics*:camera:", "analytics*:line:*", "analytics*:zone:*", "heat:*", "tracks"):
            size = sum(server.client.memory_usage(key, samples=0) for key in server.client.keys(f"*@c0}}:{pattern}"))
            print(f"{'memory, ' + pattern:44}{size / 1e6:8.2f} MB")
        time_range = {"since": format_timestamp(now / 1000 - 365 * 86400), "timezone": "Australia/Adelaide"}
        for query in (
            "lines?camera=c0&interval=1d",
            "zones?camera=c0&interval=1d",
            "zones?camera=c0&interval=1h",
            "zones?camera=c0&interval=1h&format=csv",
            "zones?interval=1d",
            "heatmap?camera=c0",
            "tracks?camera=c0",
            "tracks?camera=c0&format=csv",
        ):
            url, times = api_server.viewer.base_url.join(f"/v1/analytics/{query}").copy_merge_params(time_range), []
            for _ in range(ROUND_COUNT):
                start_time = time.perf_counter(), time.process_time()
                api_server.viewer.get(url).raise_for_status()
                times.append((time.perf_counter() - start_time[0], time.process_time() - start_time[1]))
            wall, cpu = (statistics.median(samples) * 1e3 for samples in zip(*times, strict=True))
            print(f"{query:44}{wall:8.0f} ms, {cpu:.0f} ms of CPU")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cameras", type=int, default=10)
    args = parser.parse_args()
    start_time = time.time()
    frames = [(jpeg, start_time + offset) for jpeg, offset in make_demo_scene(0, (768, 576), 60).iter_frames(10)]
    with tempfile.TemporaryDirectory() as directory:
        tracks = time_observers(frames)
        time_clip(frames, Path(directory))
        time_queries(Path(directory), args.cameras, tracks)


if __name__ == "__main__":
    main()
