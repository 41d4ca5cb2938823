"""Runs the rules on the owned cameras' results, and relays their events to the feed."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress

import structlog

from sammi.config.camera import CameraConfig
from sammi.errors import CheckpointError
from sammi.warm_up import warm_up_tracker
from sammi_services.coordination.checkpoint_policy import CheckpointPolicy
from sammi_services.coordination.stream_consumer import Batch, StreamConsumer
from sammi_services.coordination.worker import OwnershipChange, Worker
from sammi_services.events.action_log import Action
from sammi_services.events.camera_processor import FRAME_WORK, CameraProcessor, EventsState
from sammi_services.events.observer import ObserverSettings
from sammi_services.events.outbox_relay import OutboxRelay
from sammi_services.events.result_archiver import archive_committed_results, substitute_archived_results
from sammi_services.events.rollback import RollbackAuditor
from sammi_services.events.watchdog import Watchdog
from sammi_services.runtime import metrics
from sammi_services.runtime.settings import ServiceSettings
from sammi_services.store import keys
from sammi_services.store.cameras import Camera, find_missing_cameras
from sammi_services.store.checkpoints import Checkpoint, read_event_count
from sammi_services.store.connection import RedisUnavailableError, Store
from sammi_services.store.deletion import delete_live_stream
from sammi_services.store.dismissals import Dismissal, delete_dismissals, read_dismissals
from sammi_services.store.evidence.index import list_records
from sammi_services.store.feed.alarms import read_open_alarms
from sammi_services.store.feed.outbox import read_outbox, relay_events
from sammi_services.store.feed.query import read_feed_head
from sammi_services.store.generations import DELETIONS, Boundary, read_current_generation, record_deletion
from sammi_services.store.streams import flush_writers, read_last_id

# Of `checkpoint_seconds`. These checkpoints are small, and they carry the counts that the API returns.
CHECKPOINT_INTERVAL_FRACTION = 1 / 3
# With many cameras and no live view, a longer tick lets more events share one commit and one relay.
TICK_SECONDS_PER_CAMERA, MAX_TICK_SECONDS = 0.001, 0.1
DISMISSAL_POLL_SECONDS = 0.5  # the maximum delay of a dismissal
DISMISSAL_RETENTION_SECONDS = 600  # for which a request is applied again if a failover loses its end event

log = structlog.get_logger()


class EventsWorker(Worker[EventsState]):
    service = "events"
    idle_work = FRAME_WORK
    requires_volatile = False  # the API's alarms, history and sign-in need only the durable Redis

    def __init__(
        self,
        store: Store,
        settings: ServiceSettings,
        observer_settings: ObserverSettings | None = None,
        checkpoint_policy: CheckpointPolicy | None = None,
    ) -> None:
        """`observer_settings` default to the environment's. Raises ConfigError if those are invalid."""
        super().__init__(store, settings)
        self._observer_settings = observer_settings or ObserverSettings.from_environment(settings)
        self._relay = OutboxRelay(self, self._reload_camera)
        self.consumer = StreamConsumer(
            self,
            keys.get_results_key,
            checkpoint_policy or CheckpointPolicy(settings.checkpoint_seconds * CHECKPOINT_INTERVAL_FRACTION),
            flush_output=self._flush_live_results,
            after_commit=self._relay.complete_commits,
            wait_for_replicas=True,  # before events are relayed to the feed
        )
        self._auditor = RollbackAuditor(self, self._relay, self._reload_camera)
        self._watchdog = Watchdog(store)
        self._next_dismissal_poll_at = 0.0
        self._actions_of_lost_cameras: dict[str, list[Action]] = {}

    @property
    def runs_site_tasks(self) -> bool:
        """Whether the API in this process is to run them. One replica does, since a large site has many."""
        return self.membership.is_first_worker

    async def prepare(self) -> None:
        # Loading the kernels later would count as the cost of a camera's first frames, and limit its frame rate.
        await asyncio.to_thread(warm_up_tracker)

    async def acquire_camera(self, camera: Camera, fencing_token: int, checkpoint: Checkpoint) -> EventsState:
        state = await self.consumer.restore_camera(
            camera, fencing_token, checkpoint, self._create_processor, self._reset_processor
        )
        if not checkpoint.state:
            await self._initialize_history(state.processor)
        # The previous owner may have crashed between its commit and the relay.
        state.processor.outbox.unrelayed_entries = await read_outbox(self.store.durable, state.id)
        self._relay.schedule_completion(state)
        self._auditor.request_orphan_check()
        if actions := self._actions_of_lost_cameras.pop(state.id, None):
            state.processor.action_log.load(actions, state.processor.rules.sequence)
            state.processor.replay_actions()
            state.request_commit()
        return state

    def drop_camera(self, state: EventsState, change: OwnershipChange) -> None:
        if change == "lost" and self.is_current(state):
            action_log = state.processor.action_log
            self._actions_of_lost_cameras[state.id] = [*action_log.applied, *action_log.pending]
        super().drop_camera(state, change)

    async def run_step(self) -> bool:
        if self._auditor.is_due():
            with suppress(RedisUnavailableError):  # one shard's outage must not stop the cameras on the others
                await self._auditor.run_audit()
        if time.monotonic() >= self._next_dismissal_poll_at:
            with suppress(RedisUnavailableError):
                await self._apply_dismissals()
        if stalled := await self._watchdog.check_cameras(self.owned_cameras):
            for state in stalled:
                state.request_commit()
            await self.consumer.commit(stalled)
        batch = await self.consumer.read_batch()
        await substitute_archived_results(self.store.volatile, batch)
        if not self.lease_table.has_valid_lease():
            return False
        if batch:
            self._process_batch(batch)
        await self.consumer.finish_batch(batch)
        return bool(batch) and self.consumer.has_unread_entries()

    async def save_cameras(self, states: Sequence[EventsState]) -> None:
        await self.consumer.save(states)

    async def clean_up_camera(self, camera_id: str, fencing_token: int, checkpoint: Checkpoint) -> None:
        if checkpoint.state or await read_open_alarms(self.store, camera_id):  # a failover may have lost the state
            camera = Camera(CameraConfig(id=camera_id), 0, 0)
            await self._close_camera(await self.acquire_camera(camera, fencing_token, checkpoint))
        await delete_live_stream(self.store, camera_id)

    async def poll_peers(self) -> None:
        await self.consumer.refresh()
        camera_count = 0 if self.consumer.watched_cameras else len(self.owned_cameras)
        self.tick_seconds = min(max(TICK_SECONDS_PER_CAMERA * camera_count, Worker.tick_seconds), MAX_TICK_SECONDS)
        await archive_committed_results(self.store.volatile, self.owned_cameras.values())

    def _create_processor(self, camera: Camera, checkpoint: Checkpoint) -> CameraProcessor:
        return CameraProcessor(camera, checkpoint, self._observer_settings)

    async def _reset_processor(self, camera: Camera, corrupt_checkpoint: Checkpoint) -> CameraProcessor:
        """Return a processor with new rules, which continues the event sequence and ends the open alarms."""
        camera_id, durable = camera.config.id, self.store.durable
        try:
            processor = self._create_processor(camera, corrupt_checkpoint._replace(state=None))
        except CheckpointError:  # the cursor is corrupt too, and replaying stored results would repeat their events
            processor = self._create_processor(camera, Checkpoint(corrupt_checkpoint.serial, None, None))
            last_result_id = await read_last_id(self.store.volatile, keys.get_results_key(camera_id))
            processor.cursor.position = max(processor.cursor.position, last_result_id)
        processor.rules.sequence = await read_event_count(durable, camera_id)
        await self._initialize_history(processor)
        await relay_events(durable, {camera_id: await read_outbox(durable, camera_id)})
        processor.recover(await read_open_alarms(self.store, camera_id))
        return processor

    def _reload_camera(self, state: EventsState) -> None:
        self.consumer.reload_camera(state)

    async def _initialize_history(self, processor: CameraProcessor) -> None:
        """Start a camera that has no usable checkpoint after the last deleted camera with the same ID."""
        generation = await read_current_generation(self.store, processor.camera_id)
        processor.rules.sequence += generation.start.sequence
        for observer in processor.observers.values():
            await observer.initialize(self.store, generation)

    async def _close_camera(self, state: EventsState) -> None:
        """End a deleted camera's open events, relay them, and record where its history ends."""
        store, processor = self.store, state.processor
        await relay_events(store.durable, {state.id: processor.outbox.unrelayed_entries})
        processor.end_orphaned_events(await read_open_alarms(store, state.id))
        processor.close()
        reply = await store.durable.call(*state.prepare_commit())
        if not isinstance(reply, list):
            raise RedisUnavailableError(f"Redis rejected the last commit of deleted camera {state.id}")
        await relay_events(store.durable, {state.id: reply[1]})
        await processor.notify_observers(store)
        # A stall's alarm is dated after the last stream entry.
        alarm_times = [record.time for record in await list_records(store, state.id, None, 1)]
        end_time = round(
            min(max([state.position + 1000 * processor.rules.clock_offset, *alarm_times]), 1000 * time.time())
        )
        boundary = Boundary(await read_feed_head(store), end_time, processor.rules.sequence, state.position)
        await record_deletion(store, state.id, boundary)
        await store.durable.wait_for_replicas([keys.FEED, DELETIONS])  # the outbox is deleted next

    def _process_batch(self, batch: Batch[CameraProcessor]) -> None:
        for state, error in self.consumer.process_batch(batch):
            log.error("the rules failed", camera=state.id, exc_info=error)
            self.quarantine_camera(state.id, f"an internal error: {error!r}")
        frame_count = sum([entry.entry_type == "result" for _, entries in batch for entry in entries])
        metrics.FRAMES_RECEIVED.labels(self.service).inc(frame_count)
        metrics.FRAMES_PROCESSED.labels(self.service).inc(frame_count)

    async def _flush_live_results(self) -> None:
        states = self.owned_cameras
        if writers := [
            states[camera].processor.live_writer for camera in self.consumer.watched_cameras & states.keys()
        ]:
            await flush_writers(self.store.volatile, writers)
            for writer in writers:
                writer.pending.clear()  # late results are useless to a live view, so a failed write is not retried

    async def _apply_dismissals(self) -> None:
        self._next_dismissal_poll_at = time.monotonic() + DISMISSAL_POLL_SECONDS
        expired: list[Dismissal] = []
        unconfirmed: list[Dismissal] = []  # these expire if their camera has been deleted
        for dismissal in await read_dismissals(self.store):
            state = self.owned_cameras.get(dismissal.camera)
            if state and state.processor.rules.is_open(dismissal.subject):
                is_caught_up = state.read_state.read_at and not state.read_state.is_behind
                is_replaying = state.processor.action_log.pending and not is_caught_up
                # The confirmation of a pending commit would cancel the request for the next one.
                if not (is_replaying or state.pending_commit) and state.processor.dismiss(dismissal.subject):
                    state.request_commit()
            elif time.time() - dismissal.timestamp > DISMISSAL_RETENTION_SECONDS:
                is_committed = state and not (state.processor.events or state.pending_commit)
                (expired if is_committed else unconfirmed).append(dismissal)
        deleted_cameras = await find_missing_cameras(self.store, {dismissal.camera for dismissal in unconfirmed})
        expired += [dismissal for dismissal in unconfirmed if dismissal.camera in deleted_cameras]
        await delete_dismissals(self.store, expired)
