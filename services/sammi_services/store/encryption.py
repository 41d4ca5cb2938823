"""Encrypts stored secrets with Fernet. A ciphertext starts with its key's ID, so that a missing key can be named."""

import base64
import os
from functools import lru_cache
from pathlib import Path

lazy from cryptography import fernet
lazy from cryptography.hazmat.primitives.hashes import SHA256
lazy from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from sammi.errors import SammiError

KEY_VARIABLE, KEY_FILE_VARIABLE = "SAMMI_ENCRYPTION_KEY", "SAMMI_ENCRYPTION_KEY_FILE"
MIN_KEY_LENGTH = 32  # characters
_FERNET_KEY_BYTES, _KEY_ID_BYTES = 32, 4


class EncryptionKeyError(SammiError):
    """A key is invalid, or a stored secret needs one that is not configured. The record must not be overwritten."""


def encrypt_text(plaintext: str) -> str | None:
    """Returns `plaintext` encrypted with the first key, or None if there is no key. Raises EncryptionKeyError."""
    key_id = get_current_key_id()
    return key_id and f"{key_id}:{_get_ciphers()[key_id].encrypt(plaintext.encode()).decode()}"


def decrypt_text(ciphertext: str) -> str:
    """Returns the plaintext of a result of `encrypt_text`. Raises EncryptionKeyError."""
    key_id = parse_key_id(ciphertext)
    check_key_available(key_id)
    try:
        return _get_ciphers()[key_id].decrypt(ciphertext.partition(":")[2]).decode()
    except fernet.InvalidToken:
        raise EncryptionKeyError(f"a secret that is stored under the key with ID {key_id} is corrupt") from None


def parse_key_id(ciphertext: str) -> str:
    """Returns the ID of the key that encrypted `ciphertext`."""
    return ciphertext.partition(":")[0]


def get_current_key_id() -> str | None:
    """Returns the ID of the key that encrypts, or None if there is no key. Raises EncryptionKeyError."""
    return next(iter(_get_ciphers()), None)


def check_key_available(key_id: str) -> None:
    """Raises EncryptionKeyError unless a configured key has `key_id`."""
    if key_id not in (ciphers := _get_ciphers()):
        configured = f"the configured keys have the IDs {', '.join(ciphers)}" if ciphers else "no key is configured"
        raise EncryptionKeyError(
            f"stored secrets are encrypted under the key with ID {key_id}, and {configured}: "
            f"add that key to {_get_key_source()}. The stored secrets are unchanged"
        )


def _get_key_source() -> str:
    """Returns the key file's path, or KEY_VARIABLE if that is set or there is no file."""
    return (not os.environ.get(KEY_VARIABLE) and os.environ.get(KEY_FILE_VARIABLE)) or KEY_VARIABLE


def _get_ciphers() -> dict[str, fernet.Fernet]:
    source = _get_key_source()
    return _derive_ciphers(os.environ.get(source, "") if source == KEY_VARIABLE else _read_key_file(source), source)


@lru_cache(1)
def _read_key_file(path: str) -> str:
    try:
        return Path(path).read_text()
    except OSError as error:
        raise EncryptionKeyError(f"the key file {path} cannot be read: {error.strerror}") from None


@lru_cache(1)
def _derive_ciphers(text: str, source: str) -> dict[str, fernet.Fernet]:
    """Returns a cipher by key ID for each key in `text`, in order. Commas or white space separate them."""
    ciphers = {}
    for key in text.replace(",", " ").split():
        if len(key) < MIN_KEY_LENGTH:
            raise EncryptionKeyError(
                f"each key in {source} needs at least {MIN_KEY_LENGTH} random characters; use `openssl rand -hex 24`"
            )
        derived = HKDF(SHA256(), _FERNET_KEY_BYTES + _KEY_ID_BYTES, None, b"sammi secrets 1").derive(key.encode())
        ciphers[derived[_FERNET_KEY_BYTES:].hex()] = fernet.Fernet(
            base64.urlsafe_b64encode(derived[:_FERNET_KEY_BYTES])
        )
    return ciphers
