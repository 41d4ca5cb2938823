"""A buffer of the latest events and reviews, read from Redis once for all SSE streams of a replica."""

import asyncio
import time
from collections import deque
from contextlib import suppress
from itertools import takewhile

from sammi_services.store.connection import Store
from sammi_services.store.feed.event_filter import Selection
from sammi_services.store.feed.query import (
    CursorExpiredError,
    FeedEvent,
    parse_cursor,
    read_feed_head,
    read_page,
    wait_for_events,
)

BUFFER_SIZE = 1000  # events; a stream that lags by more reads them from Redis
PAGE_SIZE = 200  # events per read from Redis
MAX_WAIT_SECONDS = 1.5  # bounds the interval between a stream's token checks while `run` is failing
READ_TIMEOUT_SECONDS = 1  # of a blocking read of the feed; idle streams wake at this interval
IDLE_SECONDS = 30  # without a stream for this long, a replica follows only the feed's head, and reads no event

_ALL_ENTRIES = Selection(includes_reviews=True)


class EventBroadcaster:
    """Buffers every event after `_start_cursor`, up to and including `head_cursor`."""

    def __init__(self, store: Store) -> None:
        self.head_cursor = ""
        self._store = store
        self._start_cursor = ""
        self._events: deque[FeedEvent] = deque()
        self._updated = asyncio.Event()
        self._requested, self._requested_at = asyncio.Event(), float("-inf")

    async def run(self) -> None:
        """Update the buffer until cancelled. Raises RedisUnavailableError; another call resumes from there."""
        while True:
            self._requested.clear()
            is_idle = time.monotonic() - self._requested_at > IDLE_SECONDS
            await (self._skip_to_head() if is_idle else self._read_events())
            self._updated.set()
            self._updated = asyncio.Event()
            if is_idle:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._requested.wait(), READ_TIMEOUT_SECONDS)
            else:
                await wait_for_events(self._store, self.head_cursor, READ_TIMEOUT_SECONDS)

    def get_events_after(self, cursor: str) -> list[FeedEvent] | None:
        """Return the events after `cursor`, oldest first, or None if `cursor` is outside the buffered range."""
        position, self._requested_at = parse_cursor(cursor), time.monotonic()
        self._requested.set()
        if not self.head_cursor or not parse_cursor(self._start_cursor) <= position <= parse_cursor(self.head_cursor):
            return None
        return list(takewhile(lambda event: parse_cursor(event.cursor) > position, reversed(self._events)))[::-1]

    async def wait_for_update(self) -> None:
        """Return after the next read from Redis, or after MAX_WAIT_SECONDS."""
        with suppress(TimeoutError):
            async with asyncio.timeout(MAX_WAIT_SECONDS):
                await self._updated.wait()

    async def _read_events(self) -> None:
        if self.head_cursor:
            with suppress(CursorExpiredError):
                page = await read_page(self._store, _ALL_ENTRIES, self.head_cursor, PAGE_SIZE)
                self._events.extend(page.events)
                self.head_cursor = page.next_cursor
                while len(self._events) > BUFFER_SIZE:
                    self._start_cursor = self._events.popleft().cursor
                return
        await self._skip_to_head()

    async def _skip_to_head(self) -> None:
        self.head_cursor = self._start_cursor = await read_feed_head(self._store)
        self._events.clear()
