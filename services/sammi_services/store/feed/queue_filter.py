"""Reads the part of the alarm queue that belongs to some cameras."""

from collections.abc import Container
from itertools import batched

from sammi_services.store.connection import Store
from sammi_services.store.feed.alarm_queue import BATCH_SIZE, QueuePage, read_alarm_queue
from sammi_services.store.feed.append import QUEUE
from sammi_services.store.feed.query import read_entries


class AlarmQueueFilter:
    """Caches the camera of each queued alarm, since the queue stores only cursors."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._camera_by_cursor: dict[str, str] = {}

    async def read_page(self, camera_ids: Container[str], limit: int) -> QueuePage:
        """Returns the newest `limit` unreviewed alarms of `camera_ids`. Raises RedisUnavailableError."""
        head = (await read_alarm_queue(self._store, 1)).head  # also builds a missing queue
        cursors = [cursor.decode() for cursor in await self._store.durable.call("ZRANGE", QUEUE, 0, -1, "REV")]
        cached = self._camera_by_cursor
        camera_by_cursor = {cursor: cached[cursor] for cursor in cursors if cursor in cached}
        for batch in batched([cursor for cursor in cursors if cursor not in cached], BATCH_SIZE, strict=False):
            for alarm in await read_entries(self._store, *batch):
                camera_by_cursor[alarm.cursor] = alarm.event["data"]["camera"]
        self._camera_by_cursor = camera_by_cursor
        selected = [cursor for cursor in cursors if camera_by_cursor.get(cursor) in camera_ids]
        return QueuePage(await read_entries(self._store, *selected[:limit]), len(selected), head)
