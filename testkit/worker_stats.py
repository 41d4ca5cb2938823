"""Builders of worker statistics, with defaults for the fields that a test does not set."""

from sammi_services.store.worker_stats import CameraStats, WorkerStats


def make_camera_stats(**fields):
    return CameraStats(0, 0, 0, 0, 0, 1, 0, 0, None, None, None, None)._replace(**fields)


def make_worker_stats(service, cameras, **fields):
    return WorkerStats(service, f"{service}-1", 0, False, 0, 1, 0, 0, cameras)._replace(**fields)
