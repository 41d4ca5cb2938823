"""Reads each owned camera's stream from its checkpoint, passes the entries to its processor, and commits."""

import time
from collections.abc import Awaitable, Callable, Sequence

import structlog

from sammi.errors import CheckpointError, NewerFormatError
from sammi_services.coordination.checkpoint_policy import CheckpointPolicy
from sammi_services.coordination.consumer_state import ConsumerState
from sammi_services.coordination.processor import Processor
from sammi_services.coordination.read_scheduler import ReadScheduler
from sammi_services.coordination.worker import Worker
from sammi_services.runtime import metrics
from sammi_services.store.cameras import Camera
from sammi_services.store.checkpoints import Checkpoint
from sammi_services.store.connection import RedisUnavailableError
from sammi_services.store.live import read_watched_cameras
from sammi_services.store.replication import ROLLBACKS
from sammi_services.store.streams import Entry, read_after

COMMIT_TIMEOUT_SECONDS = 5  # after it, the commit stays pending and is sent again

log = structlog.get_logger()

type Batch[P: Processor] = list[tuple[ConsumerState[P], list[Entry]]]


class StreamConsumer[P: Processor]:
    """Used by `worker`, whose step calls `read_batch`, `process_batch` and `finish_batch`."""

    def __init__(
        self,
        worker: Worker[ConsumerState[P]],
        get_stream_key: Callable[[str], str],
        checkpoint_policy: CheckpointPolicy,
        *,
        flush_output: Callable[[], Awaitable[None]],
        after_commit: Callable[[Sequence[ConsumerState[P]]], Awaitable[None]] | None = None,
        wait_for_replicas: bool = False,
    ) -> None:
        """`flush_output` stores the processors' output, and is called before their checkpoints are committed.

        `after_commit` is called after every `commit`, with its states, whether or not Redis confirmed them. With
        `wait_for_replicas`, a requested commit is confirmed only after the replicas have it, or after their timeout.
        """
        self._worker, self._store, self._get_stream_key = worker, worker.store, get_stream_key
        self._read_scheduler, self._checkpoint_policy = ReadScheduler(), checkpoint_policy
        self._flush_output, self._after_commit, self._wait_for_replicas = flush_output, after_commit, wait_for_replicas
        self.watched_cameras: set[str] = set()  # those with an open live view
        self.batch_seconds = 0.0  # between reads of an unwatched camera, so that each returns several entries
        self._redis_failure_count = self._count_redis_failures()
        stages = "read", "work", "write", "commit"
        self._stage_durations = {stage: metrics.STAGE_DURATION.labels(worker.service, stage) for stage in stages}

    async def restore_camera(
        self,
        camera: Camera,
        fencing_token: int,
        checkpoint: Checkpoint,
        create_processor: Callable[[Camera, Checkpoint], P],
        reset_processor: Callable[[Camera, Checkpoint], Awaitable[P]],
    ) -> ConsumerState[P]:
        """Return the camera's state, with a processor from `create_processor`. Raises NewerFormatError.

        If `create_processor` raises another CheckpointError, `reset_processor` is used, and a commit is requested.
        """
        try:
            processor, is_corrupt = create_processor(camera, checkpoint), False
        except NewerFormatError:
            raise
        except CheckpointError as error:
            metrics.INVALID_CHECKPOINTS.labels(self._worker.service, "corrupt").inc()
            log.error("checkpoint is corrupt; resetting the state", camera=camera.config.id, error=str(error))
            processor, is_corrupt = await reset_processor(camera, checkpoint), True
        stream_key = self._get_stream_key(camera.config.id)
        state = ConsumerState(camera, fencing_token, processor, stream_key, checkpoint.serial)
        self._checkpoint_policy.schedule_first(state, has_checkpoint=bool(checkpoint.state) and not is_corrupt)
        if is_corrupt:
            state.request_commit()
        return state

    def reload_camera(self, state: ConsumerState[P]) -> None:
        """Discard `state`, so that the next tick restores the stored checkpoint and replays from it."""
        log.warning("Redis has lost writes; replaying from the stored checkpoint", camera=state.id)
        ROLLBACKS.inc()
        self._worker.drop_camera(state, "lost")

    async def refresh(self) -> None:
        """Update `watched_cameras`. Raises RedisUnavailableError."""
        self.watched_cameras = await read_watched_cameras(self._store)

    def has_unread_entries(self) -> bool:
        """Return whether the next step should start without delay."""
        states = self._worker.owned_cameras.values()
        return self._read_scheduler.has_deferred_cameras or any(state.read_state.is_behind for state in states)

    async def read_batch(self) -> Batch[P]:
        """Return the new entries of the cameras that the read scheduler selects, omitting cameras that have none."""
        now = time.monotonic()
        groups = self._read_scheduler.select_reads(self._worker.owned_cameras.values(), now)
        reads = [
            ({state.stream_key: state.processor.cursor.read_position for state in states}, count)
            for states, count in groups
        ]
        try:
            replies_by_stream = await read_after(self._store.volatile, reads)
        except RedisUnavailableError:  # the step continues, so that checkpoints still reach the durable Redis
            return []
        batch = []
        for states, max_count in groups:
            for state in states:
                replies = replies_by_stream.get(state.stream_key, ())
                state.read_state.record_read(now, len(replies), max_count)
                try:
                    if replies:
                        batch.append((state, [Entry.parse(reply) for reply in replies]))
                except NewerFormatError as error:
                    self._worker.quarantine_camera(state.id, str(error))
        if batch:
            self._stage_durations["read"].observe(time.monotonic() - now)
        return batch

    def process_batch(self, batch: Batch[P]) -> list[tuple[ConsumerState[P], Exception]]:
        """Run each camera's processor, and return the cameras whose processor raised. May run on another thread."""
        failures = []
        with self._stage_durations["work"].time():
            for state, entries in batch:
                try:
                    if state.processor.process(entries, state.camera, state.id in self.watched_cameras):
                        state.request_commit()
                except Exception as error:  # one camera's error must not stop the others
                    failures.append((state, error))
        return failures

    async def finish_batch(self, batch: Batch[P]) -> None:
        """Flush the output of a processed `batch`, which may be empty, and commit the checkpoints that are due."""
        worker, processed_at = self._worker, time.monotonic()
        if not worker.lease_table.has_valid_lease():
            return
        await self._flush_output()
        if batch:
            self._stage_durations["write"].observe(time.monotonic() - processed_at)
        wall_time, load_tracker = time.time(), worker.load_tracker
        for state, entries in batch:
            lag, read_state, last_entry = wall_time - entries[0].wall_time, state.read_state, entries[-1]
            state.counters.max_lag = max(state.counters.max_lag, lag)
            state.uncommitted_count += len(entries)
            state.uncommitted_since = state.uncommitted_since or processed_at
            backlog_seconds = min(lag, processed_at - read_state.caught_up_at)
            load_tracker.backlog_seconds = max(load_tracker.backlog_seconds, backlog_seconds)
            read_state.is_behind |= state.processor.cursor.read_position != last_entry.id
            batch_seconds = 0 if state.id in self.watched_cameras else self.batch_seconds
            read_state.schedule_next_read(last_entry, processed_at, wall_time - last_entry.wall_time, batch_seconds)
        self._schedule_early_after_redis_error()
        requested = [state for state, _ in batch if state.is_commit_requested and worker.is_current(state)]
        due = self._checkpoint_policy.select_due(worker.owned_cameras.values(), processed_at)
        await self.commit(list(dict.fromkeys(requested + due)))

    async def save(self, states: Sequence[ConsumerState[P]]) -> None:
        """Flush and commit `states` for a transfer. Raises RedisUnavailableError if a commit stays unconfirmed."""
        if not states:
            return
        await self._flush_output()
        await self.commit([state for state in states if state.uncommitted_count or state.pending_commit])
        if any(state.pending_commit for state in states if state.id in self._worker.owned_cameras):
            raise RedisUnavailableError("a checkpoint could not be stored")

    async def commit(self, states: Sequence[ConsumerState[P]]) -> None:
        """Commit `states`. A commit that Redis does not confirm stays pending, and is sent again unchanged."""
        started_at = time.monotonic()
        for state in states:
            try:
                if not state.is_blocked:
                    state.prepare_commit()
            except Exception as error:  # one camera's error must not stop the others
                log.exception("camera cannot be checkpointed", camera=state.id)
                self._worker.quarantine_camera(state.id, f"an internal error: {error!r}")
        commits = {state: state.pending_commit for state in states if state.pending_commit}
        if commits and self._worker.lease_table.has_valid_lease():
            replicate = self._wait_for_replicas and any(state.is_commit_requested for state in commits)
            commands = list(commits.values())
            replies = await self._store.durable.try_run(commands, timeout=COMMIT_TIMEOUT_SECONDS, replicate=replicate)
            for state, reply in zip(commits, replies, strict=True):
                self._handle_commit_reply(state, reply)
            self._stage_durations["commit"].observe(time.monotonic() - started_at)
        if self._after_commit:
            await self._after_commit(states)

    def _handle_commit_reply(self, state: ConsumerState[P], reply: object) -> None:
        if reply is None:  # a later owner has claimed the camera
            self._worker.drop_camera(state, "lost")
        elif reply == 0:  # the stored serial is not the expected one
            self.reload_camera(state)
        elif isinstance(reply, list):
            write_errors, processor_reply = reply
            for error in write_errors:
                log.error("Redis rejected a write of a commit", camera=state.id, error=error.decode())
            state.processor.confirm_commit(processor_reply)
            state.mark_committed()
            self._checkpoint_policy.schedule_next(state)
        elif not isinstance(reply, RedisUnavailableError):
            self._worker.quarantine_camera(state.id, f"Redis rejected its checkpoint: {reply}")

    def _schedule_early_after_redis_error(self) -> None:
        """Do not wait for recovery: if the volatile Redis is down, this process has the only copy of its progress."""
        failure_count = self._count_redis_failures()
        if self._redis_failure_count != failure_count:  # Redis may have lost stream entries or the latest checkpoints
            self._redis_failure_count = failure_count
            for state in self._worker.owned_cameras.values():
                self._checkpoint_policy.schedule_early(state)

    def _count_redis_failures(self) -> int:
        return self._store.volatile.failure_count + self._store.durable.failure_count
