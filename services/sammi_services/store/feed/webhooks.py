"""Webhooks: their settings, their progress through the feed, and their failed events."""

import base64
import json
import re
import secrets
from collections.abc import Callable, Collection
from functools import lru_cache
from itertools import batched
from typing import Annotated, Any, Literal, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from sammi.config.camera import Name
from sammi.config.urls import check_url
from sammi.errors import ConfigError
from sammi_services.store.connection import Command, Store, parse_hash
from sammi_services.store.feed.event_filter import SubscriptionFilter
from sammi_services.store.feed.query import parse_cursor
from sammi_services.store.feed.subscribers import (
    MAX_SUBSCRIBERS,
    SubscriberTable,
    get_camera_cursors_key,
    get_failures_key,
    get_replays_key,
)
from sammi_services.store.feed.subscriptions import Progress
from sammi_services.store.scripts import load_script
from sammi_services.store.versioning import parse_versioned_json

VERSION = 3
MAX_HEADERS, MAX_HEADER_LENGTH = 20, 4096
MIN_SECRET_BYTES = 24  # as Standard Webhooks requires
MAX_FAILURES = 1000  # per webhook; at this count it retries indefinitely instead of listing more events as failed
MAX_RETIRED_SECRETS = 4  # bounds the length of the signature header
_EXPIRED_FIELD = "expired"  # the failure entry which reports that retention deleted events before they were sent

# SAMMI or its HTTP client sets these.
_RESERVED_HEADER = re.compile(
    r"webhook-.*|content-(?:type|length|encoding)|host|connection|transfer-encoding|upgrade|expect|te|trailer",
    re.IGNORECASE,
)

_REQUEST_REPLAY_SCRIPT = load_script("subscribers/request_replay")


def _check_headers(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]{1,128}", name, re.ASCII):
            raise ConfigError("a header's name must be letters, digits and hyphens, with no colon or space")
        if _RESERVED_HEADER.fullmatch(name):
            raise ConfigError(f"SAMMI sets the header {name} itself")
        if not (value.isascii() and value.isprintable()) or len(value) > MAX_HEADER_LENGTH:
            raise ConfigError(f"the value of {name} must be at most {MAX_HEADER_LENGTH} printable ASCII characters")
    if len(set(map(str.lower, headers))) < len(headers):
        raise ConfigError("two headers have the same name")
    return {name: value.strip() for name, value in headers.items()}


def _check_secret(secret: str) -> str:
    is_base64 = re.fullmatch(r"whsec_(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=)?", secret)
    if not is_base64 or len(base64.b64decode(secret.removeprefix("whsec_"))) < MIN_SECRET_BYTES:
        raise ConfigError("expected whsec_ followed by the output of `openssl rand -base64 32`")
    return secret


SigningSecret = Annotated[str, AfterValidator(_check_secret)]


class WebhookSettings(SubscriptionFilter):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)

    url: Annotated[str, AfterValidator(lambda url: check_url(url, ("http", "https")))] = Field(repr=False)
    name: Name = Field("", description="A display name.")
    headers: Annotated[dict[str, str], AfterValidator(_check_headers)] = Field(
        {}, max_length=MAX_HEADERS, repr=False, description="Added to each request. Responses show `***` as each value."
    )
    paused: bool = Field(False, description="Events wait, and are sent once it is resumed.")
    timeout: float = Field(10, ge=0.1, le=30, description="Seconds to wait for each response.")
    attempts: int = Field(5, ge=1, le=100, description="The minimum number of attempts before an event fails.")
    retry_for: float = Field(
        86400, ge=0, le=30 * 86400, description="The age in seconds at which an event fails if the endpoint is down."
    )
    concurrency: int = Field(
        8, ge=1, le=16, description="The maximum number of simultaneous requests, each for a different camera."
    )
    content_type: Literal["application/json", "application/cloudevents+json"] = Field(
        "application/json",
        description="A request that gets 400 or 415 as `application/json` is repeated with the CloudEvents type.",
    )

    @model_validator(mode="after")
    def _check_authorization(self) -> Self:
        if "authorization" in map(str.lower, self.headers) and "@" in urlsplit(self.url).netloc:
            raise ConfigError("give either a password in url or the header Authorization")
        return self


class Webhook(WebhookSettings):
    model_config = ConfigDict(extra="ignore")

    version: int = VERSION
    id: str = Field(default_factory=lambda: f"wh_{secrets.token_hex(8)}")
    secret: str = Field(repr=False)
    retired_secrets: dict[str, float] = Field({}, repr=False)  # secret -> Unix time until which it also signs
    declared: bool = False
    created_at: str


class DeliveryState(NamedTuple):
    webhook: Webhook
    progress: Progress
    is_leased: bool  # a replica holds its lease
    failure_count: int
    replay_count: int

    @property
    def is_failing(self) -> bool:
        """Whether an active webhook is retrying, or was disabled by its endpoint."""
        return not self.webhook.paused and (self.progress.tries > 0 or self.progress.is_disabled)


def generate_secret() -> str:
    """Returns a random signing secret in the Standard Webhooks format."""
    return f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"


def rotate_secret(webhook: Webhook, now: float, overlap_seconds: float) -> Webhook:
    """Returns `webhook` with a new secret. Its earlier secrets also sign, for at most `overlap_seconds` from `now`."""
    expiry_times = webhook.retired_secrets | {webhook.secret: now + overlap_seconds}
    retired = [(secret, min(expiry, now + overlap_seconds)) for secret, expiry in expiry_times.items()]
    unexpired = [(secret, expiry) for secret, expiry in retired if expiry > now]
    return webhook.model_copy(
        update={"secret": generate_secret(), "retired_secrets": dict(unexpired[-MAX_RETIRED_SECRETS:])}
    )


async def read_webhook_state(store: Store, webhook_id: str) -> DeliveryState | None:
    """Returns the webhook's state, or None if it does not exist. Raises NewerFormatError."""
    webhook = await WEBHOOKS.read(store, webhook_id)
    return (await _read_states(store, [webhook]))[0] if webhook else None


async def read_webhook_states(store: Store) -> list[DeliveryState]:
    """Returns the state of every webhook, oldest first. Raises NewerFormatError."""
    return await _read_states(store, await WEBHOOKS.read_all(store))


async def read_camera_cursors(store: Store, webhook_id: str) -> dict[str, str]:
    """Returns, for each camera with undelivered events, the cursor that they follow."""
    cursors = parse_hash(await store.durable.call("HGETALL", get_camera_cursors_key(webhook_id)))
    return {camera: cursor.decode() for camera, cursor in cursors.items()}


def build_camera_cursor_write(webhook_id: str, camera: str, cursor: str | None) -> Command:
    """Returns the command that stores a camera's `cursor`, or deletes it if that is None."""
    key = get_camera_cursors_key(webhook_id)
    return ("HSET", key, camera, cursor) if cursor else ("HDEL", key, camera)


async def read_failures(store: Store, webhook_id: str) -> list[dict[str, Any]]:
    """Returns the records that `build_failure_write` stored, oldest first. Raises NewerFormatError."""
    failures = map(_parse_failure, await store.durable.call("HVALS", get_failures_key(webhook_id)))
    return sorted(failures, key=lambda failure: parse_cursor(failure["cursor"]))


async def request_replay(store: Store, webhook_id: str, cursors: Collection[str]) -> int:
    """Queues the failed events at `cursors` for redelivery, and returns their number."""
    return int(
        await store.durable.call_script(_REQUEST_REPLAY_SCRIPT, WEBHOOKS.get_script_keys(webhook_id), *set(cursors))
    )


async def discard_failures(store: Store, webhook_id: str) -> None:
    """Deletes the webhook's failed events and its replay queue."""
    await store.durable.call("DEL", get_failures_key(webhook_id), get_replays_key(webhook_id))


async def erase_failures(store: Store, should_erase: Callable[[dict[str, Any]], bool]) -> None:
    """Deletes every webhook's failed events for whose CloudEvent `should_erase` is true. Raises NewerFormatError."""
    for webhook in await WEBHOOKS.read_all(store):
        failures = await read_failures(store, webhook.id)
        erased = [failure for failure in failures if failure["text"] and should_erase(json.loads(failure["text"]))]
        await store.durable.run([build_failure_delete(webhook.id, failure["cursor"]) for failure in erased])


async def read_next_replay(store: Store, webhook_id: str) -> tuple[dict[str, Any], Command] | None:
    """Returns the oldest failure that is queued for redelivery and the write that dequeues it, or None."""
    for member in await store.durable.call("ZRANGE", get_replays_key(webhook_id), 0, 0):
        dequeue_command = ("ZREM", get_replays_key(webhook_id), member.decode())
        cursor = "{}-{}".format(*parse_cursor(member.decode()))
        if record := await store.durable.call("HGET", get_failures_key(webhook_id), cursor):
            return _parse_failure(record), dequeue_command
        await store.durable.call(*dequeue_command)
    return None


def build_failure_write(
    webhook_id: str, cursor: str, text: str | None, error: str, attempts: int, failed_at: float
) -> Command:
    """Returns the write that lists an event as failed at Unix time `failed_at`.

    The event's `text` is stored too, so that it can be replayed after retention has deleted it. If `text` is None, the
    entry reports that events up to `cursor` expired.
    """
    record = {"version": VERSION, "cursor": cursor, "text": text, "error": error, "attempts": attempts, "at": failed_at}
    return ("HSET", get_failures_key(webhook_id), cursor if text else _EXPIRED_FIELD, json.dumps(record))


def build_failure_delete(webhook_id: str, cursor: str) -> Command:
    """Returns the write that removes the event at `cursor` from the failures."""
    return ("HDEL", get_failures_key(webhook_id), cursor)


async def _read_states(store: Store, webhooks: list[Webhook]) -> list[DeliveryState]:
    command_names = ("HGETALL", "EXISTS", "HLEN", "ZCARD")
    reads = [
        read
        for webhook in webhooks
        for read in zip(command_names, WEBHOOKS.get_script_keys(webhook.id)[1:5], strict=True)
    ]
    rows = batched(await store.durable.run(reads), len(command_names), strict=True)
    return [
        DeliveryState(webhook, Progress.from_reply(progress), bool(is_leased), failure_count, replay_count)
        for webhook, (progress, is_leased, failure_count, replay_count) in zip(webhooks, rows, strict=True)
    ]


@lru_cache(2 * MAX_SUBSCRIBERS)
def _parse_webhook(record: bytes) -> Webhook:
    fields = parse_versioned_json("webhook", record, VERSION)
    if fields["version"] == 1:  # format 1 sent one request at a time, which its endpoint may rely on
        fields |= {"concurrency": 1}
    return Webhook.model_validate(fields | {"version": VERSION})


def _parse_failure(record: bytes) -> dict[str, Any]:
    return parse_versioned_json("failed event", record, VERSION)


WEBHOOKS = SubscriberTable("webhooks", "webhook", _parse_webhook)
