"""Whether a worker can process cameras, and why not."""

from enum import Enum, auto
from typing import NamedTuple


class ReadinessState(Enum):
    READY = auto()
    STOPPING = auto()
    REDIS_UNAVAILABLE = auto()
    NO_LEASE = auto()


class Readiness(NamedTuple):
    state: ReadinessState
    error: str | None = None  # the message for /readyz; None if `state` is READY
