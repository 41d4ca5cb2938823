"""Waits for a replica to acknowledge writes, and reports a replica that is missing."""

import re
from typing import Any

import structlog
from prometheus_client import Counter, Gauge

from sammi_services.store.node import Node
from sammi_services.store.pipeline import Connection, send_pipeline

WAIT_MILLISECONDS = 1000  # the longest that a write waits for a replica; after that it counts as unreplicated
DEGRADED_WAIT_MILLISECONDS = 100  # the same after a timeout, so that an unresponsive replica delays events little

REPLICA_MISSING = Gauge("sammi_redis_replica_missing", "1 while a replicated durable Redis gets no acknowledgements")
ROLLBACKS = Counter("sammi_redis_rollbacks", "Cameras reloaded because the durable Redis had lost acknowledged writes")

log = structlog.get_logger()


def parse_info(reply: Any) -> dict[str, str]:
    """Returns the fields of an INFO reply, or none if `reply` is an error."""
    text = reply.decode(errors="replace") if isinstance(reply, bytes) else ""
    return dict(re.findall(r"^(\w+):(.*?)\r?$", text, re.MULTILINE))


def count_replicas(info: dict[str, str]) -> int:
    """Returns the number of replicas in `info` that have finished their initial synchronisation."""
    return sum("state=online" in value for name, value in info.items() if re.fullmatch(r"slave\d+", name))


def is_replicated(info: dict[str, str]) -> bool:
    """Returns whether the server has a replica, or had one within `repl-backlog-ttl`, which is an hour by default."""
    return info.get("connected_slaves", "0") != "0" or info.get("repl_backlog_active") == "1"


class ReplicaMonitor:
    """Tracks which primaries have a replica that acknowledges writes."""

    def __init__(self) -> None:
        self._acknowledged: set[Node] = set()  # nodes with a replica that has acknowledged at least once
        self._unacknowledged: set[Node] = set()  # replicated nodes whose latest write was not acknowledged

    async def wait_for_replica(self, node: Node, connection: Connection, key: bytes) -> None:
        """Returns once a replica has all writes made so far on `node`, or at the timeout, or if there is no replica.

        `key` is any key with a hash tag on that node. Raises redis.RedisError or OSError if the connection fails.
        """
        replies: list[Any] = []
        await send_pipeline(connection, [("INFO", "replication")], replies)
        info = parse_info(replies[0])
        has_info = "connected_slaves" in info  # false if INFO is not permitted
        replicated = is_replicated(info) if has_info else node in self._acknowledged
        acknowledged = False
        if not has_info or count_replicas(info):
            is_healthy = replicated and node not in self._unacknowledged
            # WAIT covers only the offset of the connection's last write, and a repeated script may write nothing.
            barrier = ("SET", key + b":barrier", "", "PX", 1)
            wait = ("WAIT", 1, WAIT_MILLISECONDS if is_healthy else DEGRADED_WAIT_MILLISECONDS)
            await send_pipeline(connection, [barrier, wait], replies)
            if getattr(replies[-1], "status_code", "") == "UNBLOCKED":  # the server was demoted during the wait
                raise replies[-1]
            acknowledged = isinstance(replies[-1], int) and replies[-1] > 0
        if acknowledged:
            self._acknowledged.add(node)
        missing = replicated and not acknowledged
        self._set_unacknowledged(self._unacknowledged | {node} if missing else self._unacknowledged - {node})

    def retain_nodes(self, primaries: set[Node]) -> None:
        """Discards the state of nodes that are not in `primaries`."""
        self._set_unacknowledged(self._unacknowledged & primaries)

    def _set_unacknowledged(self, nodes: set[Node]) -> None:
        if bool(nodes) != bool(self._unacknowledged):
            REPLICA_MISSING.set(bool(nodes))
            if nodes:
                log.warning("no replica of the durable Redis acknowledges writes; continuing without replication")
            else:
                log.info("a replica of the durable Redis acknowledges writes again")
        self._unacknowledged = nodes
