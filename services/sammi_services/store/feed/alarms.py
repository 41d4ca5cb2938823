"""Open episodes and operators' reviews. An episode is the events that share a camera, type and subject."""

import json
import uuid
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, get_args

from pydantic import AliasChoices, BaseModel, Field

from sammi.errors import SammiError
from sammi.event_types import ALARM_TYPES, TYPE_PREFIX
from sammi_services.store.connection import Store, parse_hash
from sammi_services.store.feed.append import (
    ENTRY_CONSTANTS,
    IDS,
    KEYS,
    OPEN,
    REVIEWS,
    get_episode_field,
    get_index_keys,
    load_feed_script,
    parse_event_time,
)
from sammi_services.store.feed.event_filter import DETAIL_FIELDS, REVIEW_PHASE, REVIEW_TYPE
from sammi_services.store.feed.query import FeedEvent, parse_cursor, read_entries
from sammi_services.store.versioning import parse_versioned_json

VERSION = 1
MAX_HISTORY_BYTES = 1 << 20  # of one episode's review history
HISTORY_SUFFIX = " history"  # of the field beside the current review that stores the history, as JSON Lines

Verdict = Literal["acknowledged", "false_alarm"]

_READ_OPEN_SCRIPT = load_feed_script("feed/read_open")
_APPEND_REVIEW_SCRIPT = load_feed_script(
    "feed/append_review",
    HISTORY_SUFFIX=HISTORY_SUFFIX,
    MAX_HISTORY_BYTES=MAX_HISTORY_BYTES,
    REVIEW_PHASE=REVIEW_PHASE,
    **ENTRY_CONSTANTS,
)
_HISTORY_FULL_REPLY, _ALREADY_REVIEWED_REPLY = -1, -2


class ReviewHistoryFullError(SammiError):
    """The episode's review history has reached `MAX_HISTORY_BYTES`."""


class AlreadyReviewedError(SammiError):
    """The episode has a review, and the new one was conditional on there being none."""


class ReviewEntry(BaseModel):
    action: Literal["acknowledged", "false_alarm", "withdrawn", "dismissed"] = Field(
        validation_alias=AliasChoices("action", "verdict")
    )
    note: str
    by: str = Field(description="The name of the token that was used.")
    at: str


class Review(BaseModel):
    verdict: Verdict
    note: str
    by: str = Field(description="The name of the token that was used.")
    at: str
    camera: str
    type: str
    subject: str


class Episode(NamedTuple):
    requested: FeedEvent
    related: list[FeedEvent]  # its start, the requested event and its latest event, where they are retained
    is_open: bool


async def read_open_events(store: Store) -> tuple[list[FeedEvent], str]:
    """Returns the latest event of each open episode, newest first, and the feed's head cursor at that time."""
    head, records = await store.durable.call_script(_READ_OPEN_SCRIPT, KEYS)
    return _parse_open_records(records), head.decode()


async def read_open_events_of_cameras(store: Store, cameras: Container[str]) -> tuple[list[FeedEvent], set[str]]:
    """Returns the latest event of each open episode of `cameras`, newest first, and the other cameras that have one."""
    cameras_by_field = {field: field.split(b" ", 1)[0].decode() for field in await store.durable.call("HKEYS", OPEN)}
    fields = [field for field, camera in cameras_by_field.items() if camera in cameras]
    records = await store.durable.call("HMGET", OPEN, *fields) if fields else []
    other_cameras = {camera for camera in cameras_by_field.values() if camera not in cameras}
    return _parse_open_records(filter(None, records)), other_cameras


async def read_open_alarms(store: Store, camera: str) -> list[dict[str, Any]]:
    """Returns the latest CloudEvent of each of the camera's open episodes, newest first."""
    records: dict[str, bytes] = {}
    cursor = b""
    while cursor != b"0":  # a camera ID has no glob character
        cursor, fields = await store.durable.call("HSCAN", OPEN, cursor or 0, "MATCH", f"{camera} *", "COUNT", 10_000)
        records |= parse_hash(fields)
    return [feed_event.event for feed_event in _parse_open_records(records.values())]


async def find_episode(store: Store, event_id: str) -> Episode | None:
    """Returns the episode of the event with `event_id`, or None if that event is not retained."""
    events = await read_entries(store, *await _read_cursors(store, event_id))
    if not events or events[0].event["id"] != event_id:  # an open episode's latest event is exempt from retention
        open_events, _ = await read_open_events(store)
        events = [feed_event for feed_event in open_events if feed_event.event["id"] == event_id]
        return Episode(events[0], events, True) if events else None
    if open_record := await store.durable.call("HGET", OPEN, get_episode_field(events[0].event)):
        events += _parse_open_records([open_record])
    elif len(events) == 2 and events[0].event["data"]["phase"] == "update":  # only the start refers to the end
        end_cursors = (await _read_cursors(store, events[1].event["id"]))[1:]
        events += await read_entries(store, *end_cursors)
    events_by_id = {parse_cursor(feed_event.cursor): feed_event for feed_event in events}
    return Episode(events[0], [events_by_id[stream_id] for stream_id in sorted(events_by_id)], bool(open_record))


async def read_reviews(store: Store, events: Sequence[FeedEvent]) -> dict[str, Review]:
    """Returns the current review by event ID, for those of `events` that have one. Raises NewerFormatError."""
    fields = [get_episode_field(feed_event.event) for feed_event in events]
    records = await store.durable.call("HMGET", REVIEWS, *fields) if fields else []
    return {
        feed_event.event["id"]: Review.model_validate(parse_versioned_json("review", record, VERSION))
        for feed_event, record in zip(events, records, strict=True)
        if record
    }


async def read_review_history(store: Store, event: Mapping[str, Any]) -> list[ReviewEntry]:
    """Returns every review, withdrawal and dismissal of the event's episode, oldest first. Raises NewerFormatError."""
    field = get_episode_field(event)
    history, current = await store.durable.call("HMGET", REVIEWS, field + HISTORY_SUFFIX, field)
    lines = (history or current or b"").splitlines()
    return [ReviewEntry.model_validate(parse_versioned_json("review", line, VERSION)) for line in lines]


async def append_review(store: Store, episode: Episode, entry: ReviewEntry, requires_unreviewed: bool = False) -> bool:
    """Appends `entry` to the episode's history. A verdict or withdrawal also sets its review, and enters the feed.

    Returns False if the event is no longer retained. Raises ReviewHistoryFullError, and AlreadyReviewedError if
    `requires_unreviewed` is true and the episode has a review.
    """
    event, start = episode.requested.event, episode.related[0]
    review = build_review(event, entry) if entry.action in get_args(Verdict) else None
    review_event = _build_review_event(start.event, entry, review)
    is_alarm = event["type"].removeprefix(TYPE_PREFIX) in ALARM_TYPES and start.event["data"]["phase"] == "start"
    reply = await store.durable.call_script(
        _APPEND_REVIEW_SCRIPT,
        [*KEYS, *get_index_keys(event["data"]["camera"], review_event)],
        event["id"],
        get_episode_field(event),
        json.dumps({"version": VERSION, **entry.model_dump()}),
        json.dumps({"version": VERSION, **review.model_dump()}) if review else "",
        json.dumps(review_event, separators=(",", ":")),
        parse_event_time(review_event),
        start.cursor if is_alarm else "",
        int(requires_unreviewed),
    )
    if reply == _HISTORY_FULL_REPLY:
        raise ReviewHistoryFullError(
            f"the review history of this event has reached its limit of {MAX_HISTORY_BYTES} bytes"
        )
    if reply == _ALREADY_REVIEWED_REPLY:
        raise AlreadyReviewedError("the event already has a review")
    return bool(reply)


def build_review(event: Mapping[str, Any], entry: ReviewEntry) -> Review:
    """Returns the review that `entry` gives the CloudEvent `event`. Raises ValidationError if it has no verdict."""
    episode_fields = {"camera": event["data"]["camera"], "type": event["type"], "subject": event["subject"]}
    return Review.model_validate({"verdict": entry.action, **entry.model_dump(), **episode_fields})


def _build_review_event(event: Mapping[str, Any], entry: ReviewEntry, review: Review | None) -> dict[str, Any]:
    data = event["data"]
    return {
        **{name: event[name] for name in ("specversion", "source", "subject", "datacontenttype")},
        "id": str(uuid.uuid4()),
        "type": REVIEW_TYPE,
        "time": entry.at,
        "data": {
            "camera": data["camera"],
            "type": event["type"],
            "subject": event["subject"],
            "event": event["id"],
            **{name: data[name] for name in DETAIL_FIELDS if name in data},
            "by": entry.by,
            "review": review and review.model_dump(),
        },
    }


async def _read_cursors(store: Store, event_id: str) -> list[str]:
    cursors: bytes = await store.durable.call("HGET", IDS, event_id) or b""
    return cursors.decode().split()


def _parse_open_records(records: Iterable[bytes]) -> list[FeedEvent]:
    """Returns each record's latest event, newest first."""
    rows = (record.split(b" ", 3) for record in records)
    events = [FeedEvent.from_entry(cursor, text) for cursor, _, _, text in rows]
    return sorted(events, key=lambda feed_event: parse_cursor(feed_event.cursor), reverse=True)
