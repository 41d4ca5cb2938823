"""A thread-pool map with one shared progress bar."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any

from tqdm import tqdm

ProgressCallback = Callable[[int], object]  # called with the number of frames just processed


def map_in_threads(
    function: Callable[[Any, ProgressCallback], Any], items: Iterable[Any], jobs: int, frame_count: int | None = None
) -> list[Any]:
    """Return `function(item, progress)` for each item, on `jobs` threads. An exception or Ctrl-C cancels them all."""
    cancelled = threading.Event()
    with tqdm(total=frame_count, unit=" frames", disable=None, leave=False) as bar, ThreadPoolExecutor(jobs) as pool:

        def report_progress(count: int) -> None:
            if cancelled.is_set():
                raise CancelledError
            bar.update(count)

        try:
            return list(pool.map(lambda item: function(item, report_progress), items))
        finally:
            cancelled.set()
