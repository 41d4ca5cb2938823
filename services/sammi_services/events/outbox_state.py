"""A worker's view of one camera's outbox: which committed events are in the feed, and which may be deleted."""

import time
from collections import deque
from typing import Any

# Relayed events stay in the outbox within both limits, to be relayed again if a failover rolls back the feed.
RETENTION_SECONDS, RETENTION_EVENT_COUNT = 600, 500


class OutboxState:
    def __init__(self) -> None:
        self.unrelayed_entries: list[Any] = []  # stored entries that may not be in the feed yet
        self.relayed_number = 0  # of the last entry that is in the feed
        self._relay_times: deque[tuple[float, int]] = deque(maxlen=RETENTION_EVENT_COUNT)  # monotonic time, number
        self._trim_number = 0

    def mark_relayed(self, number: int) -> None:
        """Record that the feed has the entries up to `number`."""
        self.unrelayed_entries, self.relayed_number = [], number
        self._relay_times.append((time.monotonic(), number))
        self._trim_number = max(self._trim_number, number - RETENTION_EVENT_COUNT)

    def compute_trim_number(self) -> int:
        """Return the number of the last entry that may be deleted."""
        while self._relay_times and time.monotonic() - self._relay_times[0][0] > RETENTION_SECONDS:
            self._trim_number = max(self._trim_number, self._relay_times.popleft()[1])
        return self._trim_number
