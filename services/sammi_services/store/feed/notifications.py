"""Notification channels: an Apprise URL with a filter, a rate limit and an optional escalation delay."""

import re
import secrets
from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, ConfigDict, Field

from sammi.config.camera import Name
from sammi.config.rules import EventTypeName
from sammi.config.urls import MAX_URL_LENGTH, REDACTED, check_url
from sammi.errors import ConfigError
from sammi.event_types import ALARM_TYPES
from sammi_services.store.connection import Store
from sammi_services.store.feed.event_filter import EventFilter, Phase, Selection
from sammi_services.store.feed.subscribers import MAX_SUBSCRIBERS, StateName, SubscriberTable, get_state_name
from sammi_services.store.feed.subscriptions import Progress, read_subscription
from sammi_services.store.versioning import parse_versioned_json

VERSION = 1


def _check_apprise_url(url: str) -> str:
    url = url.strip()
    if not re.match(r"[A-Za-z0-9]{1,32}://.", url):
        raise ConfigError("expected an Apprise URL, such as mailtos://user:password@example.com or ntfys://topic")
    if len(url) > MAX_URL_LENGTH or not url.isprintable():
        raise ConfigError(f"a URL is limited to {MAX_URL_LENGTH} printable characters")
    return url


def _check_dashboard_url(url: str) -> str:
    url = check_url(url.partition("#")[0], ("http", "https"))  # the link that `sammi up` prints has a token after #
    if "@" in url or "?" in url:
        raise ConfigError("expected the dashboard's address, with no password or query")
    return url.rstrip("/")


class ChannelSettings(EventFilter):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)

    url: Annotated[str, AfterValidator(_check_apprise_url)] = Field(repr=False, description="An Apprise URL.")
    name: Name = Field("", description="A display name.")
    types: list[EventTypeName] = Field([], max_length=100, description="Only these types. By default, every alarm.")
    phases: list[Phase] = Field(["start"], max_length=100, description="Only these phases.")
    paused: bool = Field(False, description="Events wait, and are summarised once it is resumed.")
    picture: bool = Field(True, description="Whether to attach the picture, if the service accepts one.")
    burst: int = Field(5, ge=1, le=1000, description="The messages that may be sent without a delay.")
    interval: float = Field(60, ge=1, le=86400, description="Seconds between messages after a burst.")
    escalate_after: float = Field(
        0, ge=0, le=86400, description="If not 0, only alarms that nobody has reviewed after these seconds are sent."
    )
    dashboard_url: Annotated[str, AfterValidator(_check_dashboard_url)] | None = Field(
        None, description="The start of each link. By default, the address at which the channel was created."
    )

    def build_selection(self, tags_by_camera: Mapping[str, list[str]]) -> Selection:
        """Returns the filter with its tags resolved, and with the alarm types if `types` is empty."""
        event_filter = self.model_copy(update={"types": self.types or list(ALARM_TYPES)})
        return EventFilter.build_selection(event_filter, tags_by_camera)


class Channel(ChannelSettings):
    model_config = ConfigDict(extra="ignore")

    version: int = VERSION
    id: str = Field(default_factory=lambda: f"nc_{secrets.token_hex(8)}")
    service: str  # Apprise's name for it
    declared: bool = False
    created_at: str

    @property
    def redacted_url(self) -> str:
        """The scheme alone: depending on the service, a secret can be in any other part, even the host."""
        return f"{self.url.partition('://')[0]}://{REDACTED}"


class ChannelState(NamedTuple):
    channel: Channel
    progress: Progress
    name: StateName

    @property
    def is_failing(self) -> bool:
        """Whether the last message or test of an active channel failed."""
        return self.name in ("retrying", "failing")


@lru_cache(2 * MAX_SUBSCRIBERS)
def _parse_channel(record: bytes) -> Channel:
    return Channel.model_validate(parse_versioned_json("notification channel", record, VERSION))


CHANNELS = SubscriberTable("notifications", "notification channel", _parse_channel)


async def read_channel_state(store: Store, channel: Channel) -> ChannelState:
    """Returns `channel` with its progress. Raises NewerFormatError."""
    progress, is_leased = await read_subscription(store, channel.id)
    progress = progress or Progress()
    return ChannelState(channel, progress, get_state_name(channel.paused, progress, is_leased))


async def read_channel_states(store: Store) -> list[ChannelState]:
    """Returns the state of every channel, oldest first. Raises NewerFormatError."""
    return [await read_channel_state(store, channel) for channel in await CHANNELS.read_all(store)]
