"""Thread-local scratch buffers. All cameras on a thread share them, so they stay in the CPU cache."""

import functools
import threading
from collections.abc import Callable

_MAX_CACHED_SHAPES = 16  # per thread; untouched pages of a buffer use no physical memory


def cache_per_thread[T](allocate: Callable[[int, int], T]) -> Callable[[int, int], T]:
    """Return a wrapper that calls `allocate(rows, columns)` once per thread and grid shape."""

    class ThreadCache(threading.local):
        def __init__(self) -> None:
            self.get = functools.lru_cache(_MAX_CACHED_SHAPES)(allocate)

    cache = ThreadCache()
    return lambda rows, columns: cache.get(rows, columns)
