import pytest

from sammi.config.camera import CameraConfig
from sammi_services.coordination.autoscaling import compute_scaling
from sammi_services.store import keys
from sammi_services.store.cameras import apply_cameras
from sammi_services.store.worker_stats import build_stats_write
from testkit.worker_stats import make_camera_stats, make_worker_stats

pytestmark = pytest.mark.anyio

CAMERAS = [f"c{number}" for number in range(100)]


async def compute_detector_scaling(store, *worker_stats):
    await apply_cameras(store, [CameraConfig(id=camera) for camera in CAMERAS])
    await store.volatile.run([build_stats_write(stats) for stats in worker_stats])
    return (await compute_scaling(store, target_load=0.7))["detector"]


def make_ingest_stats(cameras=CAMERAS, **fields):
    return make_worker_stats(
        "ingest", dict.fromkeys(cameras, make_camera_stats(**{"offered_fps": 20, "processed_fps": 20, **fields}))
    )


async def test_scaling_under_overload_uses_offered_frame_rate(store):
    detector = make_worker_stats(
        "detector", dict.fromkeys(CAMERAS, make_camera_stats(offered_fps=5, processed_fps=5, cost=0.002))
    )
    recommendation = await compute_detector_scaling(store, make_ingest_stats(processed_fps=5), detector)
    assert recommendation == (6, 1, pytest.approx(4), 2000)


async def test_scaling_without_detector_uses_stored_costs(store):
    await store.volatile.run([("HSET", keys.get_costs_key("detector"), camera, 0.002) for camera in CAMERAS])
    assert await compute_detector_scaling(store, make_ingest_stats()) == (6, 0, pytest.approx(4), 2000)


async def test_scaling_without_measured_costs_uses_frame_size(store):
    small = await compute_detector_scaling(store, make_ingest_stats(size=(320, 240)))
    large = await compute_detector_scaling(store, make_ingest_stats(size=(1920, 1080)))
    assert 1 <= small.replicas < large.replicas


async def test_missing_ingest_stats_do_not_reduce_offered_rate(store):
    assert (await compute_detector_scaling(store, make_ingest_stats(CAMERAS[:50]))).frames_per_second == 2000


async def test_one_camera_requires_at_most_one_replica(store):
    detector = make_worker_stats(
        "detector", {camera: make_camera_stats(cost=1 if camera == "c0" else 1e-6) for camera in CAMERAS}
    )
    assert (await compute_detector_scaling(store, make_ingest_stats(), detector)).replicas == 2
