"""The stored digests of a config file's entries, as last applied.

A weak password could be guessed from its digest. The digest of a setting that can hold one is therefore salted, and a
record that has such a digest is encrypted if there is a key.
"""

import hashlib
import hmac
import json
import secrets
from collections.abc import Mapping
from typing import Any, NamedTuple

from sammi_services.store import keys
from sammi_services.store.encryption import decrypt_text, encrypt_text
from sammi_services.store.versioning import parse_versioned_json

WHOLE_RECORD = "(record)"  # names the only digest of a camera's version 1 record, which covers all its settings
SALT_BYTES = 16
_SECRET_SETTINGS = ("url", "headers", "secret", WHOLE_RECORD)
_SALT_SEPARATOR = ":"


class DigestTable(NamedTuple):
    """A hash of records. Each has `digests`, by setting, and may have other fields."""

    key: str
    record_name: str  # for error messages
    version: int

    def encode_record(self, fields: Mapping[str, Any]) -> bytes:
        """Returns the stored form of `fields`, which differs on each call. Raises EncryptionKeyError."""
        digests = fields["digests"]
        salted = {name: _salt_digest(digests[name]) for name in _SECRET_SETTINGS if name in digests}
        record = {**fields, "digests": digests | salted}
        if ciphertext := salted and encrypt_text(json.dumps(record)):
            record = {"encrypted": ciphertext}
        return json.dumps(record | {"version": self.version}).encode()

    def parse_record(self, record: bytes) -> dict[str, Any]:
        """Returns the fields of a record of any version. Raises NewerFormatError and EncryptionKeyError."""
        if not record.startswith(b"{"):
            return {"digests": {WHOLE_RECORD: record.decode()}}
        fields = parse_versioned_json(self.record_name, record, self.version)
        return json.loads(decrypt_text(fields["encrypted"])) if "encrypted" in fields else fields


# Version 1 of a camera's record is a bare digest. Its version 2, and version 1 of a declaration, have no salts.
CAMERA_DIGESTS = DigestTable(keys.APPLIED, "last applied config", 3)  # by camera ID
DECLARATION_DIGESTS = DigestTable(keys.build_site_key("declared"), "declaration", 2)  # by "section lower-case-name"


def matches_digest(stored: str, digest: str) -> bool:
    """Returns whether `stored`, which may be salted, was derived from `digest`."""
    salt, separator, _ = stored.partition(_SALT_SEPARATOR)
    return stored == (_salt_digest(digest, salt) if separator else digest)


def resolve_salted_digests(stored: Mapping[str, Any], current: Mapping[str, Any]) -> dict[str, Any]:
    """Returns `stored`, with each salted digest replaced by the unsalted one in `current` if it matches that."""
    names = (name for name in _SECRET_SETTINGS if name in stored and name in current)
    return {**stored, **{name: current[name] for name in names if matches_digest(stored[name], current[name])}}


def _salt_digest(digest: str, salt: str = "") -> str:
    if _SALT_SEPARATOR in digest:  # it is salted already
        return digest
    salt = salt or secrets.token_hex(SALT_BYTES)
    return salt + _SALT_SEPARATOR + hmac.new(salt.encode(), digest.encode(), hashlib.sha256).hexdigest()
