"""Delivers one webhook's events, in order within each camera and independently between cameras.

The dispatcher scans the feed once, and stores a cursor for each camera that has undelivered events. Each such
partition has its own retry delay and at most one request in flight, and partitions are served round-robin.
"""

import asyncio
import time
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import NamedTuple

import aiohttp
import structlog
from prometheus_client import Counter

from sammi_services.jobs.webhooks.http_client import MAX_RETRY_AFTER_SECONDS, DeliveryFailure, post_event
from sammi_services.runtime.retry import compute_backoff_delay
from sammi_services.store.connection import Command
from sammi_services.store.feed import webhooks
from sammi_services.store.feed.event_filter import Selection
from sammi_services.store.feed.query import CursorExpiredError, FeedEvent, parse_cursor, read_page, wait_for_events
from sammi_services.store.feed.subscriptions import EXPIRED_MESSAGE, VERSION, Subscription
from sammi_services.store.feed.webhooks import DeliveryState
from sammi_services.store.tags import TagIndex

INITIAL_BACKOFF_SECONDS, MAX_BACKOFF_SECONDS = 1.0, 60  # the retry delay doubles between these
POLL_SECONDS = 1.0  # the longest delay before an edit takes effect
SCAN_PAGE_SIZE = 500  # events per read of the feed

ATTEMPTS = Counter("sammi_webhook_attempts", "Attempts to deliver an event", ["outcome"])

log = structlog.get_logger()


@dataclass(eq=False)
class _Partition:
    """The undelivered events of one camera, or with no `camera`, the failed events that await a replay."""

    camera: str = ""
    cursor: str = ""
    attempt_count: int = 0  # failed attempts at the next event
    rejection_count: int = 0  # those of them that were rejections
    retry_at: float = 0  # on the monotonic clock
    served_at: float = field(default_factory=time.monotonic)  # or created, if it has had no request


class _Request(NamedTuple):
    event: FeedEvent
    revision: int  # of the webhook when the request started
    task: asyncio.Task[DeliveryFailure | None]
    dequeue_replay: Command | None
    earlier_attempt_count: int  # of a replayed event


class WebhookDispatcher:
    """One coroutine owns all state; only the HTTP requests and the wait for new events run concurrently."""

    _state: DeliveryState

    def __init__(
        self, subscription: Subscription, session: aiohttp.ClientSession, tags: TagIndex, stop_requested: asyncio.Event
    ) -> None:
        self._subscription, self._store, self._id = subscription, subscription.store, subscription.name
        self._session, self._tags, self._stop_requested = session, tags, stop_requested
        self._partitions: dict[str, _Partition] = {}
        self._replay_partition = _Partition()
        self._requests: dict[_Partition, _Request] = {}
        self._feed_waiter: asyncio.Task[None] | None = None
        self._throttled_until = 0.0  # on the monotonic clock
        self._writes: list[Command] = []  # for the next commit
        self._updates: dict[str, str | float] = {}  # progress fields for the next commit

    async def run(self) -> None:
        """Returns on a stop request, on a pause or deletion, or if Redis has lost commits.

        Raises RedisUnavailableError.
        """
        if not (state := await webhooks.read_webhook_state(self._store, self._id)):
            return
        self._state = state
        cursors = await webhooks.read_camera_cursors(self._store, self._id)
        self._partitions = {camera: _Partition(camera, cursor) for camera, cursor in cursors.items()}
        if 0 < (delay := state.progress.throttled_until - time.time()) <= MAX_RETRY_AFTER_SECONDS:
            self._throttled_until = time.monotonic() + delay
        try:
            while await self._refresh_state():
                await self._record_outcomes()
                if self._state.webhook.paused or self._stop_requested.is_set():
                    if not self._requests:
                        return
                    await asyncio.wait([request.task for request in self._requests.values()], timeout=POLL_SECONDS)
                    continue
                selection = self._state.webhook.build_selection(
                    await self._tags.get_tags() if self._state.webhook.tags else {}
                )
                has_unscanned_events = await self._scan_feed(selection)
                await self._start_requests(selection)
                if self._state.progress.tries and not (self._partitions or self._state.replay_count):
                    self._summarize_retries()  # `tries` may be from an earlier dispatcher, for events now excluded
                await self._commit()
                if not has_unscanned_events:
                    await self._wait_for_work()
        finally:
            tasks = [*(request.task for request in self._requests.values()), *filter(None, [self._feed_waiter])]
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _refresh_state(self) -> bool:
        state = await webhooks.read_webhook_state(self._store, self._id)
        if not state or state.progress.commit_count != self._state.progress.commit_count:
            return False
        if state.progress.revision != self._state.progress.revision:
            self._throttled_until = 0
            for partition in self._list_partitions():
                partition.retry_at = partition.rejection_count = 0
                if state.webhook.url != self._state.webhook.url:
                    partition.attempt_count = 0
        if not state.replay_count and self._replay_partition.attempt_count:  # the failures were discarded
            self._replay_partition.attempt_count = 0
            self._summarize_retries()
        self._state = state
        return True

    def _list_partitions(self) -> list[_Partition]:
        return [self._replay_partition, *self._partitions.values()]

    async def _scan_feed(self, selection: Selection) -> bool:
        """Creates a partition for each camera in the next page of events. Returns whether more pages follow."""
        scan_cursor = self._state.progress.scan_cursor
        try:
            page = await read_page(self._store, selection, scan_cursor, SCAN_PAGE_SIZE)
        except CursorExpiredError as error:
            self._record_expiry(error)
            self._updates["scan_cursor"] = error.oldest_cursor
            return True
        for event in page.events:
            if (camera := event.event["data"]["camera"]) not in self._partitions:
                self._partitions[camera] = _Partition(camera)
                self._set_cursor(self._partitions[camera], scan_cursor)
            scan_cursor = event.cursor
        if page.next_cursor != self._state.progress.scan_cursor:
            self._updates["scan_cursor"] = page.next_cursor
        return page.has_more

    async def _start_requests(self, selection: Selection) -> None:
        now, webhook = time.monotonic(), self._state.webhook
        if self._state.progress.is_disabled or now < self._throttled_until:
            return
        ready = [partition for partition in self._list_partitions() if partition.retry_at <= now]
        replay = None
        if self._state.replay_count and self._replay_partition in ready:
            replay = await webhooks.read_next_replay(self._store, self._id)
        replay_event = (
            FeedEvent.from_entry(replay[0]["cursor"].encode(), replay[0]["text"].encode()) if replay else None
        )
        # A camera's replayed events precede its newer ones, unless the replay is in a retry delay.
        blocked_camera = replay_event.event["data"]["camera"] if replay_event else None
        for partition in sorted(ready, key=lambda partition: partition.served_at):
            if len(self._requests) >= webhook.concurrency:
                break
            if partition in self._requests or partition.camera == blocked_camera:
                continue
            if partition.camera:
                await self._start_camera_request(partition, selection)
            elif replay and replay_event:
                self._start_request(partition, replay_event, replay[1], replay[0]["attempts"])

    async def _start_camera_request(self, partition: _Partition, selection: Selection) -> None:
        """Sends the partition's next event, or deletes the partition if it has none."""
        events: list[FeedEvent] = []
        if selection.cameras is None or partition.camera in selection.cameras:
            camera_selection = selection._replace(cameras=frozenset([partition.camera]))
            try:
                events = (await read_page(self._store, camera_selection, partition.cursor, 1)).events
            except CursorExpiredError as error:
                self._record_expiry(error)
                self._set_cursor(partition, error.oldest_cursor)
                return
        # An event past the scan cursor is left to the scan, which would otherwise enqueue it a second time.
        scan_cursor = str(self._updates.get("scan_cursor", self._state.progress.scan_cursor))
        if events and parse_cursor(events[0].cursor) <= parse_cursor(scan_cursor):
            self._start_request(partition, events[0])
            return
        del self._partitions[partition.camera]
        self._writes.append(webhooks.build_camera_cursor_write(self._id, partition.camera, None))
        if partition.attempt_count:
            self._summarize_retries()

    def _start_request(
        self, partition: _Partition, event: FeedEvent, dequeue_replay: Command | None = None, attempt_count: int = 0
    ) -> None:
        task = asyncio.create_task(post_event(self._session, self._state.webhook, event))
        self._requests[partition] = _Request(event, self._state.progress.revision, task, dequeue_replay, attempt_count)
        partition.served_at = time.monotonic()

    async def _wait_for_work(self) -> None:
        """Waits for a response, a new event or the end of a retry delay, for at most POLL_SECONDS."""
        if self._feed_waiter and self._feed_waiter.done():
            self._feed_waiter.result()
            self._feed_waiter = None
        if not self._feed_waiter:
            scan_cursor = self._state.progress.scan_cursor
            self._feed_waiter = asyncio.create_task(wait_for_events(self._store, scan_cursor, POLL_SECONDS))
        now = time.monotonic()
        deadlines = [self._throttled_until, *(partition.retry_at for partition in self._list_partitions())]
        timeout = min((deadline - now for deadline in deadlines if deadline > now), default=None)
        tasks = [self._feed_waiter, *(request.task for request in self._requests.values())]
        await asyncio.wait(tasks, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)

    async def _record_outcomes(self) -> None:
        """Commits the completed requests, so that a crash repeats at most one event per camera."""
        completed = [partition for partition, request in self._requests.items() if request.task.done()]
        for partition in completed:
            request = self._requests.pop(partition)
            if not (failure := request.task.result()):
                self._record_success(partition, request)
            elif request.revision == self._state.progress.revision:  # otherwise it is retried with the new settings
                self._record_failure(partition, request, failure)
        if completed:
            self._summarize_retries()
            await self._commit()

    def _record_success(self, partition: _Partition, request: _Request) -> None:
        ATTEMPTS.labels("delivered").inc()
        self._state.progress.delivered += 1
        self._updates |= {"delivered": self._state.progress.delivered, "delivered_at": time.time()}
        if request.revision == self._state.progress.revision:
            self._updates["last_outcome"] = "delivered"
        if request.dequeue_replay:
            self._writes.append(webhooks.build_failure_delete(self._id, request.event.cursor))
        self._advance_partition(partition, request)

    def _record_failure(self, partition: _Partition, request: _Request, failure: DeliveryFailure) -> None:
        now, event = time.time(), request.event
        partition.attempt_count += 1
        partition.rejection_count += failure.is_rejection
        self._updates |= {"error": failure.message, "error_at": now}
        delay = compute_backoff_delay(partition.attempt_count, INITIAL_BACKOFF_SECONDS, MAX_BACKOFF_SECONDS)
        if failure.retry_after_seconds or failure.status == HTTPStatus.TOO_MANY_REQUESTS:
            delay = max(delay, failure.retry_after_seconds)
            self._throttled_until = time.monotonic() + delay
            self._updates["throttled_until"] = now + delay
        if failure.status == HTTPStatus.GONE:
            self._updates["disabled_revision"] = request.revision
        elif self._is_final_attempt(partition, request, failure):
            ATTEMPTS.labels("failed").inc()
            log.warning("a webhook gave up on an event", webhook=self._id, cursor=event.cursor, error=failure.message)
            count, text = request.earlier_attempt_count + partition.attempt_count, event.text.decode()
            self._writes.append(webhooks.build_failure_write(self._id, event.cursor, text, failure.message, count, now))
            self._updates["last_outcome"] = "failed"
            self._state = self._state._replace(failure_count=self._state.failure_count + (not request.dequeue_replay))
            self._advance_partition(partition, request)
            return
        ATTEMPTS.labels("retried").inc()
        if not self._state.progress.tries:
            log.warning("a webhook request failed", webhook=self._id, error=failure.message)
        partition.retry_at = time.monotonic() + delay

    def _is_final_attempt(self, partition: _Partition, request: _Request, failure: DeliveryFailure) -> bool:
        webhook = self._state.webhook
        has_used_attempts = partition.attempt_count >= webhook.attempts
        if request.dequeue_replay:  # the event stays listed, and must not block the other replays
            return failure.is_rejection or (has_used_attempts and failure.status == HTTPStatus.INTERNAL_SERVER_ERROR)
        if self._state.failure_count >= webhooks.MAX_FAILURES:
            return False
        if failure.is_rejection:
            return partition.rejection_count >= webhook.attempts
        return has_used_attempts and time.time() - parse_cursor(request.event.cursor)[0] / 1000 >= webhook.retry_for

    def _advance_partition(self, partition: _Partition, request: _Request) -> None:
        partition.attempt_count = partition.rejection_count = 0
        if request.dequeue_replay:
            self._writes.append(request.dequeue_replay)
        else:
            self._set_cursor(partition, request.event.cursor)

    def _set_cursor(self, partition: _Partition, cursor: str) -> None:
        partition.cursor = cursor
        self._writes.append(webhooks.build_camera_cursor_write(self._id, partition.camera, cursor))

    def _record_expiry(self, error: CursorExpiredError) -> None:
        log.error(EXPIRED_MESSAGE, webhook=self._id)
        self._writes.append(
            webhooks.build_failure_write(self._id, error.oldest_cursor, None, EXPIRED_MESSAGE, 0, time.time())
        )

    def _summarize_retries(self) -> None:
        failing = [partition for partition in self._list_partitions() if partition.attempt_count]
        retry_at = max(min((partition.retry_at for partition in failing), default=0), self._throttled_until)
        self._updates["tries"] = max((partition.attempt_count for partition in failing), default=0)
        self._updates["retry_at"] = time.time() + retry_at - time.monotonic() if failing else 0

    async def _commit(self) -> None:
        if not (self._writes or self._updates):
            return
        progress = self._state.progress
        scan_cursor = str(self._updates.get("scan_cursor", progress.scan_cursor))
        self._updates |= {
            "version": VERSION,
            "scan_cursor": scan_cursor,
            "cursor": min(
                [scan_cursor, *(partition.cursor for partition in self._partitions.values())], key=parse_cursor
            ),
            "commit_count": progress.commit_count + 1,
        }
        await self._subscription.commit(*self._writes, **self._updates)
        self._state = self._state._replace(progress=progress.model_copy(update=self._updates))
        self._writes, self._updates = [], {}
