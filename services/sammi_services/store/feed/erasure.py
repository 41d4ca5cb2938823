"""Deletes one camera's events in a period from the feed."""

from collections.abc import AsyncIterator, Container

from sammi.event_types import ALARM_TYPES, TYPE_PREFIX
from sammi_services.store.connection import Store
from sammi_services.store.explanations import erase_explanations
from sammi_services.store.feed.alarms import HISTORY_SUFFIX
from sammi_services.store.feed.append import (
    ENTRY_CONSTANTS,
    KEYS,
    get_camera_index_key,
    get_index_keys,
    load_feed_script,
    parse_event_time,
)
from sammi_services.store.feed.query import compute_id_range, read_entries

BATCH_SIZE = 200  # events per script call, which blocks Redis

_ERASE_SCRIPT = load_feed_script("feed/erase", HISTORY_SUFFIX=HISTORY_SUFFIX, **ENTRY_CONSTANTS)


async def erase_events(
    store: Store, camera: str, since: int, until: int, held_subjects: Container[str]
) -> AsyncIterator[int]:
    """Deletes the events from `since` to before `until`, in milliseconds, and yields the number in each batch.

    The events of open episodes and of `held_subjects` are retained.
    """
    start, stop = ("{}-{}".format(*stream_id) for stream_id in await compute_id_range(store, since, until))
    while entries := await store.durable.call("XRANGE", get_camera_index_key(camera), start, stop, "COUNT", BATCH_SIZE):
        cursors = [cursor.decode() for cursor, _ in entries]
        start = f"({cursors[-1]}"
        events = {
            entry.cursor: entry.event
            for entry in await read_entries(store, *cursors)
            if since <= parse_event_time(entry.event) < until and entry.event["subject"] not in held_subjects
        }
        if alarms := {
            event["subject"] for event in events.values() if event["type"].removeprefix(TYPE_PREFIX) in ALARM_TYPES
        }:
            await erase_explanations(store, camera, alarms)
        index_keys = {key for event in events.values() for key in get_index_keys(camera, event)}
        yield await store.durable.call_script(_ERASE_SCRIPT, [*KEYS, *index_keys], *events)
