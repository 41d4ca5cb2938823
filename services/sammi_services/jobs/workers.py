"""Runs stock RQ workers in child processes.

RQ's worker needs the main thread of a process for its signal handlers. The children are forked before the service
starts any thread, so they share its imported modules: they add no start-up time. A running worker still copies
about 9 MB of them, so all but the first wait until a job needs them.
"""

import asyncio
import gc
import multiprocessing
import os
import secrets
import signal
import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain
from multiprocessing.connection import Connection
from typing import Any, ClassVar, NamedTuple

import redis
import structlog

from sammi_services.runtime.settings import ServiceSettings
from sammi_services.store import queues
from sammi_services.store.connection import RedisUnavailableError, Store
from sammi_services.store.versioning import check_version

# isort: split
from rq import Queue, Worker
from rq.job import Job
from rq.serializers import JSONSerializer

# Each worker's queues. Deliveries have workers of their own, because they wait for the network and for evidence.
WORKER_QUEUES = (
    [queues.EVIDENCE_QUEUE],
    [queues.EVIDENCE_QUEUE],
    [queues.NOTIFICATION_QUEUE],
    [queues.NOTIFICATION_QUEUE, queues.RETRY_QUEUE],
)
JOB_FAILED_MESSAGE = "the job failed; the log of the jobs service has the cause"
SHUTDOWN_TIMEOUT_SECONDS = 10  # for the jobs and webhook requests in progress
WORKER_TTL_SECONDS = 20  # RQ sends a heartbeat 15 s before this
MAINTENANCE_INTERVAL_SECONDS = 30  # between RQ's checks for jobs of dead workers
RECONNECT_DELAY_SECONDS = 1
_START_REQUEST, _RECONNECT_REQUEST = b"start", b"reconnect"

log = structlog.get_logger()


class JobReport(NamedTuple):
    queue: str
    succeeded: bool
    return_value: Any = None


class StoreJob(Job):
    """Calls `await function(store, *args)`, and reports the result to the service's process for its metrics."""

    settings: ClassVar[ServiceSettings]
    pipe: ClassVar[Connection]

    def perform(self) -> None:
        """Raises ValueError for a function outside the jobs package, and NewerFormatError for a later format."""
        report = JobReport(self.origin, succeeded=False)
        try:
            if not str(self.func_name).startswith(f"{queues.JOBS_PACKAGE}."):
                raise ValueError(f"the job's function is not in {queues.JOBS_PACKAGE}")
            version = self.meta.get("version", 1)
            check_version("job", version, queues.VERSION)
            # A job of format 1 is skipped: its task is still in the evidence index, and is enqueued again.
            result = asyncio.run(self._call_with_store()) if version == queues.VERSION else None
            report = JobReport(self.origin, True, result)
        finally:
            with suppress(OSError):  # the service has exited
                self.pipe.send(report)
            if reply_key := self.meta.get("reply_key"):
                reply = (report.return_value or "") if report.succeeded else JOB_FAILED_MESSAGE
                with self.connection.pipeline() as pipeline:
                    pipeline.rpush(reply_key, reply)
                    pipeline.expire(reply_key, queues.DELIVERY_TIMEOUT_SECONDS)
                    pipeline.execute()

    async def _call_with_store(self) -> Any:
        async with Store.from_settings(self.settings) as store:
            return await self.func(store, *self.args)


class WorkerProcesses:
    """Forks the workers on construction. They exit after `close`, or when this process dies."""

    def __init__(self, settings: ServiceSettings) -> None:
        context, replica_id = multiprocessing.get_context("fork"), secrets.token_hex(8)
        self._pipes: list[Connection] = []
        self._processes = []
        gc.freeze()  # a collection in a child would copy the shared pages
        for queue_names in WORKER_QUEUES:
            parent_pipe, child_pipe = context.Pipe()
            self._pipes.append(parent_pipe)
            arguments = (settings, replica_id, queue_names, child_pipe, self._pipes)
            process = context.Process(target=_run_worker, args=arguments)
            process.start()
            child_pipe.close()
            self._processes.append(process)
        self._waiting_indexes = set(range(len(WORKER_QUEUES)))  # of the workers that have not been started
        self._start_worker(0)  # its registration in Redis also represents this replica

    def start_workers(self, job_counts: Mapping[str, int]) -> None:
        """Starts each waiting worker with a queue that has more jobs than earlier workers. It runs until `close`."""
        for index in sorted(self._waiting_indexes):
            earlier_counts = Counter(chain.from_iterable(WORKER_QUEUES[:index]))
            if any(job_counts[name] > earlier_counts[name] for name in WORKER_QUEUES[index]):
                self._start_worker(index)

    def are_alive(self) -> bool:
        return all(process.is_alive() for process in self._processes)

    def read_reports(self) -> Iterator[JobReport]:
        """Yields the reports of the jobs that ended since the last call, without blocking."""
        for pipe in self._pipes:
            with suppress(EOFError, OSError):
                while pipe.poll():
                    yield pipe.recv()

    def request_reconnect(self) -> None:
        """Makes each worker resolve Redis's address again, which RQ's own reconnection does not do."""
        for pipe in self._pipes:
            with suppress(OSError):
                pipe.send_bytes(_RECONNECT_REQUEST)

    def close(self) -> None:
        """Blocks until the workers have exited, which takes at most SHUTDOWN_TIMEOUT_SECONDS."""
        for pipe in self._pipes:
            pipe.close()
        for process in self._processes:
            process.join()

    def _start_worker(self, index: int) -> None:
        self._waiting_indexes.remove(index)
        with suppress(OSError):  # `are_alive` reports a dead worker
            self._pipes[index].send_bytes(_START_REQUEST)


def _run_worker(
    settings: ServiceSettings, replica_id: str, queue_names: list[str], pipe: Connection, parent_pipes: list[Connection]
) -> None:
    for parent_pipe in parent_pipes:
        parent_pipe.close()
    StoreJob.settings, StoreJob.pipe = settings, pipe
    stop_requested = threading.Event()
    _ignore_stop_signals()
    try:
        while pipe.recv_bytes() != _START_REQUEST:
            pass
    except EOFError, OSError:
        return
    threading.Thread(target=_watch_parent, args=(pipe, stop_requested), daemon=True).start()
    while not stop_requested.is_set():
        try:
            with asyncio.run(_connect(settings)) as client:
                # Format 1 had a queue of webhook jobs. Their events are delivered from the webhook's cursor.
                Queue("webhooks", client, serializer=JSONSerializer).delete(delete_jobs=True)
                worker = Worker(
                    queue_names,
                    name=f"{replica_id}.{secrets.token_hex(8)}",
                    connection=client,
                    job_class=StoreJob,
                    serializer=JSONSerializer,
                    worker_ttl=WORKER_TTL_SECONDS,
                    maintenance_interval=MAINTENANCE_INTERVAL_SECONDS,
                    work_horse_killed_handler=lambda job, *_: pipe.send(JobReport(job.origin, succeeded=False)),
                )
                if not stop_requested.is_set():
                    worker.work(logging_level="DEBUG" if settings.log_level == "debug" else "WARNING")
        except RedisUnavailableError, redis.ConnectionError, redis.TimeoutError, SystemExit:
            pass  # the service logs a Redis outage; SystemExit is RQ's response to a second signal
        except Exception as error:
            log.warning("an RQ worker failed and will restart", error=str(error))
        _ignore_stop_signals()
        stop_requested.wait(RECONNECT_DELAY_SECONDS)


async def _connect(settings: ServiceSettings) -> redis.Redis:
    async with Store.from_settings(settings) as store:
        return await queues.get_queue_client(store)


def _ignore_stop_signals() -> None:
    """Removes RQ's handlers between workers. Only the closing of the pipe ends the process."""
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.SIG_IGN)


def _watch_parent(pipe: Connection, stop_requested: threading.Event) -> None:
    """Ends `Worker.work` on each reconnect request, and ends the process when the pipe closes."""
    main_thread_id = threading.main_thread().ident or 0
    with suppress(EOFError, OSError):
        while pipe.recv_bytes():
            signal.pthread_kill(main_thread_id, signal.SIGTERM)
    stop_requested.set()
    signal.pthread_kill(main_thread_id, signal.SIGTERM)
    time.sleep(SHUTDOWN_TIMEOUT_SECONDS - 1)
    signal.pthread_kill(main_thread_id, signal.SIGTERM)  # RQ kills the running job on the second signal
    time.sleep(1)
    os._exit(1)
