"""The alarms that have no review, whether or not they have ended.

The queue is an index of the feed, which the scripts that append, review and delete events maintain. It is rebuilt from
the feed if it is missing or has another format.
"""

from typing import NamedTuple

from sammi.event_types import ALARM_TYPES, TYPE_PREFIX
from sammi_services.store.connection import Store
from sammi_services.store.feed.append import KEYS, META, get_episode_field, load_feed_script
from sammi_services.store.feed.event_filter import Selection
from sammi_services.store.feed.query import FeedEvent, read_entries, read_page
from sammi_services.store.keys import build_feed_key

VERSION = 1
BATCH_SIZE = 500  # alarms per script call during a rebuild, which blocks Redis

_VERSION_FIELD = "queue_version"  # of META
_OBSOLETE_REVIEW_STREAM = build_feed_key("reviewed")  # earlier releases copied notes there, beyond retention's reach
_ALARM_STARTS = Selection(type_phases=frozenset(f"{TYPE_PREFIX}{name}:start" for name in ALARM_TYPES))

_READ_SCRIPT = load_feed_script("feed/read_queue", QUEUE_VERSION=VERSION, QUEUE_VERSION_FIELD=_VERSION_FIELD)
_UPDATE_SCRIPT = load_feed_script("feed/update_queue")


class QueuePage(NamedTuple):
    alarms: list[FeedEvent]  # start events, newest first
    total: int  # the length of the whole queue
    head: str  # the feed's last cursor at the time of the read


async def read_alarm_queue(store: Store, limit: int) -> QueuePage:
    """Returns the newest `limit` unreviewed alarms. Raises RedisUnavailableError."""
    while not (reply := await store.durable.call_script(_READ_SCRIPT, KEYS, limit)):
        await _rebuild_queue(store)
    head, total, cursors = reply
    return QueuePage(await read_entries(store, *(cursor.decode() for cursor in cursors)), total, head.decode())


async def _rebuild_queue(store: Store) -> None:
    """Indexes every retained alarm. It is idempotent, so replicas may call it concurrently."""
    cursor, has_more = None, True
    while has_more:
        alarms, cursor, has_more, _ = await read_page(store, _ALARM_STARTS, cursor, BATCH_SIZE, newest_first=True)
        arguments = [value for alarm in alarms for value in (get_episode_field(alarm.event), alarm.cursor)]
        await store.durable.call_script(_UPDATE_SCRIPT, KEYS, *arguments)
    await store.durable.run([("HSET", META, _VERSION_FIELD, VERSION), ("DEL", _OBSOLETE_REVIEW_STREAM)])
