"""The load statistics that each worker publishes twice a second, for rebalancing, rate limits and autoscaling."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import msgpack

from sammi_services.store import keys
from sammi_services.store.connection import Command, Database, build_script_command, parse_hash
from sammi_services.store.scripts import load_script

VERSION = 3
MAX_AGE_SECONDS = 5  # older statistics are deleted, as those of a dead worker
_TIMESTAMP_DIGITS = 13  # of the Unix time in milliseconds that precedes each stored record

_WRITE_SCRIPT = load_script("worker_stats/write", TIMESTAMP_DIGITS=_TIMESTAMP_DIGITS)
_READ_SCRIPT = load_script("worker_stats/read", TIMESTAMP_DIGITS=_TIMESTAMP_DIGITS, MAX_AGE_MS=MAX_AGE_SECONDS * 1000)


class CameraStats(NamedTuple):
    offered_fps: float  # input rate of this service; at ingest, before the overload rate limit
    processed_fps: float  # output rate
    bytes_per_second: float  # of the output
    cost: float  # CPU seconds per offered frame; 0 until measured
    lag: float  # seconds from a frame's arrival at ingest to its processing in this service
    position: int  # the ID of the last processed frame
    checkpoint_position: int  # the ID of the last frame that a checkpoint covers, which may be an interim one
    dropped: int  # frame count since this worker acquired the camera
    size: Sequence[int] | None  # width and height in pixels
    error: str | None  # the current error
    last_error: str | None
    last_error_at: float | None  # Unix time in seconds
    clock_offset: int = 0  # at ingest, the milliseconds from `position` to the wall-clock time of that frame
    clip_range: Sequence[int] = (0, 0)  # in events, the first and last ID of the frames that a clip needs


class WorkerStats(NamedTuple):
    service: str
    worker: str
    started_at: float  # Unix time in seconds
    leaving: bool  # it is shutting down
    load: float  # cores in use
    capacity: float  # cores that it would use if it were never idle
    backlog: float  # seconds for which input has waited for this worker
    peak_memory_bytes: int
    cameras: dict[str, CameraStats]


def build_stats_write(stats: WorkerStats) -> Command:
    """Returns the command that stores `stats` in the volatile Redis."""
    key = keys.get_worker_stats_key(stats.service)
    return build_script_command(_WRITE_SCRIPT, [key], stats.worker, msgpack.packb((VERSION, *stats)))


async def write_worker_stats(volatile: Database, stats: WorkerStats, costs: Mapping[str, float] | None = None) -> None:
    """Stores `stats`, and `costs` in CPU seconds per frame by camera, which are retained after the worker exits."""
    commands = [build_stats_write(stats)]
    if costs:
        commands.append(("HSET", keys.get_costs_key(stats.service), *chain.from_iterable(costs.items())))
    await volatile.run(commands)


async def read_worker_stats(volatile: Database, services: Iterable[str] = keys.SERVICES) -> list[WorkerStats]:
    """Returns the statistics of the live workers, oldest first. Other format versions are skipped."""
    records = await volatile.call_script(_READ_SCRIPT, [keys.get_worker_stats_key(service) for service in services])
    worker_stats = []
    for record in sorted(records):
        version, *fields, cameras = msgpack.unpackb(record[_TIMESTAMP_DIGITS:], use_list=False)
        if version == VERSION:
            camera_stats = {camera: CameraStats._make(values) for camera, values in cameras.items()}
            worker_stats.append(WorkerStats._make((*fields, camera_stats)))
    return worker_stats


async def delete_worker_stats(volatile: Database, service: str, worker: str) -> None:
    """Deletes a stopping worker's statistics. Raises RedisUnavailableError after 1 s, to keep shutdown short."""
    await volatile.call("HDEL", keys.get_worker_stats_key(service), worker, timeout=1)


async def read_costs(volatile: Database) -> dict[str, dict[str, float]]:
    """Returns the last measured CPU seconds per frame, by service and then by camera."""
    replies = await volatile.run([("HGETALL", keys.get_costs_key(service)) for service in keys.SERVICES])
    return {
        service: {camera: float(cost) for camera, cost in parse_hash(reply).items()}
        for service, reply in zip(keys.SERVICES, replies, strict=True)
    }


async def delete_cost(volatile: Database, service: str, camera: str) -> None:
    """Deletes the stored cost of a deleted camera."""
    await volatile.call("HDEL", keys.get_costs_key(service), camera)


def get_stats_by_camera(worker_stats: Iterable[WorkerStats], service: str) -> dict[str, CameraStats]:
    """Returns each camera's statistics in `service`. If two workers list a camera, the later one takes precedence."""
    return {
        camera: camera_stats
        for stats in worker_stats
        if stats.service == service
        for camera, camera_stats in stats.cameras.items()
    }
