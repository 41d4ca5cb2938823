"""Validation of URLs, and redaction of their secrets."""

import re
from collections.abc import Callable, Collection
from urllib.parse import urlsplit

from sammi.errors import ConfigError

CAMERA_SCHEMES = ("http", "https", "rtsp", "rtsps")
MAX_URL_LENGTH = 2048
REDACTED = "***"

# The user name is not redacted, unless it has no password: then it is treated as a token.
_USERINFO = re.compile(r"(?P<before>://(?:[^:/?#]*:(?=.*@))?+)(?P<secret>[^/?#]+)(?=@)")
# Foscam and Reolink cameras have the password in the query, and XMEye cameras in the path.
_PARAMETER = re.compile(
    r"(?P<before>(?<![a-z])(?P<name>[a-z]*(?:pas|pw|psw|secret|token|key|auth|sig|cred|session)[a-z0-9]*|p|code)=)"
    r"(?P<secret>[^&]+)",
    re.IGNORECASE,
)
_PATH_SEGMENT = re.compile(r"(?<=/)(?:\*\*\*|[\w.~-]{16,})(?=/|$)", re.ASCII)
# A segment is treated as a stream key if it has a long alphanumeric run, or often changes character class.
_ALPHANUMERIC_RUN = re.compile(r"[A-Za-z0-9]{16}")
_CLASS_CHANGE = re.compile(r"[a-z](?=[A-Z0-9])|[A-Z](?=[0-9])|[0-9](?=[A-Za-z])")
_MIN_KEY_CLASS_CHANGES = 4


def check_url(url: str, schemes: Collection[str] = CAMERA_SCHEMES) -> str:
    """Return `url` without surrounding spaces and with a lower-case scheme.

    Raises ConfigError if it is malformed, too long or has a scheme outside `schemes`. The message never quotes `url`,
    since a password may be anywhere in a malformed URL.
    """
    url = url.strip()
    scheme, _, rest = url.partition("://")
    if scheme.lower() not in schemes or not rest:
        raise ConfigError(f"a URL must start with {' or '.join(f'{name}://' for name in schemes)} and a host")
    if len(url) > MAX_URL_LENGTH:
        raise ConfigError(f"a URL is limited to {MAX_URL_LENGTH} characters")
    if not url.isprintable():
        raise ConfigError("the URL contains a line break or another control character; remove it")
    escaping_hint = "in a password, write / as %2F, ? as %3F, # as %23, @ as %40, [ as %5B and ] as %5D"
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        raise ConfigError(f"the URL's host or port is malformed; {escaping_hint}") from None
    if "#" in url or "@" in (parts.path + parts.query).partition("=")[0]:
        raise ConfigError(f"the URL has an unescaped # or @; {escaping_hint}")
    if not parts.hostname or port == 0 or not re.fullmatch(r"[\w.:%-]+", parts.hostname):
        raise ConfigError("the URL's host or port is missing or malformed")
    return f"{scheme.lower()}://{rest}"


def replace_secrets(url: str, replace: Callable[[str, str], str]) -> str:
    """Return a checked URL with `replace(name, secret)` for its password, stream keys and secret parameters."""

    def replace_stream_key(match: re.Match[str]) -> str:
        return replace("path_key", match[0]) if _is_stream_key(match[0]) else match[0]

    head, tail = _split_after_authority(url)
    head = _USERINFO.sub(lambda match: match["before"] + replace("login_password", match["secret"]), head)
    tail = _PARAMETER.sub(lambda match: match["before"] + replace(match["name"], match["secret"]), tail)
    path, separator, query = tail.partition("?")
    return head + _PATH_SEGMENT.sub(replace_stream_key, path) + separator + query


def redact_url(url: str) -> str:
    """Return a checked URL with `***` for each recognised secret, for an admin to read and edit."""
    return replace_secrets(url, lambda name, secret: REDACTED)


def redact_for_log(url: str) -> str:
    """Return a checked URL with `***` for its password and its whole path and query, any of which may be secret."""
    head, tail = _split_after_authority(url)
    return redact_url(head) + (f"/{REDACTED}" if tail.strip("/") else tail)


def restore_secrets(url: str, previous: str | None) -> str:
    """Return `url`, an edited copy of `redact_url(previous)`, with each `***` replaced by the secret in `previous`.

    Secrets are restored only for the same scheme, host and port, so that an edit cannot send them to another server.
    Raises ConfigError for a `***` that cannot be restored.
    """
    secrets_by_name: dict[str, list[str]] = {}

    def record_secret(name: str, secret: str) -> str:
        secrets_by_name.setdefault(name, []).append(secret)
        return secret

    def restore_secret(name: str, secret: str) -> str:
        if secret != REDACTED:
            return secret
        if not secrets_by_name.get(name):
            raise ConfigError(f"{REDACTED} is a redacted secret; enter the secret again for this address")
        return secrets_by_name[name].pop(0)

    if previous and get_origin(previous) == get_origin(url):
        replace_secrets(previous, record_secret)
    return replace_secrets(url, restore_secret)


def _is_stream_key(segment: str) -> bool:
    return (
        segment == REDACTED
        or bool(_ALPHANUMERIC_RUN.search(segment))
        or len(_CLASS_CHANGE.findall(segment)) >= _MIN_KEY_CLASS_CHANGES
    )


def _split_after_authority(url: str) -> tuple[str, str]:
    """Return `url` up to the end of its port, and the remainder."""
    end = url.find("://") + 3 + len(urlsplit(url).netloc)
    return url[:end], url[end:]


def get_origin(url: str) -> tuple[str, str | None, int | None]:
    """Return the scheme, host and port of a checked URL."""
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port
