"""A loopback TCP proxy between FFmpeg and an RTSP camera.

FFmpeg would otherwise resolve names, follow redirects and verify certificates itself, bypassing the address filter
and certificate pinning. Closing the proxy also unblocks FFmpeg's thread immediately. FFmpeg always uses TCP:
for a camera that offers only UDP, the proxy receives the datagrams and interleaves them.
"""

import asyncio
import re
import ssl
import time
from contextlib import suppress
from typing import Self, cast

from sammi.config.source import SourceSettings
from sammi.errors import SourceError
from sammi.net.address_filter import resolve_allowed_addresses
from sammi.net.connection import (
    build_fingerprint_error,
    get_certificate_fingerprint,
    get_tls_context,
    parse_endpoint,
    translate_connection_error,
)
from sammi.sources.rtp import RtpMonitor, UdpReceiver

# A playing stream is read at this interval, since waking three threads for each RTP packet costs more than reading it.
BATCH_SECONDS = 0.1
_MAX_BATCH_BYTES = 2**16  # after a larger read the next one is immediate, so that the receive window limits no rate
_MAX_UNSENT_BYTES = 8 << 20  # to FFmpeg; further datagrams are dropped
_READ_BYTES = 2**18
_TRANSPORT_HEADER = re.compile(rb"\ntransport:[^\r\n]*", re.IGNORECASE)
_SERVER_PORT = re.compile(rb"server_port=(\d{1,5})", re.IGNORECASE)
_MAX_HANDSHAKE_BYTES = 2**17
# FFmpeg ignores a CR anywhere in a header's name.
_LOCATION_HEADER = re.compile(rb"\r*".join(bytes([letter]) for letter in b"location:"), re.IGNORECASE)


class RtspProxy:
    """Forwards one connection on `port` to the camera at `url`. Entering raises SourceError if that is unreachable."""

    def __init__(self, url: str, settings: SourceSettings, filter_addresses: bool, uses_udp: bool = False) -> None:
        self._url, self._settings, self._filter_addresses = url, settings, filter_addresses
        self._uses_udp, self._is_playing, self._is_setting_up = uses_udp, False, False
        self._udp_receiver: UdpReceiver | None = None
        self.monitor = RtpMonitor()
        self._tasks: list[asyncio.Task[None]] = []
        self.handshake = b""  # all bytes received from the camera before the PLAY request
        self.port = 0

    async def __aenter__(self) -> Self:
        self._camera_reader, writer = await self._connect_to_camera()
        self._writers = [writer]
        try:
            if self._uses_udp:
                local_address, camera_address = (writer.get_extra_info(name)[0] for name in ("sockname", "peername"))
                family = writer.get_extra_info("socket").family
                self._udp_receiver = UdpReceiver(family, local_address, camera_address, self._forward_datagrams)
            self._server = await asyncio.start_server(self._accept_connection, "127.0.0.1", 0)
        except BaseException:
            self._close_connections()
            raise
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._server.close()
        for task in self._tasks:
            task.cancel()
        self._close_connections()

    def _close_connections(self) -> None:
        if self._udp_receiver:
            self._udp_receiver.close()
        for writer in self._writers:
            writer.transport.abort()

    async def _connect_to_camera(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        host, port = parse_endpoint(self._url)
        uses_tls, pinned_fingerprint = self._url.startswith("rtsps"), self._settings.tls_fingerprint
        tls = get_tls_context(self._settings.verify_tls and not pinned_fingerprint) if uses_tls else None
        try:
            *other_addresses, last_address = (
                await asyncio.to_thread(resolve_allowed_addresses, host, port) if self._filter_addresses else [host]
            )
            for address in (*other_addresses, last_address):
                try:
                    reader, writer = await asyncio.open_connection(
                        address, port, ssl=tls, server_hostname=host if uses_tls else None, limit=_READ_BYTES
                    )
                    break
                except OSError as error:
                    if address == last_address or isinstance(error, ssl.SSLError):
                        raise
        except (OSError, UnicodeError) as error:
            raise translate_connection_error(error, during_tls_connect=uses_tls) from None
        if (
            uses_tls
            and pinned_fingerprint
            and get_certificate_fingerprint(writer) != pinned_fingerprint.replace(":", "").lower()
        ):
            writer.transport.abort()
            raise build_fingerprint_error()
        return reader, writer

    def _accept_connection(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if self._tasks or not self._server.is_serving():
            writer.transport.abort()
            return
        self._writers.append(writer)
        self._tasks = [
            asyncio.create_task(self._forward_to_camera(reader)),
            asyncio.create_task(self._forward_to_ffmpeg(writer)),
        ]

    async def _forward_to_camera(self, ffmpeg: asyncio.StreamReader) -> None:
        with suppress(OSError):
            while data := await ffmpeg.read(_READ_BYTES):
                self._is_playing |= data.startswith(b"PLAY ")
                self._is_setting_up = data.startswith(b"SETUP ")
                if self._udp_receiver and self._is_setting_up:
                    port = self._udp_receiver.rtp_port
                    data = _TRANSPORT_HEADER.sub(
                        b"\nTransport: RTP/AVP;unicast;client_port=%d-%d" % (port, port + 1), data
                    )
                self._writers[0].write(data)
                await self._writers[0].drain()

    async def _forward_to_ffmpeg(self, ffmpeg: asyncio.StreamWriter) -> None:
        with suppress(OSError, SourceError):
            while data := await self._camera_reader.read(_READ_BYTES):
                if not self._is_playing:
                    is_udp_response = self._udp_receiver and self._is_setting_up
                    ffmpeg.write(self._mask_redirects(await self._convert_transport(data) if is_udp_response else data))
                elif self._udp_receiver:
                    ffmpeg.write(data)
                    self._udp_receiver.start()  # FFmpeg discards packets that precede the response to PLAY
                else:
                    self.monitor.feed(data)
                    ffmpeg.write(data)
                    if len(data) < _MAX_BATCH_BYTES:
                        await self._pause_reading()
                await ffmpeg.drain()
        ffmpeg.close()

    async def _pause_reading(self) -> None:
        transport = cast(asyncio.Transport, self._writers[0].transport)
        transport.pause_reading()
        # All of a process's cameras resume at the same time, and so share one iteration of the event loop.
        await asyncio.sleep(BATCH_SECONDS - time.monotonic() % BATCH_SECONDS)
        transport.resume_reading()

    async def _convert_transport(self, response: bytes) -> bytes:
        """Returns the whole of a response to SETUP that starts with `response`, as if the camera had chosen TCP."""
        assert self._udp_receiver
        while not re.search(rb"\n\r?\n", response) and len(response) < _MAX_HANDSHAKE_BYTES:
            if not (data := await self._camera_reader.read(_READ_BYTES)):
                break
            response += data
        if server_port := _SERVER_PORT.search(response):
            self._udp_receiver.open_return_path(int(server_port[1]))
        return _TRANSPORT_HEADER.sub(b"\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1", response)

    def _forward_datagrams(self, data: bytes) -> None:
        ffmpeg = self._writers[1]
        if not ffmpeg.is_closing() and ffmpeg.transport.get_write_buffer_size() < _MAX_UNSENT_BYTES:
            self.monitor.feed(data)
            ffmpeg.write(data)

    def _mask_redirects(self, data: bytes) -> bytes:
        """Replaces the colon of each Location header, even across reads, so that only the caller follows redirects."""
        forwarded_bytes = len(self.handshake)
        if forwarded_bytes > _MAX_HANDSHAKE_BYTES:
            raise SourceError(f"the RTSP handshake exceeds {_MAX_HANDSHAKE_BYTES} bytes")
        self.handshake += data
        return _LOCATION_HEADER.sub(lambda match: match[0][:-1] + b";", self.handshake)[forwarded_bytes:]
