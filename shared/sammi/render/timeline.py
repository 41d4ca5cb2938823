"""The report's timeline. Its memory is bounded, because its resolution halves when the run exceeds its capacity."""

from collections import defaultdict

MIN_COLUMNS = 480  # after the resolution halves; the timeline has at most twice as many


class Timeline:
    """Times are non-decreasing seconds from the start of the run."""

    def __init__(self) -> None:
        self.column_seconds = 1 / 32
        self.activity: dict[int, float] = {}  # the maximum foreground fraction of each column
        self.lanes: dict[str, set[int]] = defaultdict(set)  # the marked columns of each lane

    def record_activity(self, seconds: float, fraction: float) -> None:
        """Record that `fraction` of the frame is foreground at `seconds`."""
        column = self._get_column(seconds)
        if fraction >= self.activity.get(column, 0):
            self.activity[column] = fraction

    def mark_span(self, lane: str, start: float, end: float) -> None:
        """Mark `lane` from `start` to `end`, in seconds."""
        last_column = self._get_column(end)
        self.lanes[lane].update(range(self._get_column(start), last_column + 1))

    def get_spans(self, lane: str) -> list[tuple[float, float]]:
        """Return the (start, end) seconds of each contiguous marked span of `lane`."""
        columns = self.lanes[lane]
        starts = sorted(column for column in columns if column - 1 not in columns)
        ends = sorted(column + 1 for column in columns if column + 1 not in columns)
        return [
            (start * self.column_seconds, end * self.column_seconds) for start, end in zip(starts, ends, strict=True)
        ]

    def _get_column(self, seconds: float) -> int:
        while seconds >= 2 * MIN_COLUMNS * self.column_seconds:
            self.column_seconds *= 2
            previous, self.activity = self.activity, {}
            for column, fraction in previous.items():
                self.activity[column // 2] = max(fraction, self.activity.get(column // 2, 0))
            for lane, columns in self.lanes.items():
                self.lanes[lane] = {column // 2 for column in columns}
        return int(seconds / self.column_seconds)
