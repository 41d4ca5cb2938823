"""Deletes old analytics by the retention clock. With TTLs, one step of Redis's clock could delete them all."""

import asyncio
from collections.abc import Iterator
from itertools import batched

from sammi_services.store import keys
from sammi_services.store.analytics.settings import DAY_MS, get_analytics_settings
from sammi_services.store.connection import Command, Store, build_script_command
from sammi_services.store.generations import get_history_key
from sammi_services.store.retention_clock import read_retention_time
from sammi_services.store.scripts import load_script

SWEEP_INTERVAL_SECONDS = 600
BATCH_SIZE = 100  # histories per pipeline
HISTORIES = keys.build_site_key("analytics:1:histories")  # sorted set: history ID, by the last day with a write

_DELETE_EXPIRED_SCRIPT = load_script("analytics/delete_expired")


def get_schedule_key(history_id: str) -> str:
    """Returns the key of a sorted set: each analytics key of the history, by its expiry time in milliseconds."""
    return get_history_key(history_id, "analytics:1:expiry")


def get_tracks_key(history_id: str) -> str:
    """Returns the key of the history's stream of finished tracks."""
    return get_history_key(history_id, "tracks")


def schedule_expiry(history_id: str, key: str, expires_at: int) -> Iterator[Command]:
    """Yields the writes that schedule the deletion of `key` at `expires_at`, in milliseconds."""
    yield ("ZADD", get_schedule_key(history_id), expires_at, key)
    yield ("PERSIST", key)  # release 0.2.0 set a TTL


async def register_history(store: Store, history_id: str, time: int) -> None:
    """Includes a history in the sweeps. Its writer calls this once a day, with the time in milliseconds."""
    await store.durable.call("ZADD", HISTORIES, time, history_id)


async def delete_expired(store: Store) -> None:
    """Deletes every history's expired keys and tracks. Replicas may call this concurrently."""
    now = await read_retention_time(store)
    min_track_id = max(0, now - get_analytics_settings().tracks_days * DAY_MS)
    history_ids = [member.decode() for member in await store.durable.call("ZRANGE", HISTORIES, 0, -1)]
    for batch in batched(history_ids, BATCH_SIZE, strict=False):
        schedules = [get_schedule_key(history_id) for history_id in batch]
        expired = await store.durable.run([("ZRANGEBYSCORE", key, "-inf", now) for key in schedules])
        commands: list[Command] = [("XTRIM", get_tracks_key(history_id), "MINID", min_track_id) for history_id in batch]
        for schedule, expired_keys in zip(schedules, expired, strict=True):
            if expired_keys:
                commands.append(
                    build_script_command(_DELETE_EXPIRED_SCRIPT, [schedule, *map(bytes.decode, expired_keys)], now)
                )
        await store.durable.run(commands, timeout=30)
    # A history that has expired entirely needs no more sweeps.
    for member in await store.durable.call("ZRANGEBYSCORE", HISTORIES, "-inf", now - 2 * DAY_MS):
        if not await store.durable.call("EXISTS", get_schedule_key(member.decode())):
            await store.durable.call("ZREM", HISTORIES, member)


async def sweep_periodically(store: Store) -> None:
    """Calls `delete_expired` every SWEEP_INTERVAL_SECONDS until cancelled."""
    while True:
        await delete_expired(store)
        await asyncio.sleep(SWEEP_INTERVAL_SECONDS)
