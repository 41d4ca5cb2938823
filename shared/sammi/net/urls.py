"""Request URLs that keep the percent-encoding of the configured URL."""

import re
from urllib.parse import quote, urlsplit

from yarl import URL

_LITERAL_CHARACTERS = "%/:?[]@!$&'()*+,;="  # RFC 3986's delimiters, and the escape character
_STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")


def build_request_url(url: str) -> URL:
    """Returns `url` for aiohttp, without its credentials and with its path and query as written.

    yarl would normalise `%2F` to `/`, which invalidates a signature over the URL. Here only characters
    that a request line cannot contain are encoded. Raises ValueError if the host or port is malformed.
    """
    parts = urlsplit(url)
    target = f"{parts.path}?{parts.query}" if parts.query else parts.path
    encoded_target = quote(_STRAY_PERCENT.sub("%25", target), _LITERAL_CHARACTERS, errors="surrogateescape")
    return URL(f"{URL(url).origin()}{encoded_target}", encoded=True)
