"""The base class of components that observe a camera's rules and add writes to its fenced commit.

After a failover an observer is rebuilt from its last committed `get_state()` and receives the same calls again, so
its counts stay exact, provided that it reads no clock.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from sammi.config.camera import CameraConfig
from sammi.result import FrameResult
from sammi.rules import Event, Rules
from sammi_services.runtime.settings import ServiceSettings
from sammi_services.store.analytics.settings import AnalyticsSettings
from sammi_services.store.connection import Command, Store
from sammi_services.store.evidence.settings import EvidenceSettings
from sammi_services.store.generations import Generation


class ObserverSettings(NamedTuple):
    service: ServiceSettings
    evidence: EvidenceSettings
    analytics: AnalyticsSettings

    @classmethod
    def from_environment(cls, service: ServiceSettings) -> Self:
        """Return `service` with the evidence and analytics variables. Raises ConfigError."""
        return cls(service, EvidenceSettings.from_environment(), AnalyticsSettings.from_environment())


class Observer:
    clip_range = (0, 0)  # the first and last ID of the frames that ingest must retain at their full rate

    def __init__(self, config: CameraConfig, settings: ObserverSettings, state: Any) -> None:
        """`state` is the last `get_state()`, with lists for tuples, or None. Raises CheckpointError."""
        self.config = config  # the camera's current config, without its source settings
        self.settings = settings

    @property
    def needs_commit(self) -> bool:
        """Whether the camera must be committed at the end of this step. It is False after `drain_writes`."""
        return False

    async def initialize(self, store: Store, generation: Generation) -> None:
        """Called before any other method if the camera was acquired without a usable checkpoint."""

    def on_frame(self, result: FrameResult, rules: Rules, events: Sequence[Event]) -> None:
        """Called after `rules.update(result)`, for every frame."""

    def on_interruption(self, timestamp: float, rules: Rules, events: Sequence[Event]) -> None:
        """Called after `rules.gap`, `offline` or `close`: the time from the last frame to the next is unobserved."""

    def on_reconfigure(self, timestamp: float, rules: Rules, events: Sequence[Event]) -> None:
        """Called after `rules.configure`, with `config` already updated."""

    def drain_writes(self) -> list[Command]:
        """Return, once, the commands for this commit. Each has one durable key, from `keys.build_camera_key`."""
        return []

    def get_state(self) -> Any:
        """Return plain data and arrays for the checkpoint. Called directly after `drain_writes`."""
        return None

    async def after_commit(self, store: Store) -> None:
        """Do the work that depends on committed writes. Must be idempotent, and short: the worker waits for it.

        Called after each commit and after the camera is acquired, and again later if it raises RedisUnavailableError.
        """
