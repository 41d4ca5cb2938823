"""The stored form of a camera's settings. Format 2 has the URL encrypted; a record without that is format 1."""

import json
from typing import Any

from sammi_services.store.encryption import decrypt_text, encrypt_text
from sammi_services.store.versioning import parse_versioned_json

VERSION = 2


def encode_record(settings: dict[str, Any]) -> bytes:
    """Returns the record of `settings`, which are JSON data. Raises EncryptionKeyError."""
    record = {"version": 1, "config": settings}
    if ciphertext := settings.get("url") and encrypt_text(settings["url"]):
        record = {"version": VERSION, "config": settings | {"url": None}, "encrypted": ciphertext}
    return json.dumps(record, sort_keys=True).encode()


def decode_record(record: bytes) -> dict[str, Any]:
    """Returns the settings in `record`. Raises NewerFormatError and EncryptionKeyError."""
    fields = parse_versioned_json("camera", record, VERSION)
    settings: dict[str, Any] = fields["config"]
    return settings | {"url": decrypt_text(fields["encrypted"])} if "encrypted" in fields else settings
