"""The records of webhooks and of notification channels. Each has a subscription to the feed, named by its ID."""

import json
import time
from collections.abc import Callable
from typing import Annotated, Literal, Protocol

from pydantic import Field

from sammi.errors import SammiError
from sammi_services.store import encryption, keys
from sammi_services.store.connection import Store
from sammi_services.store.feed.subscriptions import VERSION as PROGRESS_VERSION
from sammi_services.store.feed.subscriptions import Progress, get_lease_key, get_progress_key
from sammi_services.store.scripts import load_script

MAX_SUBSCRIBERS = 64  # in each table

StateName = Literal["ok", "untried", "retrying", "failing", "disabled", "stopped", "paused"]
Declared = Annotated[bool, Field(description="Whether a config file created it.")]

_CREATE_SCRIPT = load_script("subscribers/create", MAX_SUBSCRIBERS=MAX_SUBSCRIBERS, PROGRESS_VERSION=PROGRESS_VERSION)
_REPLACE_SCRIPT = load_script("subscribers/replace")
_DELETE_SCRIPT = load_script("subscribers/delete")
_RECORD_TEST_SCRIPT = load_script("subscribers/record_test")


class SubscriberConflictError(SammiError):
    """The record was edited concurrently, or MAX_SUBSCRIBERS exist."""


class Subscriber(Protocol):
    version: int
    id: str
    url: str
    created_at: str

    def model_dump_json(self) -> str: ...


class SubscriberTable[Record: Subscriber]:
    """The hash `key_name`, from ID to record. Reads raise NewerFormatError; errors call a record `noun`."""

    def __init__(self, key_name: str, noun: str, parse_record: Callable[[bytes], Record]) -> None:
        self.key, self._noun, self._parse_plaintext = keys.build_feed_key(key_name), noun, parse_record

    def encode_record(self, record: Record) -> str:
        """Returns `record` as it is stored: encrypted as a whole, if there is a key."""
        plaintext = record.model_dump_json()
        ciphertext = encryption.encrypt_text(plaintext)
        return json.dumps({"version": record.version, "encrypted": ciphertext}) if ciphertext else plaintext

    def parse_record(self, encoded: bytes) -> Record:
        """Returns a stored record. Raises EncryptionKeyError and NewerFormatError."""
        ciphertext = json.loads(encoded).get("encrypted")
        return self._parse_plaintext(encryption.decrypt_text(ciphertext).encode() if ciphertext else encoded)

    async def read(self, store: Store, record_id: str) -> Record | None:
        """Returns the record, or None if it does not exist."""
        encoded = await store.durable.call("HGET", self.key, record_id)
        return self.parse_record(encoded) if encoded else None

    async def read_all(self, store: Store) -> list[Record]:
        """Returns every record, oldest first."""
        records = map(self.parse_record, await store.durable.call("HVALS", self.key))
        return sorted(records, key=lambda record: (record.created_at, record.id))

    async def create(self, store: Store, record: Record, cursor: str) -> None:
        """Stores a subscriber to the events after `cursor`. Raises SubscriberConflictError."""
        if not await self._call_script(store, _CREATE_SCRIPT, record.id, self.encode_record(record), cursor):
            raise SubscriberConflictError(f"the limit is {MAX_SUBSCRIBERS} {self._noun}s; delete one first")

    async def replace(self, store: Store, old: Record, new: Record) -> None:
        """Stores `new`, and cancels any retry delay. Raises SubscriberConflictError unless `old` is stored."""
        encoded = await store.durable.call("HGET", self.key, old.id)
        arguments = (old.id, encoded, self.encode_record(new), int(new.url != old.url))
        is_current = encoded and self.parse_record(encoded) == old
        if not is_current or not await self._call_script(store, _REPLACE_SCRIPT, *arguments):
            raise SubscriberConflictError(f"the {self._noun} was edited concurrently; try again")

    async def delete(self, store: Store, record_id: str) -> bool:
        """Deletes a record with its progress and failures. Returns whether it existed."""
        exists = await self.read(store, record_id) is not None
        return exists and await self._call_script(store, _DELETE_SCRIPT, record_id)

    async def record_test(self, store: Store, record_id: str, error: str | None) -> None:
        """Stores a test message's outcome as the last one. `error` is None if it was delivered."""
        await self._call_script(store, _RECORD_TEST_SCRIPT, record_id, error or "", time.time())

    def get_script_keys(self, record_id: str) -> list[str]:
        """Returns the keys that lua/include/subscriber.lua names."""
        key_builders = (get_progress_key, get_lease_key, get_failures_key, get_replays_key, get_camera_cursors_key)
        return [self.key, *(build_key(record_id) for build_key in key_builders)]

    async def _call_script(self, store: Store, source: str, record_id: str, *arguments: object) -> bool:
        return bool(await store.durable.call_script(source, self.get_script_keys(record_id), record_id, *arguments))


def get_state_name(is_paused: bool, progress: Progress, is_leased: bool) -> StateName:
    """Returns a subscriber's state. It is "ok" only if its last message was delivered and a replica serves it."""
    if is_paused:
        return "paused"
    if progress.is_disabled:
        return "disabled"
    if progress.tries:
        return "retrying"
    if progress.last_outcome == "delivered":
        return "ok" if is_leased else "stopped"
    return "failing" if progress.last_outcome == "failed" else "untried"


def get_camera_cursors_key(webhook_id: str) -> str:
    """Hash: camera with undelivered events -> the cursor that they follow."""
    return f"{get_progress_key(webhook_id)}:cameras"


def get_failures_key(webhook_id: str) -> str:
    """Hash: cursor -> the event and its error."""
    return f"{get_progress_key(webhook_id)}:failures"


def get_replays_key(webhook_id: str) -> str:
    """Sorted set: the cursors of failures to redeliver, zero-padded to sort in feed order."""
    return f"{get_progress_key(webhook_id)}:replays"
