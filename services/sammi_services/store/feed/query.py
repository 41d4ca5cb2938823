"""Cursor pagination over the event feed. A cursor is a stream ID, and denotes the position after that entry."""

import json
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple

from sammi.errors import SammiError
from sammi_services.store import keys
from sammi_services.store.connection import Store, parse_hash
from sammi_services.store.feed.append import HOUR_MS, KEYS, SKEW, get_index_key, load_feed_script, parse_event_time
from sammi_services.store.feed.event_filter import ALL_EVENTS, Selection

CURSOR_PATTERN = r"^(0|[1-9][0-9]{0,14})-(0|[1-9][0-9]{0,14})$"
START_CURSOR = "0-0"
_MAX_ID_PART = 1 << 52  # exceeds both parts of any stream ID
_MIN_INDEXES_FOR_SCAN = 50  # a filter that needs this many indexes first tries a bounded scan of the feed
_SCAN_MIN_ENTRIES, _SCAN_ENTRIES_PER_RESULT = 50, 3  # that scan's bound; higher values help rarer filters
_CLOCK_TOLERANCE_MS = 5000  # between the clocks of a failed primary and its successor
_MAX_READS_PER_PAGE = 20  # bounds the work for a condition that has no index, such as a zone or an event's time
_MAX_REPEATED_READ_SIZE = 500  # entries; each further read for a page doubles in size up to this

_FIND_ENTRIES_SCRIPT = load_feed_script(
    "feed/find_entries", SCAN_MIN_ENTRIES=_SCAN_MIN_ENTRIES, SCAN_ENTRIES_PER_RESULT=_SCAN_ENTRIES_PER_RESULT
)
_READ_HEAD_SCRIPT = load_feed_script("feed/read_head")

type StreamId = tuple[int, int]  # milliseconds and sequence number


class CursorExpiredError(SammiError):
    """Events after the cursor have been deleted, or the cursor is not from this feed."""

    def __init__(self, message: str, oldest_cursor: str) -> None:
        super().__init__(message)
        self.oldest_cursor = oldest_cursor  # precedes all retained events


class FeedEvent(NamedTuple):
    cursor: str
    text: bytes  # the encoded CloudEvent, which is identical on every channel
    event: dict[str, Any]

    @classmethod
    def from_entry(cls, cursor: bytes, text: bytes) -> FeedEvent:
        """Returns the event for a stream entry's ID and `event` field."""
        return cls(cursor.decode(), text, json.loads(text))


class Page(NamedTuple):
    events: list[FeedEvent]
    next_cursor: str
    has_more: bool
    head: str  # the feed's last cursor at the time of the read


def parse_cursor(cursor: str) -> StreamId:
    """Returns the cursor's time in milliseconds and its sequence number, which sort in feed order."""
    time, _, sequence = cursor.partition("-")
    return int(time), int(sequence)


async def read_feed_head(store: Store) -> str:
    """Returns the cursor of the last event that was appended, or START_CURSOR."""
    return str((await store.durable.call_script(_READ_HEAD_SCRIPT, KEYS)).decode())


async def wait_for_events(store: Store, cursor: str, timeout: float) -> None:
    """Returns once the feed has an event after `cursor`, or after `timeout` seconds."""
    block_ms = round(timeout * 1000)
    await store.durable.call("XREAD", "COUNT", 1, "BLOCK", block_ms, "STREAMS", keys.FEED, cursor, timeout=timeout + 3)


async def read_page(
    store: Store,
    selection: Selection = ALL_EVENTS,
    cursor: str | None = None,
    limit: int = 100,
    newest_first: bool = False,
    since: int | None = None,
    until: int | None = None,
    camera_ranges: Mapping[str, tuple[str, str]] | None = None,
    filter_events: Callable[[list[FeedEvent]], Awaitable[list[FeedEvent]]] | None = None,
) -> Page:
    """Returns the events past `cursor`, with times from `since` up to but not including `until`, in milliseconds.

    In forward order, `next_cursor` also advances past unselected events, so a rare filter's cursor does not expire.
    `camera_ranges` gives each selected camera two cursors: only its events after the first, up to the second, match.
    `filter_events` returns those of a batch of events that match a further condition. The work for one page is bounded,
    so a page can be short or empty although `has_more` is true. Raises CursorExpiredError.
    """
    min_id, max_id = await compute_id_range(store, since, until)
    ranges = {
        camera: (parse_cursor(start), parse_cursor(end)) for camera, (start, end) in (camera_ranges or {}).items()
    }
    if ranges:
        min_id, max_id = max(min_id, min(ranges.values())[0]), min(max_id, max(end for _, end in ranges.values()))
    start_id, stop_id = (max_id, min_id) if newest_first else (min_id, max_id)
    events: list[FeedEvent] = []
    count, initial_head = limit + 1, None
    for _ in range(_MAX_READS_PER_PAGE):
        start = "{}-{}".format(*start_id)
        if cursor and (parse_cursor(cursor) <= max_id if newest_first else parse_cursor(cursor) >= min_id):
            start = "-" if newest_first and cursor == START_CURSOR else f"({cursor}"
        reply = await _find_entries(store, selection, int(newest_first), start, "{}-{}".format(*stop_id), count)
        head, entries = reply[0].decode(), reply[2]
        initial_head = initial_head or head
        if cursor and not newest_first:
            first_cursor, trimmed_cursor = (value and value.decode() for value in reply[1])
            _check_cursor(cursor, head, first_cursor, trimmed_cursor, 1000 * int(reply[3]))
        batch = [FeedEvent.from_entry(*entry) for entry in entries]
        selected = [feed_event for feed_event in batch if selection.matches(feed_event.event)]
        selected_cursors = {event.cursor for event in (await filter_events(selected) if filter_events else selected)}
        for feed_event in batch:
            id_range = ranges.get(feed_event.event["data"]["camera"])
            is_in_id_range = not id_range or id_range[0] < parse_cursor(feed_event.cursor) <= id_range[1]
            if feed_event.cursor in selected_cursors and is_in_id_range and _is_in_time_range(feed_event, since, until):
                if len(events) == limit:
                    return Page(events, cursor or START_CURSOR, True, initial_head)
                events.append(feed_event)
            cursor = feed_event.cursor
        if len(entries) < count:
            cursor = cursor or START_CURSOR
            return Page(events, cursor if newest_first else max(cursor, head, key=parse_cursor), False, initial_head)
        count = max(limit + 1 - len(events), min(2 * count, _MAX_REPEATED_READ_SIZE))
    return Page(events, cursor or START_CURSOR, True, initial_head or START_CURSOR)


async def read_entries(store: Store, *cursors: str) -> list[FeedEvent]:
    """Returns the events at `cursors`, omitting those that have been deleted."""
    replies = await store.durable.run([("XRANGE", keys.FEED, cursor, cursor) for cursor in cursors])
    return [FeedEvent.from_entry(cursor, parse_hash(fields)["event"]) for reply in replies for cursor, fields in reply]


async def _find_entries(store: Store, selection: Selection, *arguments: object) -> Any:
    cameras, type_phases = ([""] if values is None else list(values) for values in selection[:2])
    arguments = (*arguments, json.dumps(cameras), json.dumps(type_phases))
    should_scan = cameras == type_phases == [""] or len(cameras) * len(type_phases) >= _MIN_INDEXES_FOR_SCAN
    if should_scan and (reply := await store.durable.call_script(_FIND_ENTRIES_SCRIPT, KEYS, *arguments)):
        return reply
    index_keys = [get_index_key(camera, type_phase) for camera in cameras for type_phase in type_phases]
    return await store.durable.call_script(_FIND_ENTRIES_SCRIPT, [*KEYS, *index_keys], *arguments)


def _check_cursor(
    cursor: str, head: str, first_cursor: str | None, trimmed_cursor: str | None, server_time_ms: int
) -> None:
    """Raises CursorExpiredError unless reading can resume from `cursor`.

    A cursor between `head` and `server_time_ms` refers to an entry that a failover lost. It stays valid, because the
    lost events are relayed again with later IDs.
    """
    stream_id, oldest_cursor = parse_cursor(cursor), trimmed_cursor or START_CURSOR
    if stream_id < parse_cursor(oldest_cursor):
        raise CursorExpiredError("events after this cursor were deleted by retention", oldest_cursor)
    max_id = parse_cursor(head)
    if first_cursor:
        max_id = max(max_id, (server_time_ms + _CLOCK_TOLERANCE_MS, 0))
    if stream_id > max_id or (cursor != START_CURSOR and first_cursor and stream_id < parse_cursor(first_cursor)):
        message = "this cursor is not from this feed, or Redis has lost data since it was issued"
        raise CursorExpiredError(message, oldest_cursor)


def _is_in_time_range(feed_event: FeedEvent, since: int | None, until: int | None) -> bool:
    if since is None and until is None:
        return True
    time = parse_event_time(feed_event.event)
    return (since is None or time >= since) and (until is None or time < until)


async def compute_id_range(store: Store, since: int | None, until: int | None) -> tuple[StreamId, StreamId]:
    """Returns the minimum and maximum ID of an event with a time in this range."""
    start, end = max(since or 0, 0), _MAX_ID_PART if until is None else max(until, 0)
    min_time, max_time = start, end
    if since is not None or until is not None:
        for hour, skew_range in parse_hash(await store.durable.call("HGETALL", SKEW)).items():
            overlap_start, overlap_end = max(int(hour) * HOUR_MS, start), min((int(hour) + 1) * HOUR_MS, end)
            if overlap_start < overlap_end:
                min_skew, max_skew = map(int, skew_range.split())
                min_time, max_time = min(min_time, overlap_start + min_skew), max(max_time, overlap_end + max_skew)
    return (max(min_time, 0), 0), (max_time, _MAX_ID_PART)
