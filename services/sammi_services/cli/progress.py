"""The progress display of `sammi analyze`."""

import math
import sys
import time
from typing import TextIO

lazy from tqdm import tqdm

BAR_INTERVAL_SECONDS = 0.1  # between redraws on a terminal
LOG_INTERVAL_SECONDS = 5  # between lines when standard error is not a terminal


def print_line(text: str, file: TextIO) -> None:
    """Print `text` above any progress bar, in one write, since other processes may share `file`."""
    if sys.stderr.isatty():
        tqdm.write(f"{text}\n", file, end="")
    else:
        file.write(f"{text}\n")
    file.flush()


class ProgressDisplay:
    """A progress bar on a terminal, and otherwise a periodic line on standard error."""

    def __init__(self, has_total: bool, quiet: bool) -> None:
        self._bar_format = "{desc} [{elapsed}]"
        if has_total:
            self._bar_format = "{percentage:3.0f}%|{bar}| {desc} [{elapsed}<{remaining}]"
        use_bar = sys.stderr.isatty() and not quiet
        self._bar = tqdm(total=1, bar_format=self._bar_format, leave=False, dynamic_ncols=True) if use_bar else None
        self._interval = math.inf if quiet else BAR_INTERVAL_SECONDS if use_bar else LOG_INTERVAL_SECONDS
        self._start_time = self._last_update_time = 0.0

    def update(self, frame_count: int, completed_fraction: float) -> None:
        """Show the progress, unless it was shown within the display's interval."""
        now = time.monotonic()
        if not self._start_time:  # the first batch includes loading the kernels, which would distort the estimate
            self._start_time = self._last_update_time = now
        if now - self._last_update_time < self._interval:
            return
        self._last_update_time, description, elapsed = now, f"{frame_count:,} frames", now - self._start_time
        if self._bar is not None:
            self._bar.n, self._bar.start_t = completed_fraction, time.time() - elapsed
            self._bar.set_description_str(description)
        else:
            line_format = self._bar_format.replace("|{bar}|", "")
            line = tqdm.format_meter(completed_fraction, 1, elapsed, prefix=description, bar_format=line_format)
            print(line, file=sys.stderr)

    def close(self) -> None:
        """Remove the bar from the terminal."""
        if self._bar is not None:
            self._bar.close()
