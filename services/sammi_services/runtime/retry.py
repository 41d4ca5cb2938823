"""Exponential backoff, and restarting of background loops."""

import asyncio
import random
from collections.abc import Awaitable, Callable

import structlog

from sammi.errors import SammiError

RESTART_DELAY_SECONDS = 1
_MAX_DOUBLINGS = 64  # keeps the power finite for any failure count

log = structlog.get_logger()


class TransientError(SammiError):
    """A dependency cannot serve a request now, and the service reports that through its readiness."""


def compute_backoff_delay(failure_count: int, initial_seconds: float, max_seconds: float, jitter: float = 0.0) -> float:
    """Return the seconds to wait after `failure_count` consecutive failures, counted from 1.

    The delay doubles from `initial_seconds` up to `max_seconds`, and is then shortened by a random fraction of at
    most `jitter`.
    """
    delay = min(initial_seconds * 2.0 ** min(failure_count - 1, _MAX_DOUBLINGS), max_seconds)
    return delay * (1 - jitter * random.random())


async def run_with_restart(
    name: str, loop: Callable[[], Awaitable[object]], should_stop: Callable[[], bool] = lambda: False
) -> None:
    """Call `loop` again each time that it returns or raises, until cancelled or `should_stop()` is true."""
    while not should_stop():
        try:
            await loop()
        except TransientError as error:
            log.debug("waiting for Redis", loop=name, error=str(error))
        except Exception:
            log.exception("a background loop failed and will restart", loop=name)
        if not should_stop():
            await asyncio.sleep(RESTART_DELAY_SECONDS)
