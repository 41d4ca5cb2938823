"""One camera's read timing: whether it is behind its stream, and when to poll it next."""

import time

from sammi_services.store.streams import Entry

SLOW_INTERVAL_SECONDS = 0.3  # a camera with longer frame intervals is not polled until its next frame is nearly due
EARLY_POLL_FRACTION = 0.85  # of a slow camera's frame interval, after which polling resumes
BATCH_FRAME_COUNT = 4  # a batch delay never exceeds the time in which this many frames arrive
IDLE_SECONDS = 5  # without a frame; the camera is then polled at MAX_POLL_DELAY_SECONDS
MAX_POLL_DELAY_SECONDS = 1


class ReadState:
    """All times are monotonic seconds."""

    def __init__(self) -> None:
        self.is_behind = False  # whether the stream may have unprocessed entries that were there at the last read
        self.caught_up_at = self.read_at = self.next_read_at = self._polled_at = 0.0
        self.entry_bytes = 0  # the data size of the last entry
        self._interval_seconds = 0.0  # between the last two entries
        self._last_frame_at = time.monotonic()

    def record_read(self, now: float, entry_count: int, max_count: int) -> None:
        """Record that a read of up to `max_count` entries returned `entry_count`."""
        self.is_behind = entry_count == max_count
        if not self.is_behind:
            self.caught_up_at = self.read_at
        self.read_at = self._polled_at = now
        if not entry_count and now - self._last_frame_at > IDLE_SECONDS:
            self.next_read_at = self.caught_up_at = self.read_at = now + MAX_POLL_DELAY_SECONDS

    def schedule_next_read(self, last_entry: Entry, now: float, lag_seconds: float, batch_seconds: float) -> None:
        """Postpone the next read until a slow camera's next frame is nearly due, or else by up to `batch_seconds`.

        A camera is slow if its last two intervals were long. A single long interval may be a pause.
        """
        previous_interval, self._interval_seconds = (
            self._interval_seconds,
            (last_entry.id - last_entry.previous_id) / 1000,
        )
        interval, self.entry_bytes = min(previous_interval, self._interval_seconds), len(last_entry.data)
        if last_entry.entry_type != "offline":
            self._last_frame_at = now
        if self.is_behind:
            return
        if interval > SLOW_INTERVAL_SECONDS:
            self.next_read_at = now + min(EARLY_POLL_FRACTION * interval - max(lag_seconds, 0), MAX_POLL_DELAY_SECONDS)
        else:
            self.next_read_at = self._polled_at + min(batch_seconds, BATCH_FRAME_COUNT * interval)
        if self.next_read_at > self.read_at:  # an intended delay is not a backlog
            self.caught_up_at = self.read_at = self.next_read_at

    def estimate_read_bytes(self, now: float, max_count: int) -> float:
        """Return the expected size of a read of up to `max_count` entries."""
        if self.is_behind or not self._interval_seconds:
            return self.entry_bytes * max_count
        return self.entry_bytes * min((now - self._polled_at) / self._interval_seconds, max_count)
