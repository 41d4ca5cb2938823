"""Protection against token guessing: a minimum token strength, and a delay for failed authentication."""

import asyncio
import time

from prometheus_client import Counter

from sammi.errors import ConfigError

MIN_TOKEN_LENGTH = 20
MIN_DISTINCT_TRIGRAMS = 16  # rejects a token that reaches MIN_TOKEN_LENGTH by repeating a shorter string
FAILURE_BURST = 10  # failures that are answered without delay, so that a typing error costs nothing
FAILURE_INTERVAL_SECONDS = 0.5  # spacing of the responses to further failures
MAX_FAILURE_DELAY_SECONDS = 5.0  # bounds how long a failed request holds its connection

FAILURES = Counter("sammi_authentication_failures", "Requests with a wrong or revoked token")


def check_token_strength(token: str, origin: str = "the token") -> str:
    """Returns `token`. Raises ConfigError, which names `origin` and never the token, if it is short or repetitive."""
    stripped = token.strip()
    trigrams = {stripped[index : index + 3] for index in range(len(stripped) - 2)}
    if len(stripped) < MIN_TOKEN_LENGTH or len(trigrams) < MIN_DISTINCT_TRIGRAMS:
        raise ConfigError(
            f"{origin} is too weak: use at least {MIN_TOKEN_LENGTH} random characters, "
            "such as the output of `openssl rand -hex 24`"
        )
    return token


class FailureThrottle:
    """A leaky bucket that delays the responses to failed authentication.

    All clients share the bucket, so changing the source address gains nothing. Valid credentials never enter it,
    so no client can lock out another, even behind a proxy that gives all clients one address.
    """

    def __init__(self) -> None:
        self._empty_at = 0.0  # monotonic seconds

    def record_failure(self, now: float) -> float:
        """Counts a failure at monotonic time `now`. Returns the delay of its response, in seconds."""
        FAILURES.inc()
        burst_seconds = FAILURE_BURST * FAILURE_INTERVAL_SECONDS
        backlog_seconds = max(self._empty_at - now, 0) + FAILURE_INTERVAL_SECONDS
        backlog_seconds = min(backlog_seconds, burst_seconds + MAX_FAILURE_DELAY_SECONDS)
        self._empty_at = now + backlog_seconds
        return max(backlog_seconds - burst_seconds, 0)


_throttle = FailureThrottle()


async def delay_failed_authentication() -> None:
    """Counts a wrong token against this process's throttle, and waits until the 401 response is due."""
    await asyncio.sleep(_throttle.record_failure(time.monotonic()))
