"""A thread pool for CPU-bound request work, which would otherwise block the event loop that also runs the rules."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

THREAD_COUNT = 2  # each thread competes with the event loop for the GIL; further work is queued

_executor = ThreadPoolExecutor(THREAD_COUNT, "api-executor")


async def run_in_executor[T, *Arguments](function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """Return `function(*arguments)`, computed in the thread pool. Its exceptions propagate."""
    return await asyncio.get_running_loop().run_in_executor(_executor, function, *arguments)
