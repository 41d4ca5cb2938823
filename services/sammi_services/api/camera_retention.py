"""Erases the data of each camera that is older than its `max_retention_days`."""

import asyncio
import math
import time

import structlog

from sammi.errors import SammiError
from sammi_services.api.erasure import CameraPeriod, erase_camera_data, erase_failed_deliveries
from sammi_services.store import keys
from sammi_services.store.analytics.settings import DAY_MS, MINUTE_MS
from sammi_services.store.camera_list import CameraList
from sammi_services.store.generations import select_generations
from sammi_services.store.privacy import RetentionLimit, read_deleted_camera_limits
from sammi_services.store.retention_clock import read_retention_time

SWEEP_INTERVAL_SECONDS = 60  # the minimum; it bounds how long data outlasts its limit at a small site
MAX_SWEEP_LOAD = 0.05  # the fraction of time spent on sweeps; a site with many limits is swept less often
MAX_SWEEP_INTERVAL_SECONDS = 3600  # also the delay after a replica exits during its sweep
DELETION_MARGIN_MS = MINUTE_MS  # the events that end a deleted camera's alarms can be dated after its deletion
_TIMER = keys.build_site_key("retention_sweep")  # string: exists until the next sweep is due

log = structlog.get_logger()


async def enforce_limits_periodically(camera_list: CameraList) -> None:
    """Call `enforce_limits` whenever a sweep is due, on one replica, until cancelled. Raises RedisUnavailableError."""
    durable = camera_list.store.durable
    while True:
        await asyncio.sleep(SWEEP_INTERVAL_SECONDS)
        await durable.call("EXPIRE", _TIMER, MAX_SWEEP_INTERVAL_SECONDS, "LT")  # after a backward clock step
        if await durable.call("SET", _TIMER, 1, "NX", "EX", MAX_SWEEP_INTERVAL_SECONDS):
            started_at = time.monotonic()
            try:
                await enforce_limits(camera_list)
            finally:
                interval = max((time.monotonic() - started_at) / MAX_SWEEP_LOAD, SWEEP_INTERVAL_SECONDS - 1)
                await durable.call("EXPIRE", _TIMER, math.ceil(interval), "LT")


async def enforce_limits(camera_list: CameraList) -> None:
    """Erase the expired data of every existing or deleted camera. A failure is logged, and stops no other camera."""
    store, periods = camera_list.store, await _list_expired_periods(camera_list)
    for period in periods:
        try:
            while not (await erase_camera_data(store, period)).complete:
                pass
        except SammiError as error:
            log.warning("data past max_retention_days cannot be erased", camera=period.camera, error=str(error))
    if periods:
        await erase_failed_deliveries(store, periods)


async def _list_expired_periods(camera_list: CameraList) -> list[CameraPeriod]:
    """Return a period for each limit. It excludes the data of other cameras that have had the same ID."""
    store, cameras = camera_list.store, await camera_list.get_cameras()
    limits = await read_deleted_camera_limits(store) + [
        RetentionLimit(camera_id, days, camera.created_at_ms)
        for camera_id, camera in cameras.items()
        if (days := camera.config.max_retention_days)
    ]
    # The end of a generation is unknown until its events worker has cleaned it up.
    limits = [limit for limit in limits if limit.camera not in camera_list.removed]
    first_generations = await select_generations(camera_list, {limit.camera for limit in limits}, 1)
    now, periods = await read_retention_time(store), []
    for camera_id, days, created_at_ms, deleted_at_ms in limits:
        successor = cameras.get(camera_id)
        until = min(now - days * DAY_MS, deleted_at_ms + DELETION_MARGIN_MS)
        if successor and successor.created_at_ms > created_at_ms:
            until = min(until, successor.created_at_ms)
        # The first camera's data can precede its creation, if its evidence was restored to an empty Redis.
        since = created_at_ms if first_generations[camera_id].end.time < created_at_ms else 0
        if since < until:
            periods.append(CameraPeriod(camera_id, since, int(until)))
    return periods
