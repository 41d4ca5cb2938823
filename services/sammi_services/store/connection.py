"""Sends pipelined commands to a Redis server or cluster, and returns the raw replies.

redis-py provides the connections. Its cluster client is not used: it retries commands automatically, and queries the
server for the keys of each XREAD, which would add a round trip per camera and tick.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import structlog
from redis import exceptions
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

from sammi_services.runtime.metrics import REDIS_ERRORS
from sammi_services.runtime.redis_url import parse_redis_url
from sammi_services.runtime.retry import TransientError
from sammi_services.runtime.settings import ServiceSettings
from sammi_services.store.node import Node, build_node_options
from sammi_services.store.pipeline import send_pipeline
from sammi_services.store.replication import WAIT_MILLISECONDS, ReplicaMonitor, parse_info

Command = tuple[Any, ...]  # as typed into redis-cli: ("HGET", key, field)

# Sentinel leaves a replaced primary writable for several seconds, so no error announces a planned failover.
SENTINEL_POLL_SECONDS = 1
SENTINEL_TIMEOUT_SECONDS = 1  # for each Sentinel, before the next is tried

_COMMAND_ERROR_CODES = {"ERR", "WRONGTYPE"}  # caused by one command; every other code describes the server's state
_DEMOTION_ERROR_CODES = {"READONLY", "UNBLOCKED", "MASTERDOWN"}  # the connection leads to a replica

log = structlog.get_logger()


class RedisUnavailableError(TransientError):
    """Redis cannot serve the request. A write that raises this may or may not have been applied."""


class CommandRejectedError(RedisUnavailableError):
    """Redis replied with ERR or WRONGTYPE. Proxies report outages in the same way, so callers retry."""


class _SlotMovedError(RedisUnavailableError):
    """The command did not run, because another cluster node now serves its slot."""


def build_script_command(source: str, keys: Sequence[str], *args: Any) -> Command:
    """Returns the command that runs a Lua script. It contains the source, so a restarted server needs no reload.

    `keys` must include every key that the script accesses, or it can fail halfway while a cluster slot migrates.
    """
    return ("EVAL", source, len(keys), *keys, *args)


class Database:
    """A server, a Sentinel-managed primary or a cluster. It discovers the topology, and reconnects as needed."""

    def __init__(self, role: str, url: str) -> None:
        self.role, self.url = role, url
        self.last_error: str | None = None  # of the latest exchange; None if it succeeded
        self.failure_count = 0
        self._target = parse_redis_url(url)
        self._primary = Node(self._target.options)  # on a cluster, the node in the URL
        self._sentinels = [Node(options) for options in self._target.sentinels]
        self._nodes: dict[tuple[str, int], Node] = {}  # by announced address
        self._slots: list[Node] = []  # empty unless it is a cluster
        self._mapped = False
        self._sentinel_poll_at = 0.0
        self._replicas = ReplicaMonitor()
        self._logged_rejection = ""

    async def call(self, *command: Any, timeout: float = 3) -> Any:
        """Returns the reply to one command. Raises RedisUnavailableError, also after `timeout` seconds."""
        return (await self.run([command], timeout=timeout))[0]

    async def call_script(self, source: str, keys: Sequence[str], *args: Any, timeout: float = 3) -> Any:
        """Returns the reply to a script; see `build_script_command`. Raises RedisUnavailableError."""
        return await self.call(*build_script_command(source, keys, *args), timeout=timeout)

    async def ping(self) -> None:
        """Raises RedisUnavailableError unless the server responds."""
        await self.call("PING")

    async def run(self, commands: Sequence[Command], timeout: float = 3, replicate: bool = False) -> list[Any]:
        """Returns the replies of `try_run`. Raises RedisUnavailableError for the first error of any type."""
        replies = await self.try_run(commands, timeout, replicate)
        for reply in replies:
            if isinstance(reply, RedisUnavailableError):
                raise reply
            if isinstance(reply, Exception):
                message = f"the {self.role} Redis rejected a command: {reply}"
                REDIS_ERRORS.labels(self.role).inc()
                if message != self._logged_rejection:
                    log.error("Redis rejected a command", role=self.role, error=str(reply))
                self.last_error = self._logged_rejection = message
                raise CommandRejectedError(message)
        return replies

    async def try_run(self, commands: Sequence[Command], timeout: float = 3, replicate: bool = False) -> list[Any]:
        """Returns a reply, a ResponseError or a RedisUnavailableError for each command.

        Commands with the same hash tag run in order. With `replicate`, it then waits for a replica of each node
        involved; see `ReplicaMonitor.wait_for_replica`.
        """
        previous_failure_count = self.failure_count
        replies = await self._route(commands, timeout, replicate)
        if previous_failure_count == self.failure_count:
            return replies
        failed = [index for index, reply in enumerate(replies) if isinstance(reply, RedisUnavailableError)]
        # MOVED means that a command did not run. Resending it past another failed command could reorder the two.
        if failed and all(isinstance(replies[index], _SlotMovedError) for index in failed):
            resent = await self._route([commands[index] for index in failed], timeout, replicate)
            for index, reply in zip(failed, resent, strict=True):
                replies[index] = reply
        return replies

    async def _route(self, commands: Sequence[Command], timeout: float, replicate: bool) -> list[Any]:
        if not commands:
            return []
        try:
            cluster = await self.is_cluster()
        except RedisUnavailableError as error:
            return [error] * len(commands)
        self.last_error = None
        if not cluster:
            return await self._exchange(self._primary, commands, timeout, replicate)
        indexes = defaultdict(list)
        for index, command in enumerate(commands):
            indexes[self._slots[key_slot(_get_first_key(command))]].append(index)
        node_replies = await asyncio.gather(
            *(self._exchange(node, [commands[i] for i in group], timeout, replicate) for node, group in indexes.items())
        )
        replies: list[Any] = [None] * len(commands)
        for group, group_replies in zip(indexes.values(), node_replies, strict=True):
            for index, reply in zip(group, group_replies, strict=True):
                replies[index] = reply
        return replies

    async def wait_for_replicas(self, keys: Sequence[str]) -> None:
        """Waits until replicas have the writes made so far on the nodes of `keys`, or until their timeout."""
        await self.try_run([("EXISTS", key) for key in keys], replicate=True)

    async def is_cluster(self) -> bool:
        """Returns whether this is a cluster, after updating a stale topology. Raises RedisUnavailableError."""
        if self._sentinels and (not self._mapped or time.monotonic() > self._sentinel_poll_at):
            await self._discover_primary()
        elif not self._mapped:
            await self._map_slots()
        return bool(self._slots)

    async def find_node(self, key: str) -> Node:
        """Returns the primary that serves `key`. Raises RedisUnavailableError."""
        return self._slots[key_slot(key.encode())] if await self.is_cluster() else self._primary

    def invalidate_topology(self) -> None:
        """Makes the next exchange look up the primaries again."""
        self._mapped = False

    async def read_info(self, section: str = "default") -> list[dict[str, str]]:
        """Returns the INFO fields of each primary, which are empty where INFO is not permitted."""
        nodes = set(self._slots) if await self.is_cluster() else {self._primary}
        return [parse_info(await self._query(node, "INFO", section)) for node in nodes]

    async def read_max_memory(self) -> int:
        """Returns the sum of the primaries' `maxmemory` in bytes; 0 if there is no limit or INFO is not permitted."""
        return sum(int(info.get("maxmemory", 0)) for info in await self.read_info("memory"))

    async def close(self) -> None:
        for node in {self._primary, *self._sentinels, *self._nodes.values()}:
            await node.close()

    async def _discover_primary(self) -> None:
        self._sentinel_poll_at = time.monotonic() + SENTINEL_POLL_SECONDS
        name, cause = self._target.service_name, ""
        for sentinel in list(self._sentinels):
            replies: list[Any] = []
            try:
                async with asyncio.timeout(SENTINEL_TIMEOUT_SECONDS), sentinel.acquire_connection() as connection:
                    await send_pipeline(connection, [("SENTINEL", "GET-MASTER-ADDR-BY-NAME", name)], replies)
            except (exceptions.RedisError, OSError) as error:
                cause = str(error) or "timeout"
            else:
                if isinstance(address := replies[0], list):
                    self._primary = self._get_node(address[0].decode(), int(address[1]), sentinel.options["host"])
                    self._replicas.retain_nodes({self._primary})
                    self._mapped = True
                    return
                cause = str(address or "no such service")
            self._sentinels.remove(sentinel)  # moved to the end, so that the next lookup does not wait for it
            self._sentinels.append(sentinel)
        if not self._nodes:
            raise self._record_failure(f"no Sentinel returned the primary of {name!r}: {cause}")
        # The last known primary stays in use while the Sentinels are unreachable.
        self._mapped, self._sentinel_poll_at = True, time.monotonic() + 10 * SENTINEL_POLL_SECONDS

    async def _map_slots(self) -> None:
        nodes = [self._primary, *self._nodes.values()]
        for node in nodes:
            try:
                ranges = await self._query(node, "CLUSTER", "SLOTS")
                break
            except RedisUnavailableError:
                if node is nodes[-1]:
                    raise
        slots = []
        if not isinstance(ranges, Exception):  # a standalone server replies "cluster support disabled"
            slots, url_host = [node] * REDIS_CLUSTER_HASH_SLOTS, self._target.options.get("host", "localhost")
            for first, last, (host, port, *_), *_replicas in ranges:
                primary = self._get_node(host.decode() if host else url_host, port, url_host)
                slots[first : last + 1] = [primary] * (last + 1 - first)
            self._replicas.retain_nodes(set(slots))
        self._slots, self._mapped = slots, True

    def _get_node(self, host: str, port: int, certificate_name: str) -> Node:
        if (host, port) not in self._nodes:
            self._nodes[host, port] = Node(build_node_options(self._target.options, host, port, certificate_name))
        return self._nodes[host, port]

    async def _query(self, node: Node, *command: str) -> Any:
        """Returns the reply, or the ResponseError if the command is disabled or not permitted."""
        replies: list[Any] = []
        try:
            async with asyncio.timeout(2), node.acquire_connection() as connection:
                await send_pipeline(connection, [command], replies)
        except (exceptions.RedisError, OSError) as error:
            raise self._record_failure(error) from None
        if isinstance(replies[0], Exception) and _get_error_code(replies[0]) not in ("ERR", "NOPERM"):
            raise self._record_failure(replies[0])
        return replies[0]

    async def _exchange(self, node: Node, commands: Sequence[Command], timeout: float, replicate: bool) -> list[Any]:
        replies: list[Any] = []
        try:
            async with (
                asyncio.timeout(timeout + replicate * WAIT_MILLISECONDS / 1000),
                node.acquire_connection() as connection,
            ):
                await send_pipeline(connection, commands, replies)
                if replicate:
                    await self._replicas.wait_for_replica(node, connection, _get_first_key(commands[0]))
        except (exceptions.RedisError, OSError) as error:
            if replicate:  # a write that was not replicated may be lost with the server
                replies.clear()
            replies += [self._record_failure(error)] * (len(commands) - len(replies))
            node.reconnect()
        for index, reply in enumerate(replies):
            if isinstance(reply, exceptions.ResponseError) and _get_error_code(reply) not in _COMMAND_ERROR_CODES:
                replies[index] = self._record_failure(reply)
                if _get_error_code(reply) in _DEMOTION_ERROR_CODES:
                    node.reconnect()
        return replies

    def _record_failure(self, cause: Exception | str) -> RedisUnavailableError:
        self._mapped = False
        self.failure_count += 1
        code, text = getattr(cause, "status_code", None), str(cause) or "it did not respond in time"
        if code and not text.startswith(code):  # redis-py strips the codes that it knows
            text = f"{code} {text}"
        self.last_error = f"the {self.role} Redis is unavailable: {text}"
        REDIS_ERRORS.labels(self.role).inc()
        return (_SlotMovedError if code == "MOVED" else RedisUnavailableError)(self.last_error)


def _get_error_code(error: Exception) -> str:
    return getattr(error, "status_code", None) or "ERR"


def _get_first_key(command: Command) -> bytes:
    match command[0]:
        case "EVAL":
            key = command[3]
        case "XREAD" | "XREADGROUP":
            key = command[command.index("STREAMS") + 1]
        case "XINFO" | "XGROUP" | "MEMORY":
            key = command[2]
        case _:
            key = command[1] if len(command) > 1 else ""
    return key if isinstance(key, bytes) else key.encode()


class Store:
    """The durable and the volatile Redis, which may be the same server."""

    def __init__(self, redis_url: str, frames_url: str | None = None) -> None:
        self.durable = Database("durable", redis_url)
        self.volatile = Database("volatile", frames_url or redis_url)

    @classmethod
    def from_settings(cls, settings: ServiceSettings) -> Store:
        frames_url = settings.frames_url or settings.redis_url
        return cls(settings.redis_url.get_secret_value(), frames_url.get_secret_value())

    async def __aenter__(self) -> Store:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.durable.close()
        await self.volatile.close()


def parse_hash(reply: list[bytes]) -> dict[str, bytes]:
    """Returns the values by field name, for an HGETALL reply or a stream entry's fields."""
    return {name.decode(): value for name, value in zip(reply[::2], reply[1::2], strict=True)}
