"""Encrypts the stored secrets that are in plain text, or under an earlier key, and salts their digests."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from sammi.errors import NewerFormatError
from sammi_services.store import camera_records, encryption, keys
from sammi_services.store.applied_digests import CAMERA_DIGESTS, DECLARATION_DIGESTS
from sammi_services.store.connection import Store, build_script_command, parse_hash
from sammi_services.store.feed.notifications import CHANNELS
from sammi_services.store.feed.webhooks import WEBHOOKS
from sammi_services.store.scripts import load_script

_REPLACE_SCRIPT = load_script("encryption/replace_record")
# Hash key -> the function that returns one of its records under the current key.
_REENCODERS: dict[str, Callable[[bytes], bytes | str]] = {
    keys.CAMERAS: lambda record: camera_records.encode_record(camera_records.decode_record(record)),
    WEBHOOKS.key: lambda record: WEBHOOKS.encode_record(WEBHOOKS.parse_record(record)),
    CHANNELS.key: lambda record: CHANNELS.encode_record(CHANNELS.parse_record(record)),
    CAMERA_DIGESTS.key: lambda record: CAMERA_DIGESTS.encode_record(CAMERA_DIGESTS.parse_record(record)),
    DECLARATION_DIGESTS.key: lambda record: DECLARATION_DIGESTS.encode_record(DECLARATION_DIGESTS.parse_record(record)),
}
_DIGEST_KEYS = (CAMERA_DIGESTS.key, DECLARATION_DIGESTS.key)  # their records need salts even if there is no key


class _StoredRecord(NamedTuple):
    hash_key: str
    field: str
    encoded: bytes
    key_id: str | None  # None for plain text


async def check_keys(store: Store) -> None:
    """Raises EncryptionKeyError unless every stored secret's key is configured."""
    await _read_checked_records(store)


async def reencrypt_secrets(store: Store) -> int:
    """Returns the number of records that it rewrote. Replicas may call this concurrently, and during edits.

    Raises EncryptionKeyError, before any write, unless every stored secret's key is configured.
    """
    current_key_id, commands = encryption.get_current_key_id(), []
    for hash_key, field, encoded, key_id in await _read_checked_records(store):
        if key_id != current_key_id or (hash_key in _DIGEST_KEYS and not key_id):
            # An unreadable record is reported where it is used, and must not stop the service.
            with suppress(NewerFormatError, ValueError, encryption.EncryptionKeyError):
                if (new := _REENCODERS[hash_key](encoded)) != encoded:
                    commands.append(build_script_command(_REPLACE_SCRIPT, [hash_key], field, encoded, new))
    return int(sum(await store.durable.run(commands, timeout=60)))


async def _read_checked_records(store: Store) -> list[_StoredRecord]:
    records = []
    for hash_key in _REENCODERS:
        for field, encoded in parse_hash(await store.durable.call("HGETALL", hash_key, timeout=30)).items():
            ciphertext = json.loads(encoded).get("encrypted") if encoded.startswith(b"{") else None
            records.append(_StoredRecord(hash_key, field, encoded, ciphertext and encryption.parse_key_id(ciphertext)))
    for key_id in {record.key_id for record in records if record.key_id}:
        encryption.check_key_available(key_id)
    return records
