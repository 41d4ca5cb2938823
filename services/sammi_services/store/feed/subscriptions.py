"""A consumer of the feed with a stored cursor. Only the worker that holds its lease can commit progress."""

import asyncio
import json
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Literal

from pydantic import BaseModel

from sammi_services.store import keys
from sammi_services.store.connection import Command, RedisUnavailableError, Store, parse_hash
from sammi_services.store.feed.query import START_CURSOR
from sammi_services.store.scripts import load_script
from sammi_services.store.versioning import check_version

VERSION = 2
MQTT = "mqtt"  # the name of the MQTT subscription; any other is a webhook's or a notification channel's ID
EXPIRED_MESSAGE = "events were deleted by retention before they could be sent"

_ACQUIRE_LEASE_SCRIPT = load_script("subscriptions/acquire_lease")
_COMMIT_SCRIPT = load_script("subscriptions/commit")


class LeaseLostError(RedisUnavailableError):
    """Another worker holds the subscription's lease, or the subscription has been deleted."""


class Progress(BaseModel):
    version: int = VERSION
    cursor: str = START_CURSOR  # every event up to this cursor is delivered, filtered out or listed as failed
    delivered: int = 0  # event count
    delivered_at: float = 0  # Unix time in seconds, like the other times
    tries: int = 0  # consecutive failed attempts; for a webhook, the maximum over its cameras
    retry_at: float = 0
    error: str = ""
    error_at: float = 0

    last_outcome: Literal["untried", "delivered", "failed"] = "untried"  # of the last message at this URL; not for MQTT
    revision: int = 0  # incremented by each edit and replay request

    # Notification channels only.
    bucket_full_at: float = 0  # Unix time at which the rate limit's token bucket is full again

    # Webhooks only.
    scan_cursor: str = START_CURSOR  # an undelivered event up to this cursor has an entry in the camera cursors
    throttled_until: float = 0  # Unix time before which the endpoint accepts no request
    disabled_revision: int = -1  # the revision at which the endpoint returned 410
    commit_count: int = 0  # lets the lease holder detect writes lost in a Redis failover

    @classmethod
    def from_reply(cls, reply: list[bytes]) -> Progress:
        """Parses an HGETALL reply of format 1 or 2. Raises NewerFormatError."""
        fields = {name: value.decode() for name, value in parse_hash(reply).items()}
        check_version("subscription", int(fields.get("version", VERSION)), VERSION)
        progress = cls.model_validate(fields)
        if "scan_cursor" not in fields:
            progress.scan_cursor = progress.cursor
        if "last_outcome" not in fields and (progress.delivered_at or progress.error_at):
            progress.last_outcome = "delivered" if progress.delivered_at > progress.error_at else "failed"
        return progress

    @property
    def is_disabled(self) -> bool:
        return self.disabled_revision == self.revision


def get_progress_key(name: str) -> str:
    """Returns the key of the hash of `Progress` fields."""
    return keys.build_feed_key(f"subscription:{name}")


def get_lease_key(name: str) -> str:
    """Returns the key of the expiring string that names the lease holder."""
    return keys.build_feed_key(f"subscription:{name}:lease")


async def read_subscription(store: Store, name: str) -> tuple[Progress | None, bool]:
    """Returns the subscription's progress, or None if it does not exist, and whether a worker holds its lease."""
    reply, is_leased = await store.durable.run([("HGETALL", get_progress_key(name)), ("EXISTS", get_lease_key(name))])
    return Progress.from_reply(reply) if reply else None, bool(is_leased)


class Subscription:
    """One worker's handle on a subscription. Coroutines raise RedisUnavailableError."""

    def __init__(self, store: Store, name: str, lease_seconds: float) -> None:
        self.store, self.name, self.lease_seconds = store, name, lease_seconds
        self._holder_id = secrets.token_hex(8)
        self._progress_key, self._lease_key = get_progress_key(name), get_lease_key(name)

    async def create_if_missing(self, cursor: str) -> None:
        """Stores the subscription with the initial `cursor`, unless it exists."""
        key = self._progress_key
        await self.store.durable.run([("HSETNX", key, "cursor", cursor), ("HSETNX", key, "version", VERSION)])

    async def acquire_lease(self) -> bool:
        """Returns False if another worker holds the lease, or if the subscription does not exist."""
        return await self._call_script(_ACQUIRE_LEASE_SCRIPT, [])

    async def read_progress(self) -> Progress:
        """Returns the stored progress. Raises NewerFormatError."""
        return Progress.from_reply(await self.store.durable.call("HGETALL", self._progress_key))

    async def commit(self, *writes: Command, **progress: str | float) -> None:
        """Atomically runs `writes`, whose keys must be in the feed's slot, sets `progress` and renews the lease.

        Raises LeaseLostError.
        """
        commands = [*writes, *(("HSET", self._progress_key, name, value) for name, value in progress.items())]
        encoded_commands = json.dumps([list(map(str, command)) for command in commands])
        if not await self._call_script(_COMMIT_SCRIPT, [write[1] for write in writes], encoded_commands):
            raise LeaseLostError(f"another worker holds the lease of subscription {self.name}")

    async def release_lease(self) -> None:
        """Deletes the lease. Raises LeaseLostError if this worker does not hold it."""
        await self.commit(("DEL", self._lease_key))

    @asynccontextmanager
    async def keep_lease(self) -> AsyncIterator[None]:
        """Renews the lease during the block, then releases it. A failed renewal raises LeaseLostError in the caller."""

        async def renew_periodically(deadline: asyncio.Timeout) -> None:
            while True:
                await asyncio.sleep(self.lease_seconds / 3)
                try:
                    await self.commit()
                except RedisUnavailableError:
                    deadline.reschedule(0)
                    return

        try:
            async with asyncio.timeout(None) as deadline:
                renewal_task = asyncio.create_task(renew_periodically(deadline))
                try:
                    yield
                finally:
                    renewal_task.cancel()
        except TimeoutError:
            if deadline.expired():
                raise LeaseLostError(f"the lease of subscription {self.name} could not be renewed") from None
            raise
        finally:
            with suppress(RedisUnavailableError):
                await self.release_lease()

    async def _call_script(self, source: str, other_keys: list[str], *arguments: str) -> bool:
        script_keys = list(dict.fromkeys([self._progress_key, self._lease_key, *other_keys]))
        lease_ms = round(self.lease_seconds * 1000)
        return bool(await self.store.durable.call_script(source, script_keys, self._holder_id, lease_ms, *arguments))
