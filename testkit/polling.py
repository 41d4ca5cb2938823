"""Polling with timeouts that are long enough for a loaded machine."""

import asyncio
import inspect
import time


def wait_until(condition, timeout=90, description=None):
    """Return the first truthy value of `condition()`. Raise AssertionError after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, (
            f"timed out after {timeout} s waiting for {description or inspect.getsource(condition).strip()}"
        )
        time.sleep(0.05)
    return value


async def async_wait_until(condition, timeout=90):
    """Like `wait_until`, in a coroutine. `condition` may be async."""
    deadline = time.monotonic() + timeout
    while True:
        value = condition()
        if value := await value if inspect.isawaitable(value) else value:
            return value
        assert time.monotonic() < deadline, (
            f"timed out after {timeout} s waiting for {inspect.getsource(condition).strip()}"
        )
        await asyncio.sleep(0.02)
