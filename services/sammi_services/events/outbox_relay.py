"""Completes each commit: relays the camera's outbox to the feed, then notifies its observers."""

import asyncio
from collections.abc import Callable, Sequence

import structlog

from sammi_services.coordination.worker import Worker
from sammi_services.events.camera_processor import EventsState
from sammi_services.store.connection import RedisUnavailableError
from sammi_services.store.feed.outbox import FeedRollbackError, relay_events

log = structlog.get_logger()


class OutboxRelay:
    def __init__(self, worker: Worker[EventsState], reload_camera: Callable[[EventsState], None]) -> None:
        """`reload_camera` is called for a camera whose relayed events the feed has lost."""
        self._worker, self._reload_camera = worker, reload_camera
        self._incomplete: set[EventsState] = set()  # cameras whose last commit has not been completed

    def schedule_completion(self, state: EventsState) -> None:
        """Include `state` in the next `complete_commits`."""
        self._incomplete.add(state)

    async def complete_commits(self, states: Sequence[EventsState]) -> None:
        """Complete the confirmed commits of `states` and of earlier calls. Raises RedisUnavailableError."""
        worker = self._worker
        self._incomplete.update(states)
        if not self._incomplete or not worker.lease_table.has_valid_lease():
            return
        self._incomplete = set(filter(worker.is_current, self._incomplete))
        confirmed = [state for state in self._incomplete if not state.pending_commit]
        if any(state.processor.outbox.unrelayed_entries for state in confirmed):
            confirmed = await self.relay_outboxes(confirmed)
        notifications = (state.processor.notify_observers(worker.store) for state in confirmed)
        for state, error in zip(confirmed, await asyncio.gather(*notifications, return_exceptions=True), strict=True):
            if not isinstance(error, RedisUnavailableError):
                self._incomplete.discard(state)
                if error:
                    log.error("an observer failed", camera=state.id, exc_info=error)

    async def relay_outboxes(self, states: list[EventsState]) -> list[EventsState]:
        """Relay the outboxes of `states`, and return those that were not reloaded. Raises RedisUnavailableError."""
        while True:
            outboxes = {state.id: state.processor.outbox for state in states}
            entries = {camera: outbox.unrelayed_entries for camera, outbox in outboxes.items()}
            expected = {camera: outbox.relayed_number for camera, outbox in outboxes.items() if outbox.relayed_number}
            try:
                relayed_numbers = await relay_events(self._worker.store.durable, entries, expected)
                break
            except FeedRollbackError as error:
                for state in states:
                    if state.id in error.cameras:
                        self._reload_camera(state)
                states = [state for state in states if state.id not in error.cameras]
        for camera, outbox in outboxes.items():
            if camera in relayed_numbers:
                outbox.mark_relayed(relayed_numbers[camera])
        return states
