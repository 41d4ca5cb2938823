"""Named API tokens and dashboard sessions. Redis stores only the SHA-256 digests of their secrets."""

import hashlib
import json
import secrets
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, BaseModel, Field

from sammi.config.camera import Tag
from sammi.errors import SammiError
from sammi.timestamps import format_timestamp
from sammi_services.store import keys
from sammi_services.store.connection import Command, Store
from sammi_services.store.scripts import load_script
from sammi_services.store.versioning import parse_versioned_json

VERSION = 2  # version 1 has no `tags` or `expires_at`, so their defaults apply
MAX_TAGS = 100
MAX_TOKENS = 1000
MAX_SESSIONS = 200  # per token; a further session deletes the oldest
SESSION_SECONDS = 30 * 24 * 3600
SECRET_BYTES = 24  # random bytes in a secret; too many to guess, so a fast hash is sufficient
_DIGEST_LENGTH = 64  # hexadecimal digits; a session cookie starts with its token's digest

Role = Literal["admin", "viewer", "reader"]  # in descending order of privilege
TokenName = Annotated[
    str,
    Field(pattern=r"^\w[\w .@'-]{0,63}$", description="The user's name, which reviews record."),
    AfterValidator(str.strip),
]

_TOKENS = keys.build_site_key("tokens")  # hash: digest -> record
_NAMES = keys.build_site_key("token_names")  # hash: lower-case name -> digest
_SSO_SESSIONS = keys.build_site_key("users")  # sorted set: the digest of each single sign-on, by expiry in seconds

_CREATE_SCRIPT = load_script("tokens/create", MAX_TOKENS=MAX_TOKENS)
_REVOKE_SCRIPT = load_script("tokens/revoke")


class TokenRejectedError(SammiError):
    """A token cannot be created, because its name or secret is in use or reserved, or MAX_TOKENS exist."""


class Grant(BaseModel):
    """What a token permits."""

    role: Role
    tags: list[Tag] = Field([], max_length=MAX_TAGS, description="Only cameras with one of these. By default, all.")
    expires_at: Annotated[datetime, AfterValidator(lambda value: value.replace(tzinfo=value.tzinfo or UTC))] | None = (
        Field(None, description="A time with no offset is in UTC. By default, the token does not expire.")
    )

    @property
    def is_expired(self) -> bool:
        """Whether `expires_at` has passed."""
        return self.expires_at is not None and self.expires_at <= datetime.now(UTC)

    def dump_grant(self) -> dict[str, object]:
        """Returns the fields of `Grant` as JSON data, without those of a subclass."""
        return self.model_dump(mode="json", include=set(Grant.model_fields))


class Token(Grant):
    name: str
    created_at: str
    created_by: str


class SsoSession(NamedTuple):
    token_digest: str
    token: Token
    expires_at: float  # Unix time in seconds


def hash_token(secret: str) -> str:
    """Returns the hexadecimal SHA-256 digest of `secret`."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def build_token(name: str, grant: Grant, created_by: str) -> Token:
    """Returns the record of a token that is created now."""
    fields = {"name": name, "created_at": format_timestamp(time.time()), "created_by": created_by}
    return Token.model_validate(grant.dump_grant() | fields)


async def create_token(
    store: Store, name: str, grant: Grant, created_by: str, secret: str | None = None
) -> tuple[Token, str]:
    """Returns the new token and its secret, which is random by default and is not stored. Raises TokenRejectedError."""
    if name.lower() in ("admin", "viewer"):
        raise TokenRejectedError(f"the name {name} is reserved for SAMMI_{name.upper()}_TOKEN; choose another")
    token = build_token(name, grant, created_by)
    secret = secret or f"sammi_{secrets.token_urlsafe(SECRET_BYTES)}"
    record = _encode_token(token)
    reply = await store.durable.call_script(_CREATE_SCRIPT, [_TOKENS, _NAMES], name.lower(), hash_token(secret), record)
    if reply == -2:
        raise TokenRejectedError(f"the secret of {name} belongs to another token; revoke that one or change the secret")
    if reply < 0:
        raise TokenRejectedError(f"the limit is {MAX_TOKENS} tokens; revoke one first")
    if not reply:
        raise TokenRejectedError(f"a token named {name} exists; revoke it or choose another name")
    return token, secret


async def create_user_token(store: Store, name: str, grant: Grant, lifetime_seconds: int) -> str:
    """Returns the digest of an unlisted token for one single sign-on. It has no secret, so only its session uses it."""
    token_digest = secrets.token_hex(_DIGEST_LENGTH // 2)
    record = _encode_token(build_token(name, grant, name))
    await store.durable.run(
        [
            ("ZREMRANGEBYSCORE", _SSO_SESSIONS, "-inf", time.time()),
            ("ZADD", _SSO_SESSIONS, time.time() + lifetime_seconds, token_digest),
            ("SET", _get_user_key(token_digest), record, "EX", lifetime_seconds),
        ]
    )
    return token_digest


async def list_sso_sessions(store: Store) -> list[SsoSession]:
    """Returns the single sign-ons that have not ended, in order of expiry. Raises NewerFormatError."""
    digests = [member.decode() for member in await store.durable.call("ZRANGE", _SSO_SESSIONS, 0, -1)]
    if not digests:
        return []
    reads: list[Command] = [("MGET", *map(_get_user_key, digests)), ("ZMSCORE", _SSO_SESSIONS, *digests)]
    return [
        SsoSession(digest, _parse_token(record), float(expires_at))
        for digest, record, expires_at in zip(digests, *await store.durable.run(reads), strict=True)
        if record and expires_at
    ]


async def revoke_sso_sessions(store: Store, token_digests: Sequence[str]) -> None:
    """Deletes the single sign-ons with these digests, of which there must be at least one. It ignores named tokens."""
    user_keys = map(_get_user_key, token_digests)
    await store.durable.run([("DEL", *user_keys), ("ZREM", _SSO_SESSIONS, *token_digests)])


async def find_token(store: Store, token_digest: str) -> Token | None:
    """Returns the token with that digest, or None. Raises NewerFormatError."""
    record = await store.durable.call("HGET", _TOKENS, token_digest)
    record = record or await store.durable.call("GET", _get_user_key(token_digest))
    return _parse_token(record) if record else None


async def list_tokens(store: Store) -> list[Token]:
    """Returns all tokens, sorted by name. Raises NewerFormatError."""
    tokens = map(_parse_token, await store.durable.call("HVALS", _TOKENS))
    return sorted(tokens, key=lambda token: token.name.lower())


async def revoke_token(store: Store, name: str) -> bool:
    """Deletes a token and its sessions. Returns whether it existed."""
    token_digest = await store.durable.call_script(_REVOKE_SCRIPT, [_TOKENS, _NAMES], name.lower())
    if token_digest:
        await store.durable.call("DEL", _get_sessions_key(token_digest.decode()))
    return bool(token_digest)


async def open_session(store: Store, token_digest: str, session_key: str, lifetime_seconds: int) -> str:
    """Returns a cookie value, valid only with `session_key` (which may be empty) and while the token exists."""
    cookie, key = f"{token_digest}.{secrets.token_urlsafe(SECRET_BYTES)}", _get_sessions_key(token_digest)
    await store.durable.run(
        [
            ("ZADD", key, time.time() + lifetime_seconds, hash_token(cookie + session_key)),
            ("ZREMRANGEBYRANK", key, 0, -MAX_SESSIONS - 1),
            ("EXPIRE", key, lifetime_seconds),
        ]
    )
    return cookie


async def find_session(store: Store, cookie: str, session_key: str) -> str | None:
    """Returns the digest of the token that opened the session, or None if the session is unknown or has expired."""
    token_digest = cookie[:_DIGEST_LENGTH]
    expires_at = await store.durable.call("ZSCORE", _get_sessions_key(token_digest), hash_token(cookie + session_key))
    return token_digest if expires_at and float(expires_at) > time.time() else None


async def close_session(store: Store, cookie: str, session_key: str) -> None:
    """Deletes the session, if it exists, and the token of its single sign-on, if it has one."""
    token_digest = cookie[:_DIGEST_LENGTH]
    if await store.durable.call("ZREM", _get_sessions_key(token_digest), hash_token(cookie + session_key)):
        await revoke_sso_sessions(store, [token_digest])


def _encode_token(token: Token) -> str:
    return json.dumps({"version": VERSION, **token.model_dump(mode="json")})


def _parse_token(record: bytes) -> Token:
    return Token.model_validate(parse_versioned_json("token", record, VERSION))


def _get_sessions_key(token_digest: str) -> str:
    """Sorted set: the digest of a cookie and its session key, scored by expiry time."""
    return keys.build_site_key(f"sessions:{token_digest}")


def _get_user_key(token_digest: str) -> str:
    """String: the token record of one single sign-on, which expires with it."""
    return keys.build_site_key(f"users:{token_digest}")
