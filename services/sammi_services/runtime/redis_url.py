"""Parses Redis URLs: the schemes of redis-py, and `redis+sentinel://` or `rediss+sentinel://`."""

from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from redis.asyncio.connection import parse_url

DEFAULT_SENTINEL_PORT = 26379
_SENTINEL_SUFFIX = "+sentinel"


class RedisTarget(NamedTuple):
    options: dict[str, Any]  # redis-py pool options for data nodes; with Sentinel, the host and port are placeholders
    sentinels: list[dict[str, Any]]  # redis-py pool options for each Sentinel; empty for other schemes
    service_name: str  # the name under which the Sentinels monitor the primary


def parse_redis_url(url: str) -> RedisTarget:
    """Returns the connection options in `url`. Raises ValueError, whose message may quote the password.

    The Sentinel form is `redis+sentinel://[user:password@]host[:port][,host[:port]]/service[/db]`. Its credentials are
    for the data nodes. The query parameters `sentinel_username` and `sentinel_password` are for the Sentinels.
    """
    scheme, _, remainder = url.partition("://")
    if not scheme.endswith(_SENTINEL_SUFFIX):
        return RedisTarget(dict(parse_url(url)), [], "")
    scheme = scheme.removesuffix(_SENTINEL_SUFFIX)
    authority, _, resource = remainder.partition("/")
    credentials, separator, hosts = authority.rpartition("@")
    path, _, query = resource.partition("?")
    service_name, _, database = path.partition("/")
    addresses = [urlsplit(f"//{host}") for host in hosts.split(",")]
    if scheme not in ("redis", "rediss") or not service_name or not all(address.hostname for address in addresses):
        raise ValueError("a Sentinel URL needs at least one host and a service name")
    parameters = dict(parse_qsl(query))
    login = {name: parameters.pop(f"sentinel_{name}", None) for name in ("username", "password")}
    node_url = f"{scheme}://{credentials}{separator}{addresses[0].netloc}/{database}?{urlencode(parameters)}"
    options: dict[str, Any] = dict(parse_url(node_url))
    sentinels = [
        options | login | {"host": address.hostname, "port": address.port or DEFAULT_SENTINEL_PORT, "db": 0}
        for address in addresses
    ]
    return RedisTarget(options, sentinels, unquote(service_name))
