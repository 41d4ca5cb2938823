"""Announcements that an ingest worker is connected to a camera and ready to become its owner."""

from collections.abc import Collection

from sammi_services.store import keys
from sammi_services.store.connection import Store


async def announce_standby(store: Store, cameras: Collection[str], worker: str, ttl_seconds: int) -> set[str]:
    """Records `worker` as the standby of `cameras`. Returns the cameras for which the write succeeded."""
    commands = [("SET", keys.get_standby_key(camera), worker, "EX", ttl_seconds) for camera in cameras]
    replies = await store.volatile.try_run(commands)
    return {camera for camera, reply in zip(cameras, replies, strict=True) if reply == b"OK"}


async def read_standby_workers(store: Store, cameras: Collection[str]) -> dict[str, str]:
    """Returns the standby worker by camera, omitting cameras that have none or whose read failed."""
    replies = await store.volatile.try_run([("GET", keys.get_standby_key(camera)) for camera in cameras])
    return {camera: reply.decode() for camera, reply in zip(cameras, replies, strict=True) if isinstance(reply, bytes)}
