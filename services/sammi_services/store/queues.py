"""The RQ queues. Import RQ only after this module, which sets its key prefix.

RQ has no cluster client. All its keys share one hash tag, so a connection to that slot's node is sufficient.
"""

import asyncio
import os
import secrets
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, NamedTuple, cast
from weakref import WeakKeyDictionary

import redis

from sammi_services.store.connection import RedisUnavailableError, Store
from sammi_services.store.feed.query import read_feed_head
from sammi_services.store.feed.webhooks import DeliveryState
from sammi_services.store.node import Node

PREFIX = os.environ["RQ_KEY_PREFIX"] = "sammi:{jobs}:rq"  # RQ reads it once, when first imported

import rq
from rq.serializers import JSONSerializer

assert rq.defaults.RQ_KEY_PREFIX == PREFIX, "import sammi_services.store.queues before rq"

EVIDENCE_QUEUE = "evidence"
NOTIFICATION_QUEUE = "notifications"
RETRY_QUEUE = "retries"  # retries and tests, which one worker ignores, so that hanging services delay no other
QUEUE_NAMES = (EVIDENCE_QUEUE, NOTIFICATION_QUEUE, RETRY_QUEUE)
DELIVERY_QUEUE_TIMEOUT_SECONDS, DELIVERY_TIMEOUT_SECONDS = 60, 75  # before a delivery job starts, and of its run
VERSION = 2  # of a job's name and arguments
JOBS_PACKAGE = "sammi_services.jobs"
FAILURE_TTL_SECONDS = 24 * 3600
_REPLY_POLL_SECONDS = 5  # of one blocking read; bounds the time to notice a dead connection

type JobFunction = Callable[..., Awaitable[object]] | str  # or its qualified name

_clients: WeakKeyDictionary[Store, tuple[Node, redis.Redis]] = WeakKeyDictionary()


class QueueCounts(NamedTuple):
    queued: int
    running: int
    scheduled: int
    failed: int


async def enqueue_job(
    store: Store,
    function: JobFunction,
    *arguments: Any,
    queue_name: str = EVIDENCE_QUEUE,
    timeout_seconds: int = 120,
    reply_key: str | None = None,
) -> None:
    """Enqueues one call of `await function(store, *arguments)`. Raises RedisUnavailableError.

    `function` must be in JOBS_PACKAGE, and `arguments` must be JSON data. A job that fails is not retried. With
    `reply_key`, the worker pushes the result to that list.
    """
    options: dict[str, Any] = {
        "args": arguments,
        "job_timeout": timeout_seconds,
        "result_ttl": 0,
        "failure_ttl": FAILURE_TTL_SECONDS,
        "meta": {"version": VERSION, "reply_key": reply_key},
        "ttl": DELIVERY_QUEUE_TIMEOUT_SECONDS if reply_key else None,
    }
    await _call_queue(store, lambda queue: queue.enqueue(cast(Any, function), **options), queue_name)


async def run_delivery_job(store: Store, queue_name: str, function: JobFunction, *arguments: Any) -> str | None:
    """Enqueues a job that returns None or an error message, and returns its result. Raises RedisUnavailableError.

    A job that does not start in time is discarded, so that it is not sent in addition to its retry.
    """
    reply_key = f"sammi:{{jobs}}:reply:{secrets.token_hex(8)}"
    await enqueue_job(
        store,
        function,
        *arguments,
        queue_name=queue_name,
        timeout_seconds=DELIVERY_TIMEOUT_SECONDS,
        reply_key=reply_key,
    )
    timeout = DELIVERY_QUEUE_TIMEOUT_SECONDS + DELIVERY_TIMEOUT_SECONDS
    for _ in range(timeout // _REPLY_POLL_SECONDS):
        command = ("BLPOP", reply_key, _REPLY_POLL_SECONDS)
        if reply := await store.durable.call(*command, timeout=_REPLY_POLL_SECONDS + 3):
            return reply[1].decode() or None
    return f"no worker of the jobs service completed it in {timeout} s"


async def get_queue_client(store: Store) -> redis.Redis:
    """Returns a blocking client of the node that stores RQ's keys. Call `discard_queue_client` if it fails."""
    node = await store.durable.find_node(PREFIX)
    if store not in _clients or _clients[store][0] is not node:
        client = node.create_blocking_client(socket_timeout=5, socket_connect_timeout=3, max_connections=1000)
        _clients[store] = node, client
    return _clients[store][1]


def discard_queue_client(store: Store, error: Exception) -> RedisUnavailableError:
    """Makes the next client look up the node again. Returns the exception to raise for `error`."""
    _clients.pop(store, None)
    store.durable.invalidate_topology()
    return RedisUnavailableError(f"the job queue is unavailable: {error}")


async def count_queued_jobs(store: Store) -> int:
    """Returns the number of RQ jobs that wait for a worker. Raises RedisUnavailableError."""
    return await _call_queue(store, len)


async def read_queue_counts(store: Store, webhook_states: Iterable[DeliveryState]) -> dict[str, QueueCounts]:
    """Returns the counts by queue name. A webhook with undelivered events counts as one job."""

    def count_jobs(queue: rq.Queue) -> QueueCounts:
        registries = (queue.started_job_registry, queue.scheduled_job_registry, queue.failed_job_registry)
        return QueueCounts(len(queue), *(registry.get_job_count(cleanup=False) for registry in registries))

    head, queued, running, scheduled = await read_feed_head(store), 0, 0, 0
    for state in webhook_states:
        if state.webhook.paused or (state.progress.cursor == head and not state.replay_count):
            continue
        if state.is_failing:
            scheduled += 1
        elif state.is_leased:
            running += 1
        else:
            queued += 1
    return {
        "webhooks": QueueCounts(queued, running, scheduled, 0),
        **{name: await _call_queue(store, count_jobs, name) for name in QUEUE_NAMES},
    }


async def count_replicas(store: Store) -> int:
    """Returns the number of jobs replicas, whose RQ workers are named REPLICA.WORKER. Raises RedisUnavailableError."""
    workers = await _call_queue(store, lambda queue: rq.Worker.all(queue=queue, serializer=JSONSerializer))
    return len({worker.name.partition(".")[0] for worker in workers})


async def _call_queue[Result](store: Store, call: Callable[[rq.Queue], Result], name: str = EVIDENCE_QUEUE) -> Result:
    queue = rq.Queue(name, await get_queue_client(store), serializer=JSONSerializer)
    try:
        return await asyncio.to_thread(call, queue)
    except redis.RedisError as error:
        raise discard_queue_client(store, error) from None
