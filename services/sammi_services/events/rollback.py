"""Detects durable writes that Redis acknowledged and then lost, as in a failover to a replica that was behind.

The remedy is to reload the camera: its stored outbox is relayed again, and its results are replayed from the stored
checkpoint, which yields the lost events with their original IDs.
"""

import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from sammi_services.coordination.worker import Worker
from sammi_services.events.camera_processor import EventsState
from sammi_services.events.outbox_relay import OutboxRelay
from sammi_services.store.cameras import find_missing_cameras
from sammi_services.store.checkpoints import read_serials
from sammi_services.store.deletion import mark_leftover_cameras
from sammi_services.store.feed.alarms import read_open_events_of_cameras

AUDIT_INTERVAL_SECONDS = 5  # an audit also follows every Redis error, but a failover behind a proxy may cause none
ORPHAN_CHECK_INTERVAL_SECONDS = 60  # between comparisons of the feed's open events with the rules'


class RollbackAuditor:
    def __init__(
        self, worker: Worker[EventsState], relay: OutboxRelay, reload_camera: Callable[[EventsState], None]
    ) -> None:
        self._worker, self._store, self._relay, self._reload_camera = worker, worker.store, relay, reload_camera
        self._next_audit_at = self._next_orphan_check_at = 0.0  # monotonic seconds
        self._audited_failure_count = worker.store.durable.failure_count
        self._has_marked_leftovers = False

    def is_due(self) -> bool:
        """Return whether AUDIT_INTERVAL_SECONDS have elapsed, or the durable Redis has failed, since the last audit."""
        has_new_failure = self._audited_failure_count != self._store.durable.failure_count
        return has_new_failure or time.monotonic() >= self._next_audit_at

    def request_orphan_check(self) -> None:
        """Make the next audit compare the feed's open events with the rules'."""
        self._next_orphan_check_at = 0

    async def run_audit(self) -> None:
        """Reload cameras whose checkpoint or relayed events are lost, and end orphaned events.

        Raises RedisUnavailableError.
        """
        try:
            await self._check_serials()
            await self._relay.relay_outboxes(self._list_confirmed_states())
            if time.monotonic() >= self._next_orphan_check_at and not self._store.volatile.last_error:
                await self._end_orphaned_events()
            if not self._has_marked_leftovers:
                await mark_leftover_cameras(self._store)
                self._has_marked_leftovers = True
        finally:
            self._next_audit_at = time.monotonic() + AUDIT_INTERVAL_SECONDS
            self._audited_failure_count = self._store.durable.failure_count

    def _list_confirmed_states(self) -> list[EventsState]:
        return [state for state in self._worker.owned_cameras.values() if not state.pending_commit]

    async def _check_serials(self) -> None:
        """Reload the cameras whose stored checkpoint is older than their last confirmed commit.

        The read waits for replicas, so a missing replica is reported even while there are no events.
        """
        states = self._list_confirmed_states()
        serials = await read_serials(self._store.durable, [state.id for state in states], self._worker.service)
        for state, serial in zip(states, serials, strict=True):
            if serial is not None and serial < state.serial:
                self._reload_camera(state)

    async def _end_orphaned_events(self) -> None:
        """The feed can have a start that a rolled-back camera does not reproduce, or lack an end that it has sent."""
        open_events: dict[str, list[dict[str, Any]]] = defaultdict(list)
        feed_events, other_cameras = await read_open_events_of_cameras(self._store, self._worker.owned_cameras)
        for feed_event in feed_events:
            open_events[feed_event.event["data"]["camera"]].append(feed_event.event)
        if await find_missing_cameras(self._store, other_cameras):
            self._has_marked_leftovers = False  # a failover may have undone a camera's creation
        self._next_orphan_check_at = time.monotonic() + ORPHAN_CHECK_INTERVAL_SECONDS
        for camera in open_events.keys() & self._worker.owned_cameras.keys():
            state = self._worker.owned_cameras[camera]
            is_caught_up = state.read_state.read_at and not state.read_state.is_behind
            if not is_caught_up or state.pending_commit or state.processor.events:
                self.request_orphan_check()  # the feed and the rules are not comparable yet
            elif state.processor.end_orphaned_events(open_events[camera]):
                state.request_commit()
