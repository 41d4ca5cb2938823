"""One API replica's copy of the workers' statistics."""

import time

from sammi_services.coordination.status import StatusIndex
from sammi_services.store.connection import Store
from sammi_services.store.worker_stats import read_worker_stats

# Bounds the cost of reading, however many requests arrive. 10,000 cameras have 30,000 entries, which last one second.
ENTRIES_PER_SECOND = 30_000


class StatsCache:
    def __init__(self, store: Store) -> None:
        self._store, self._index, self._expires_at = store, StatusIndex([]), 0.0

    async def read_index(self) -> StatusIndex:
        """Return the statistics, whose maximum age is in proportion to their size. Raises RedisUnavailableError."""
        if (now := time.monotonic()) >= self._expires_at:
            worker_stats = await read_worker_stats(self._store.volatile)
            self._index = StatusIndex(worker_stats)
            self._expires_at = now + sum(len(stats.cameras) for stats in worker_stats) / ENTRIES_PER_SECOND
        return self._index
