"""Replica counts from offered load: the frame rate before rate limiting, times the measured CPU cost per frame."""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

from sammi_services.store import keys
from sammi_services.store.cameras import list_camera_ids
from sammi_services.store.connection import Store
from sammi_services.store.worker_stats import (
    CameraStats,
    WorkerStats,
    get_stats_by_camera,
    read_costs,
    read_worker_stats,
)

# CPU seconds per frame and per megapixel, for a camera that the service has never measured.
DEFAULT_COSTS = {"ingest": (0.0001, 0.0002), "detector": (0.0001, 0.0008), "events": (0.0001, 0.0)}
DEFAULT_FPS, DEFAULT_FRAME_SIZE = 10.0, (768, 576)  # for a camera that no ingest worker reports


class ScalingRecommendation(NamedTuple):
    replicas: int  # required
    workers: int  # running
    cores: float
    frames_per_second: float


def estimate_camera_loads(
    service: str, cameras: Collection[str], worker_stats: list[WorkerStats], stored_costs: Mapping[str, float]
) -> dict[str, float]:
    """Return the cores that each of `cameras` would use in `service` without rate limiting.

    `stored_costs` has CPU seconds per frame, and applies to cameras that have no cost in `worker_stats`.
    """
    ingest_stats, service_stats = (get_stats_by_camera(worker_stats, name) for name in ("ingest", service))
    cost_per_frame, cost_per_megapixel = DEFAULT_COSTS[service]
    loads = {}
    for camera, fps in _estimate_offered_fps(cameras, ingest_stats).items():
        width, height = (camera in ingest_stats and ingest_stats[camera].size) or DEFAULT_FRAME_SIZE
        cost = (camera in service_stats and service_stats[camera].cost) or stored_costs.get(camera)
        loads[camera] = fps * (cost or cost_per_frame + cost_per_megapixel * width * height / 1e6)
    return loads


async def compute_scaling(store: Store, target_load: float) -> dict[str, ScalingRecommendation]:
    """Return, by service, the replica count at which a replica uses at most `target_load` cores.

    Raises RedisUnavailableError.
    """
    cameras = list(await list_camera_ids(store))
    worker_stats = await read_worker_stats(store.volatile)
    costs = await read_costs(store.volatile)
    ingest_stats = get_stats_by_camera(worker_stats, "ingest")
    if costs["ingest"] and not ingest_stats:
        cameras = [camera for camera in cameras if camera in costs["ingest"]]  # the others have never sent a frame
    total_fps = sum(_estimate_offered_fps(cameras, ingest_stats).values())
    recommendations = {}
    for service in keys.SERVICES:
        loads = estimate_camera_loads(service, cameras, worker_stats, costs[service]).values()
        # A camera has one owner, so it never requires more than one replica.
        replica_count = math.ceil(sum(min(load / target_load, 1) for load in loads))
        worker_count = sum(stats.service == service and not stats.leaving for stats in worker_stats)
        recommendations[service] = ScalingRecommendation(max(replica_count, 1), worker_count, sum(loads), total_fps)
    return recommendations


def _estimate_offered_fps(cameras: Collection[str], ingest_stats: Mapping[str, CameraStats]) -> dict[str, float]:
    """Return each camera's frame rate, or the mean frame rate for a camera that is not in `ingest_stats`."""
    measured_fps = {camera: stats.offered_fps for camera, stats in ingest_stats.items()}
    mean_fps = sum(measured_fps.values()) / len(measured_fps) if measured_fps else DEFAULT_FPS
    return {camera: measured_fps.get(camera, mean_fps) for camera in cameras}
