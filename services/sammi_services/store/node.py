"""Connections to one Redis server.

The alias connections use redis-py's private API, for which pyproject.toml caps its version: there is no public way to
verify a certificate against a name other than the address that is connected to.
"""

import asyncio
import ipaddress
import socket
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

import redis
import redis.asyncio

from sammi_services.store.pipeline import Connection

MAX_CONNECTIONS = 1000  # to one server; further exchanges wait

type Options = dict[str, Any]  # keyword arguments of a redis-py connection pool


class _AsyncAliasConnection(redis.asyncio.SSLConnection):
    """Accepts a certificate for either `certificate_name` or `host`."""

    def __init__(self, certificate_name: str, **options: Any) -> None:
        super().__init__(**options)
        self._names = [certificate_name, self.host]

    def _connection_arguments(self) -> Mapping[str, Any]:
        return {**super()._connection_arguments(), "server_hostname": self._names[0]}

    async def _connect(self) -> None:
        try:
            await super()._connect()
        except ssl.SSLCertVerificationError:
            self._names.reverse()
            await super()._connect()


class _BlockingAliasConnection(redis.SSLConnection):
    """Accepts a certificate for either `certificate_name` or `host`."""

    def __init__(self, certificate_name: str, **options: Any) -> None:
        super().__init__(**options)
        self._names = [certificate_name, self.host]

    def _wrap_socket_with_ssl(self, sock: socket.socket) -> Any:
        address, self.host = self.host, self._names[0]
        try:
            return super()._wrap_socket_with_ssl(sock)
        finally:
            self.host = address

    def _connect(self) -> Any:
        try:
            return super()._connect()
        except ssl.SSLCertVerificationError:
            self._names.reverse()
            return super()._connect()


def build_node_options(options: Options, host: str, port: int, certificate_name: str) -> Options:
    """Returns `options` for a node that a cluster or a Sentinel announced as `host` and `port`.

    Nodes announce IP addresses by default, while their certificates usually name the host of the URL. For an IP
    address, a certificate for `certificate_name` is therefore accepted too.
    """
    options = options | {"host": host, "port": port}
    if options.get("connection_class") is redis.asyncio.SSLConnection and _is_ip_address(host):
        options |= {"connection_class": _AsyncAliasConnection, "certificate_name": certificate_name}
    return options


def _is_ip_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


class Node:
    """A pool of connections to one server. The caller sets one timeout for a whole exchange.

    redis-py's pool only creates them: its locks and telemetry would cost more CPU time than a typical exchange.
    """

    def __init__(self, options: Options) -> None:
        self.options = options
        fixed: Options = {"protocol": 2, "socket_timeout": None}
        self._create_connection = redis.asyncio.BlockingConnectionPool(**options | fixed).make_connection
        self._semaphore = asyncio.Semaphore(MAX_CONNECTIONS)
        self._connections: dict[Connection, bool] = {}  # whether each was opened since the last `reconnect`
        self._idle: list[Connection] = []

    @asynccontextmanager
    async def acquire_connection(self) -> AsyncIterator[Connection]:
        """Yields a connection, and closes it if the block raises. Raises redis.RedisError or OSError."""
        async with self._semaphore:
            while self._idle and not (self._idle[-1].is_open and self._connections[self._idle[-1]]):
                await self._close_connection(self._idle.pop())
            connection = self._idle.pop() if self._idle else await self._open_connection()
            try:
                yield connection
            except BaseException:
                await self._close_connection(connection)  # otherwise its next user would read these replies
                raise
            self._idle.append(connection)

    def reconnect(self) -> None:
        """Makes later exchanges use new connections, so that the address is resolved again."""
        self._connections = dict.fromkeys(self._connections, False)

    async def close(self) -> None:
        for connection in list(self._connections):
            await connection.close()

    def create_blocking_client(self, **overrides: Any) -> redis.Redis:
        """Returns a synchronous client of the same server."""
        connection_class = {
            None: redis.Connection,
            redis.asyncio.SSLConnection: redis.SSLConnection,
            redis.asyncio.UnixDomainSocketConnection: redis.UnixDomainSocketConnection,
            _AsyncAliasConnection: _BlockingAliasConnection,
        }[self.options.get("connection_class")]
        options: Options = {**self.options, **overrides, "connection_class": connection_class, "protocol": 2}
        return redis.Redis.from_pool(redis.ConnectionPool(**options))

    async def _open_connection(self) -> Connection:
        source = self._create_connection()
        try:
            await source.connect()
        except BaseException:
            await source.disconnect(nowait=True)
            raise
        connection = Connection(source)
        self._connections[connection] = True
        return connection

    async def _close_connection(self, connection: Connection) -> None:
        del self._connections[connection]
        await connection.close()
