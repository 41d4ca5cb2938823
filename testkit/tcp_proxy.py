"""A TCP proxy on loopback with a bandwidth limit and simulated network failures."""

import asyncio
from contextlib import suppress


class TcpProxy:
    """Forwards connections to the loopback port `target`, which can be changed while it runs."""

    def __init__(self, target, bytes_per_second=None):
        self.target, self.bytes_per_second = target, bytes_per_second
        self._is_accepting, self._forwarding, self._writers = True, asyncio.Event(), set()
        self._forwarding.set()

    async def start(self):
        self._server = await asyncio.start_server(self._handle_connection, "127.0.0.1", 0)
        self.url = f"redis://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def disconnect(self, silently=False):
        """Reset every connection. With `silently`, buffer their data until `reconnect`, as in a network partition."""
        if silently:
            self._forwarding.clear()
        else:
            self._is_accepting = False
            for writer in self._writers:
                writer.transport.abort()

    async def reconnect(self):
        self._is_accepting = True
        self._forwarding.set()

    async def close(self):
        self._server.close()
        self._forwarding.set()
        await self.disconnect()

    async def _handle_connection(self, reader, writer):
        writers = {writer}
        try:
            with suppress(OSError, asyncio.CancelledError):
                if self._is_accepting:
                    upstream_reader, upstream_writer = await asyncio.open_connection("127.0.0.1", self.target)
                    writers.add(upstream_writer)
                    self._writers |= writers
                    await asyncio.gather(self._forward(reader, upstream_writer), self._forward(upstream_reader, writer))
        finally:
            self._writers -= writers
            for connection_writer in writers:
                connection_writer.close()

    async def _forward(self, reader, writer):
        with suppress(OSError):
            while (data := await reader.read(1 << 16)) and not writer.is_closing():
                await self._forwarding.wait()
                writer.write(data)
                await writer.drain()
                if self.bytes_per_second:
                    await asyncio.sleep(len(data) / self.bytes_per_second)
        writer.close()
