"""Reads all the retained events of one episode."""

from typing import Any

from sammi_services.store.connection import Store
from sammi_services.store.feed.alarms import Episode
from sammi_services.store.feed.event_filter import Selection
from sammi_services.store.feed.query import CursorExpiredError, parse_cursor, read_page

PAGE_SIZE = 500  # events per read of the feed


async def read_episode_events(store: Store, episode: Episode) -> list[dict[str, Any]]:
    """Returns the episode's known events with every retained update between them, oldest first."""
    alarm, events = episode.requested.event, {event.cursor: event.event for event in episode.related}
    selection = Selection(frozenset([alarm["data"]["camera"]]), frozenset([f"{alarm['type']}:update"]))
    cursor, last_id = episode.related[0].cursor, parse_cursor(episode.related[-1].cursor)
    while parse_cursor(cursor) < last_id:
        try:
            page = await read_page(store, selection, cursor, PAGE_SIZE)
        except CursorExpiredError as error:
            if error.oldest_cursor == cursor:
                raise
            cursor = error.oldest_cursor
            continue
        events |= {event.cursor: event.event for event in page.events if event.event["subject"] == alarm["subject"]}
        if not page.has_more:
            break
        cursor = page.next_cursor
    return [events[cursor] for cursor in sorted(events, key=parse_cursor)]
