"""Sends a pipeline of commands on one connection, and parses its replies as they arrive.

redis-py connects and authenticates, and its transport is then taken over through its private API, for which
pyproject.toml caps its version. Its own reader would copy each frame three more times, and wake a task for each chunk.
"""

import asyncio
import socket
from collections.abc import Sequence
from typing import Any

import hiredis
import redis
import redis.asyncio
from redis._parsers.hiredis import NOT_ENOUGH_DATA

SEND_BUFFER_BYTES = 1 << 20  # with the default, a batch of frames wakes both processes for every few of them
MIN_UNCOPIED_BYTES = 8192  # of a command's last argument, such as a JPEG; copying a shorter one is cheaper
_EMPTY_ARGUMENT = b"$0\r\n\r\n"


class Connection(asyncio.Protocol):
    """Carries one pipeline at a time, on the transport of `source`, a connected redis-py connection."""

    def __init__(self, source: Any) -> None:
        self._source = source
        self._transport, self._parser = source._writer.transport, source._parser._reader
        self._transport.set_protocol(self)
        if isinstance(source, redis.asyncio.UnixDomainSocketConnection):  # TCP sizes its own buffers
            self._transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_BUFFER_BYTES)
        self._replies: list[Any] = []
        self._missing_count = 0  # of the current pipeline's replies
        self._completion: asyncio.Future[None] | None = None

    @property
    def is_open(self) -> bool:
        """False once either end has closed the connection."""
        return not self._transport.is_closing()

    async def exchange(self, buffers: list[bytes], command_count: int, replies: list[Any]) -> None:
        """Writes `buffers`, and appends `command_count` replies to `replies`. Raises redis.RedisError."""
        if not self.is_open:
            raise redis.ConnectionError("the server closed the connection")
        self._transport.writelines(buffers)
        self._replies, self._missing_count = replies, command_count
        self._completion = asyncio.get_running_loop().create_future()
        try:
            await self._completion
        finally:
            self._replies, self._completion = [], None

    async def close(self) -> None:
        """Closes the connection at once, and discards any unsent data."""
        self._abort(redis.ConnectionError("the connection was closed"))
        await self._source.disconnect(nowait=True)

    def data_received(self, data: bytes) -> None:
        if not self._completion or self._completion.done():
            self._abort(redis.ConnectionError("the server sent a reply that no command is waiting for"))
            return
        self._parser.feed(data)
        try:
            while self._missing_count and (reply := self._parser.gets()) is not NOT_ENOUGH_DATA:
                if isinstance(reply, redis.ConnectionError):  # such as LOADING or NOAUTH
                    raise reply
                self._replies.append(reply)
                self._missing_count -= 1
        except redis.RedisError as error:
            self._abort(error)
            return
        if not self._missing_count:
            self._completion.set_result(None)
            if self._parser.has_data():  # the next pipeline would take it for its own reply
                self._abort(redis.ConnectionError("the server sent more replies than commands"))

    def connection_lost(self, exc: Exception | None) -> None:
        self._abort(redis.ConnectionError(str(exc or "the server closed the connection")))

    def _abort(self, error: redis.RedisError) -> None:
        if self.is_open:
            self._transport.abort()
        if self._completion and not self._completion.done():
            self._completion.set_exception(error)


async def send_pipeline(connection: Connection, commands: Sequence[tuple[Any, ...]], replies: list[Any]) -> None:
    """Appends a reply or a ResponseError to `replies` for each command, so that a timeout keeps those received.

    `commands` must not be empty. Raises redis.RedisError if the connection fails.
    """
    await connection.exchange(_pack_commands(commands), len(commands), replies)


def _pack_commands(commands: Sequence[tuple[Any, ...]]) -> list[bytes]:
    """Returns the buffers to write. hiredis would copy a large argument twice."""
    buffers: list[bytes] = []
    for command in commands:
        if type(payload := command[-1]) is bytes and len(payload) >= MIN_UNCOPIED_BYTES:
            empty_command: tuple[Any, ...] = (*command[:-1], b"")
            head = hiredis.pack_command(empty_command).removesuffix(_EMPTY_ARGUMENT)
            buffers += b"%b$%d\r\n" % (head, len(payload)), payload, b"\r\n"
        else:
            buffers.append(hiredis.pack_command(command))
    return buffers
