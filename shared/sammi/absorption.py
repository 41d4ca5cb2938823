"""Excludes outages and obstructions from the time that counts toward `absorb_after`."""

from dataclasses import dataclass, field

MIN_GAP_SECONDS = 5.0  # a shorter interval between two analysed frames always counts as observed
GAP_INTERVAL_RATIO = 4  # a gap is also this many times the previous interval, so a slow camera has none
MAX_INTERVAL_SECONDS = 300.0  # a longer interval is always a gap
MAX_GAPS = 64  # beyond this the two oldest are merged, which can only delay absorption


@dataclass(slots=True)
class AbsorptionClock:
    """Tracks the recent gaps between analysed frames. The field names are part of the detector's checkpoint."""

    last_timestamp: float | None = None
    last_interval: float = 0.0
    gaps: list[list[float]] = field(default_factory=list)  # [end timestamp, duration in seconds], oldest first

    def advance(self, timestamp: float, absorb_after: float) -> float:
        """Records an analysed frame. Returns the age in seconds that contains `absorb_after` observed seconds."""
        if self.last_timestamp is not None:
            interval = timestamp - self.last_timestamp
            if interval > min(max(MIN_GAP_SECONDS, GAP_INTERVAL_RATIO * self.last_interval), MAX_INTERVAL_SECONDS):
                self._add_gap(timestamp, interval)
            self.last_interval = interval or self.last_interval
        self.last_timestamp = timestamp
        age = absorb_after
        for index in range(len(self.gaps) - 1, -1, -1):
            end, duration = self.gaps[index]
            if timestamp - end >= age:
                del self.gaps[: index + 1]
                break
            age += duration
        return age

    def _add_gap(self, end: float, duration: float) -> None:
        self.gaps.append([end, duration])
        if len(self.gaps) > MAX_GAPS:
            self.gaps[1][1] += self.gaps[0][1]
            del self.gaps[0]
