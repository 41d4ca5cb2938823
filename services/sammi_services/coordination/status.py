"""Camera and worker status, derived from the workers' statistics."""

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import BaseModel, Field

from sammi.timestamps import format_timestamp
from sammi_services.store import keys
from sammi_services.store.connection import Store
from sammi_services.store.worker_stats import CameraStats, WorkerStats, read_worker_stats

STALL_ERROR = "its frames are not reaching the rules"
NO_LEASE_ERROR = "a worker cannot renew its lease in the durable Redis"
MIN_ACTIVE_FPS = 0.01  # a slower camera's last lag is stale, and is excluded from its worker's lag


class DisarmedAlarm(BaseModel):
    type: str = Field(description="The event type, without the `sammi.` prefix.")
    zone: str | None = Field(description="Null if the alarm applies to the whole view.")
    setting: str = Field(description="What suppresses it: `disabled`, `snoozed_until` or `schedules`.")


class CameraStatus(BaseModel):
    state: Literal["online", "connecting", "offline", "failing", "unserved", "disabled"] = Field(
        description="`online`: its frames reach the rules. `failing`: they arrive, but alarms cannot fire. "
        "`unserved`: a service has no worker for the camera. `disabled`: its `enabled` setting is false."
    )
    error: str | None = Field(None, description="The current error.")
    last_error: str | None = None
    last_error_at: str | None = None
    last_frame_at: str | None = None
    width: int | None = None
    height: int | None = None
    offered_fps: float = Field(0, description="Frames per second from the camera, after `max_fps`.")
    fps: float = Field(0, description="Frames per second stored; below `offered_fps` under overload.")
    dropped: int = Field(0, description="Frames rate-limited, lost or unusable since the workers acquired the camera.")
    lag: float = Field(0, description="Seconds from a frame's arrival to its processing by the rules.")
    load: float = Field(0, description="Cores that the camera uses, in all services.")
    workers: dict[str, str] = Field({}, description="The camera's owner in each service.")
    disarmed: list[DisarmedAlarm] = Field([], description="The configured alarms that cannot start now.")


_DEFAULT_STATUS_FIELDS = CameraStatus(state="unserved").model_dump()


class WorkerStatus(BaseModel):
    service: str
    name: str
    started_at: str
    leaving: bool
    cameras: list[str]
    load: float = Field(description="Cores in use.")
    peak_memory: int = Field(description="Bytes.")
    fps: float
    lag: float
    dropped: int


class StatusIndex:
    """One reading of all workers' statistics, indexed by camera."""

    def __init__(self, worker_stats: list[WorkerStats]) -> None:
        self._worker_stats = worker_stats
        self._owners: dict[str, dict[str, WorkerStats]] = {service: {} for service in keys.SERVICES}
        # Later entries take precedence, and a worker without a lease may still list cameras that have a new owner.
        for stats in sorted(worker_stats, key=_has_lease):
            self._owners[stats.service] |= dict.fromkeys(stats.cameras, stats)

    def build_status_fields(self, camera: str) -> dict[str, Any]:
        """Return every field of the camera's `CameraStatus`, which is `unserved` if no worker reports it."""
        stats_by_service, workers = {}, {}
        for service, owners in self._owners.items():
            if owner := owners.get(camera):
                stats_by_service[service], workers[service] = owner.cameras[camera], owner.worker
        return _build_status_fields(stats_by_service, workers)

    def list_worker_statuses(self) -> list[WorkerStatus]:
        """Return the status of each live worker, by service and start time."""
        ordered = sorted(self._worker_stats, key=lambda stats: (keys.SERVICES.index(stats.service), stats.started_at))
        return [_build_worker_status(stats) for stats in ordered]


async def read_camera_statuses(store: Store, cameras: Iterable[str]) -> dict[str, CameraStatus]:
    """Return the status of each of `cameras`. Raises RedisUnavailableError."""
    index = StatusIndex(await read_worker_stats(store.volatile))
    return {camera: CameraStatus(**index.build_status_fields(camera)) for camera in cameras}


async def read_worker_statuses(store: Store) -> list[WorkerStatus]:
    """Return the status of each live worker, by service and start time. Raises RedisUnavailableError."""
    return StatusIndex(await read_worker_stats(store.volatile)).list_worker_statuses()


def get_max_lag(camera_stats: Iterable[CameraStats]) -> float:
    """Return the longest lag in seconds among the cameras that are sending frames, or 0."""
    return max((stats.lag for stats in camera_stats if stats.processed_fps > MIN_ACTIVE_FPS), default=0)


def _has_lease(worker_stats: WorkerStats) -> bool:
    return not any(stats.error == NO_LEASE_ERROR for stats in worker_stats.cameras.values())


def _derive_state(stats_by_service: dict[str, CameraStats]) -> tuple[str, str | None]:
    """Return the camera's `state` and `error`."""
    ingest = stats_by_service.get("ingest")
    errors = [stats.error for stats in stats_by_service.values() if stats.error]
    missing_services = [service for service in keys.SERVICES if service not in stats_by_service]
    if ingest and ingest.error not in (None, NO_LEASE_ERROR):
        return "offline", ingest.error
    if NO_LEASE_ERROR in errors:
        return "unserved", NO_LEASE_ERROR
    if missing_services and set(errors) <= {STALL_ERROR}:  # a missing worker explains a stall, but no other error
        return "unserved", f"no {' or '.join(missing_services)} worker has this camera"
    if errors:
        return "failing", errors[0]
    has_frames = stats_by_service["ingest"].position and stats_by_service["events"].processed_fps
    return "online" if has_frames else "connecting", None


def _build_status_fields(stats_by_service: dict[str, CameraStats], workers: dict[str, str]) -> dict[str, Any]:
    """A model would double the cost of a long camera list."""
    fields = _DEFAULT_STATUS_FIELDS.copy()
    (fields["state"], fields["error"]), fields["workers"] = _derive_state(stats_by_service), workers
    dropped, lag, load, last_errors = 0, 0.0, 0.0, []
    for stats in stats_by_service.values():
        dropped, lag, load = dropped + stats.dropped, max(lag, stats.lag), load + stats.cost * stats.offered_fps
        if stats.last_error_at:
            last_errors.append((stats.last_error_at, stats.last_error))
    if last_errors:
        last_error_at, fields["last_error"] = max(last_errors)
        fields["last_error_at"] = format_timestamp(last_error_at)
    if ingest := stats_by_service.get("ingest"):
        fields["offered_fps"], fields["fps"] = round(ingest.offered_fps, 2), round(ingest.processed_fps, 2)
        if ingest.position:
            fields["last_frame_at"] = format_timestamp((ingest.position + ingest.clock_offset) / 1000)
        fields["width"], fields["height"] = ingest.size or (None, None)
    fields["dropped"], fields["lag"], fields["load"] = dropped, round(lag, 3), round(load, 5)
    return fields


def _build_worker_status(worker_stats: WorkerStats) -> WorkerStatus:
    camera_stats = worker_stats.cameras.values()
    return WorkerStatus(
        service=worker_stats.service,
        name=worker_stats.worker,
        started_at=format_timestamp(worker_stats.started_at),
        leaving=worker_stats.leaving,
        cameras=sorted(worker_stats.cameras),
        load=round(worker_stats.load, 3),
        peak_memory=worker_stats.peak_memory_bytes,
        fps=round(sum(stats.processed_fps for stats in camera_stats), 1),
        lag=round(get_max_lag(camera_stats), 3),
        dropped=sum(stats.dropped for stats in camera_stats),
    )
