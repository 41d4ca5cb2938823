"""The clock that gives a camera's stream entries their IDs."""

import time

# The maximum error of an event's time against the wall clock. A larger error updates the offset.
OFFSET_TOLERANCE_MS = 500


class StreamClock:
    """Milliseconds that start at the wall clock less `offset`, and then advance with the monotonic clock.

    A step of the wall clock changes only the offset, so it affects no stream ID, age or delay.
    """

    def __init__(self, offset: int) -> None:
        self._offset = offset
        self._epoch = (time.time() - time.monotonic()) * 1000 - offset

    def get_time(self) -> int:
        """Return this clock's time in milliseconds."""
        return int(self._epoch + time.monotonic() * 1000)

    def measure_offset(self) -> int:
        """Return the milliseconds to add to this clock's time to get the wall clock's."""
        measured_offset = round((time.time() - time.monotonic()) * 1000 - self._epoch)
        if abs(measured_offset - self._offset) > OFFSET_TOLERANCE_MS:
            self._offset = measured_offset if abs(measured_offset) > OFFSET_TOLERANCE_MS else 0
        return self._offset

    def advance_to(self, stream_id: int) -> int:
        """Move the clock forward to `stream_id` if it is behind. Return the milliseconds that it moved."""
        step_ms = max(stream_id - self.get_time(), 0)
        self._epoch += step_ms
        return step_ms
