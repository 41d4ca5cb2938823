"""Decides when a channel sends, and which events each message covers.

The channel's cursor advances only after a delivery. So events that wait for the rate limit, a retry or an escalation
delay need no queue of their own, and none is dropped.
"""

import asyncio
import math
import time
from contextlib import suppress
from typing import NamedTuple

import structlog
from prometheus_client import Counter

from sammi_services.jobs.notifications.messages import Message, MessageFormatter, select_pictured_event
from sammi_services.jobs.notifications.tasks import send_notification
from sammi_services.runtime.retry import compute_backoff_delay
from sammi_services.store import queues
from sammi_services.store.feed.alarms import read_review_history, read_reviews
from sammi_services.store.feed.notifications import CHANNELS, Channel
from sammi_services.store.feed.query import CursorExpiredError, FeedEvent, parse_cursor, read_page
from sammi_services.store.feed.subscriptions import EXPIRED_MESSAGE, Progress, Subscription
from sammi_services.store.tags import TagIndex

INITIAL_BACKOFF_SECONDS, MAX_BACKOFF_SECONDS = 5.0, 300  # the retry delay doubles between these
POLL_SECONDS = 0.5  # the longest delay before a due event or an edit is noticed
PAGE_SIZE = 500  # events per read of the feed
MAX_SUMMARY_EVENTS = 20_000  # bounds memory; further events go into the next message

ATTEMPTS = Counter("sammi_notification_attempts", "Attempts to send a notification", ["outcome"])

log = structlog.get_logger()


class _Batch(NamedTuple):
    events: list[FeedEvent]
    cursor: str  # every event up to this one is in `events` or needs no message


class NotificationDispatcher:
    def __init__(self, subscription: Subscription, tags: TagIndex, stop_requested: asyncio.Event) -> None:
        self._subscription, self._store = subscription, subscription.store
        self._tags, self._stop_requested = tags, stop_requested

    async def run(self) -> None:
        """Returns on a stop request, a pause or a deletion. Raises RedisUnavailableError."""
        while not self._stop_requested.is_set():
            channel = await CHANNELS.read(self._store, self._subscription.name)
            if not channel or channel.paused:
                return
            if not await self.send_next_message(channel):
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._stop_requested.wait(), POLL_SECONDS)

    async def send_next_message(self, channel: Channel) -> bool:
        """Makes one attempt if a message is due and allowed. Returns whether it did."""
        progress, now = await self._subscription.read_progress(), time.time()
        if progress.bucket_full_at > now + channel.burst * channel.interval:  # after an edit or a backward clock step
            await self._subscription.commit(bucket_full_at=now + channel.burst * channel.interval)
            return False
        token_count = channel.burst - math.ceil(max(progress.bucket_full_at - now, 0) / channel.interval)
        if token_count < 1 or 0 < progress.retry_at - now <= MAX_BACKOFF_SECONDS:
            return False
        try:
            batch = await self._read_due_events(channel, progress.cursor, now)
        except CursorExpiredError as error:
            log.error(EXPIRED_MESSAGE, channel=channel.id)
            message = MessageFormatter(channel, {}).format_notice("Notifications were lost", f"Some {EXPIRED_MESSAGE}.")
            await self._send_message(channel, progress, message, _Batch([], error.oldest_cursor))
            return True
        if not batch.events:
            if batch.cursor != progress.cursor:
                await self._subscription.commit(cursor=batch.cursor, tries=0, retry_at=0)
            return False
        if 1 < len(batch.events) <= token_count:
            batch = _Batch(batch.events[:1], batch.events[0].cursor)
        cameras = {name: camera.config for name, camera in (await self._tags.cameras.get_cameras()).items()}
        message = MessageFormatter(channel, cameras).format_events([event.event for event in batch.events])
        await self._send_message(channel, progress, message, batch)
        return True

    async def _read_due_events(self, channel: Channel, cursor: str, now: float) -> _Batch:
        selection = channel.build_selection(await self._tags.get_tags() if channel.tags else {})
        max_time_ms = 1000 * (now - channel.escalate_after) if channel.escalate_after else math.inf
        events: list[FeedEvent] = []
        while len(events) < MAX_SUMMARY_EVENTS:
            page = await read_page(self._store, selection, cursor, PAGE_SIZE)
            due = [event for event in page.events if parse_cursor(event.cursor)[0] <= max_time_ms]
            events += await self._select_unreviewed(due) if channel.escalate_after else due
            if len(due) < len(page.events):
                return _Batch(events, due[-1].cursor if due else cursor)
            cursor = page.next_cursor
            if not page.has_more:
                break
        return _Batch(events, cursor)

    async def _select_unreviewed(self, events: list[FeedEvent]) -> list[FeedEvent]:
        """Returns those of `events` that have no current review and were not dismissed."""
        reviews = await read_reviews(self._store, events)
        return [
            event
            for event in events
            if event.event["id"] not in reviews
            and all(entry.action != "dismissed" for entry in await read_review_history(self._store, event.event))
        ]

    async def _send_message(self, channel: Channel, progress: Progress, message: Message, batch: _Batch) -> None:
        pictured_event = select_pictured_event([event.event for event in batch.events]) if batch.events else None
        queue = queues.RETRY_QUEUE if progress.tries else queues.NOTIFICATION_QUEUE
        error = await queues.run_delivery_job(
            self._store, queue, send_notification, channel.id, *message, pictured_event
        )
        now = time.time()
        ATTEMPTS.labels("retried" if error else "delivered").inc()
        is_edited = (await self._subscription.read_progress()).revision != progress.revision
        outcome = {} if is_edited else {"last_outcome": "failed" if error else "delivered"}
        if not error:
            await self._subscription.commit(
                cursor=batch.cursor,
                delivered=progress.delivered + len(batch.events),
                delivered_at=now,
                bucket_full_at=max(progress.bucket_full_at, now) + channel.interval,
                tries=0,
                retry_at=0,
                **outcome,
            )
        elif not is_edited:  # otherwise it is retried at once, with the new settings
            if not progress.tries:
                log.warning("a notification failed", channel=channel.id, error=error)
            retry_at = now + compute_backoff_delay(progress.tries + 1, INITIAL_BACKOFF_SECONDS, MAX_BACKOFF_SECONDS)
            await self._subscription.commit(
                tries=progress.tries + 1, retry_at=retry_at, error=error, error_at=now, **outcome
            )
