"""The CPU cost of idle cameras is not attributed to active cameras."""

import time

import pytest

from sammi.config.camera import CameraConfig
from sammi_services.coordination.autoscaling import compute_scaling
from sammi_services.coordination.load_tracker import CameraCounters, LoadTracker
from sammi_services.detector.worker import DetectorWorker
from sammi_services.store.cameras import apply_cameras
from sammi_services.store.worker_stats import build_stats_write
from testkit.worker_stats import make_camera_stats, make_worker_stats


@pytest.mark.parametrize("idle_count", [500, 5000])
def test_cost_of_a_frame_does_not_grow_with_idle_cameras(monkeypatch, idle_count):
    monkeypatch.setattr(time, "process_time", lambda: 0.0)
    load_tracker, active = LoadTracker(DetectorWorker.idle_work), CameraCounters()
    active.offered_count, active.work = 10, 0.01
    monkeypatch.setattr(time, "process_time", lambda: 0.03 + idle_count * 1e-4)
    now = time.monotonic() + 1
    cpu_per_work = load_tracker.measure_cpu_per_work(now, [active, *(CameraCounters() for _ in range(idle_count))])
    assert 0.0005 < active.collect_stats(now, cpu_per_work, 0, 0).cost < 0.002


@pytest.mark.anyio
async def test_connecting_cameras_require_no_replica(store):
    camera_stats = {f"c{number}": make_camera_stats(position=0) for number in range(1000)} | {
        "good": make_camera_stats(offered_fps=25, processed_fps=25)
    }
    await apply_cameras(store, [CameraConfig(id=camera) for camera in camera_stats])
    await store.volatile.run([build_stats_write(make_worker_stats("ingest", camera_stats))])
    assert (await compute_scaling(store, target_load=0.7))["detector"].replicas == 1
