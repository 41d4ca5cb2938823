"""Derives increasing timestamps from a recording's own, which may be missing, repeated or wrong."""

import statistics
from collections import deque
from collections.abc import Generator, Iterable
from itertools import islice

DEFAULT_FPS = 25.0
MIN_STEP_SECONDS = 0.002  # a smaller step is a muxer's way to keep timestamps increasing, and not a frame interval
MAX_STEP_SECONDS = 86400.0  # a larger step is a discontinuity of the source's clock
JUMP_SECONDS = 60.0  # a larger irregular step is accepted only if all the following timestamps agree with it
MAX_REGULAR_STEP_RATIO = 4  # a step of up to this many frame intervals is accepted with no lookahead
LOOKAHEAD_FRAMES = 12  # higher values correct longer runs of outliers, and hold more decoded frames in memory
MIN_ASSUMED_RUN_FRAMES = 10  # fewer consecutive frames without a usable timestamp are not counted in `assumed_count`
_INTERVAL_SAMPLE_COUNT = 15  # recent steps whose median is the frame interval


class FrameClock:
    """Gives each frame its seconds from the first frame.

    A timestamp is trusted if it advances and the following ones do not contradict it. Other frames are interpolated
    towards the next trusted timestamp, or follow at the usual frame interval if there is none.
    """

    def __init__(self) -> None:
        self.nominal_fps = DEFAULT_FPS  # applies until a step has been trusted
        self.assumed_count = 0  # frames that were timed by the frame interval alone
        self.has_timestamps = False  # whether any frame had a source timestamp
        self._steps: deque[float] = deque(maxlen=_INTERVAL_SAMPLE_COUNT)
        self._seconds = 0.0  # of the last frame
        self._offset: float | None = None  # from the source's clock to this one
        self._assumed_run_length = 0

    @property
    def interval(self) -> float:
        """The usual number of seconds between frames."""
        return statistics.median(self._steps) if self._steps else 1 / self.nominal_fps

    def assign_timestamps[T](self, frames: Iterable[tuple[T, float | None]]) -> Generator[tuple[T, float]]:
        """Yields each `(item, source timestamp in seconds or None)` of `frames` as `(item, seconds)`."""
        source = iter(frames)
        window = deque(islice(source, 1))
        is_first = True
        while window:
            timestamp = window[0][1]
            self.has_timestamps |= timestamp is not None
            step = self._get_step(timestamp)
            if is_first:
                is_first, self._offset = False, None if timestamp is None else -timestamp
            elif step and MIN_STEP_SECONDS <= step <= MAX_REGULAR_STEP_RATIO * self.interval:
                self._advance(step, is_trusted=True)
            elif self._offset is None:
                self._assume_interval(timestamp)
            else:
                window.extend(islice(source, LOOKAHEAD_FRAMES - len(window)))
                self._resolve_irregular_step([timestamp for _, timestamp in window])
            yield window.popleft()[0], round(self._seconds, 6)
            if not window:
                window.extend(islice(source, 1))

    def _get_step(self, timestamp: float | None) -> float | None:
        return None if timestamp is None or self._offset is None else timestamp + self._offset - self._seconds

    def _resolve_irregular_step(self, timestamps: list[float | None]) -> None:
        """Advances to the first frame of `timestamps`."""
        interval, steps = self.interval, [self._get_step(timestamp) for timestamp in timestamps]
        for index, step in enumerate(steps):
            min_step = (index + 1) * interval / 2 if index else MIN_STEP_SECONDS
            if step is None or not min_step <= step < MAX_STEP_SECONDS:
                continue
            if self._is_confirmed(step, [later for later in steps[index + 1 :] if later is not None], interval):
                self._advance(min(step / (index + 1), interval) if index else step, is_trusted=not index)
                return
        self._assume_interval(timestamps[0])

    def _is_confirmed(self, step: float, later_steps: list[float], interval: float) -> bool:
        if step < max(JUMP_SECONDS, MAX_REGULAR_STEP_RATIO * interval):
            return not any(0 < later < step - MIN_STEP_SECONDS for later in later_steps)
        if not later_steps or min(later_steps) < step:
            return False
        # If the only jump follows the first frame, that frame was the outlier.
        return bool(self._steps) or later_steps[0] - step > step / MAX_REGULAR_STEP_RATIO

    def _advance(self, step: float, *, is_trusted: bool) -> None:
        self._seconds += step
        self._assumed_run_length = 0
        if is_trusted:
            self._steps.append(step)

    def _assume_interval(self, timestamp: float | None) -> None:
        self._seconds += self.interval
        if timestamp is not None:
            self._offset = self._seconds - timestamp
        self._assumed_run_length += 1
        if self._assumed_run_length >= MIN_ASSUMED_RUN_FRAMES:
            self.assumed_count += MIN_ASSUMED_RUN_FRAMES if self._assumed_run_length == MIN_ASSUMED_RUN_FRAMES else 1
