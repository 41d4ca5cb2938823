"""Serves frame loops as IP cameras do: one endless multipart response, without chunking or keep-alive."""

import asyncio
import contextlib
import math
import re
import time
from collections.abc import Sequence
from typing import Self

from sammi_services.simulator.frame_loop import BOUNDARY, FrameLoop

_REQUEST_PATTERN = re.compile(rb"GET /(\d{1,9})\.(mjpg|jpg)[ ?]")
_RESPONSE_HEAD = b"HTTP/1.0 %b\r\nContent-Type: %b\r\nCache-Control: no-store\r\nConnection: close\r\n\r\n"
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2  # its multiples modulo 1 form a low-discrepancy sequence


class Simulator:
    """An async context manager that serves cameras 1 to `camera_count`, assigned round-robin to `frame_loops`.

    A camera's loop starts at its first request, and then advances in real time with or without clients. Each camera
    repeats its first frame for up to `stagger` seconds, so that their load peaks differ.
    """

    def __init__(
        self,
        frame_loops: Sequence[FrameLoop],
        camera_count: int = 1,
        host: str = "127.0.0.1",
        port: int = 0,
        stagger: float = 0.0,
    ) -> None:
        self.frame_loops, self.camera_count, self.host, self.port, self.stagger = (
            frame_loops,
            camera_count,
            host,
            port,
            stagger,
        )
        self._start_times: dict[int, float] = {}
        self._clients: set[asyncio.StreamWriter] = set()

    async def __aenter__(self) -> Self:
        self._server = await asyncio.start_server(self._handle_connection, self.host, self.port, backlog=4096)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        for client in self._clients:
            client.transport.abort()

    def get_url(self, camera_number: int) -> str:
        """Return the camera's stream URL. With `.jpg` in place of `.mjpg` it is a snapshot URL."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"http://{host}:{self.port}/{camera_number}.mjpg"

    async def run(self) -> None:
        """Serve until cancelled. Raises the error of a frame loop that fails to load."""
        while not (error := next((frame_loop.error for frame_loop in self.frame_loops if frame_loop.error), None)):
            await asyncio.sleep(0.5)
        raise error

    async def _handle_connection(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._clients.add(writer)
        try:
            with contextlib.suppress(OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
                request = _REQUEST_PATTERN.match(await reader.readuntil(b"\r\n\r\n"))
                if request and 1 <= int(request[1]) <= self.camera_count:
                    await self._send_frames(int(request[1]), request[2] == b"mjpg", writer)
                else:
                    message = (
                        b"The cameras are /1.mjpg to /%d.mjpg, with snapshots at /1.jpg and so on.\n"
                        % self.camera_count
                    )
                    writer.write(_RESPONSE_HEAD % (b"404 Not Found", b"text/plain") + message)
        finally:
            self._clients.discard(writer)
            writer.close()

    async def _send_frames(self, camera_number: int, is_stream: bool, writer: asyncio.StreamWriter) -> None:
        frame_loop = self.frame_loops[(camera_number - 1) % len(self.frame_loops)]
        phase = (camera_number - 1) * _GOLDEN_RATIO % 1
        # Cameras that connect together still send their frames at different instants.
        start = self._start_times.setdefault(camera_number, time.monotonic() - phase / frame_loop.fps)
        delay_ticks = round(phase * self.stagger * frame_loop.fps)
        tick = int((time.monotonic() - start) * frame_loop.fps)
        if not is_stream:
            writer.write(_RESPONSE_HEAD % (b"200 OK", b"image/jpeg") + frame_loop.get_jpeg(max(tick - delay_ticks, 0)))
            return
        writer.write(_RESPONSE_HEAD % (b"200 OK", b"multipart/x-mixed-replace; boundary=" + BOUNDARY))
        while not writer.is_closing():
            # A slow client misses frames, so that nothing is queued for it.
            if not writer.transport.get_write_buffer_size():
                writer.write(frame_loop.get_part(max(tick - delay_ticks, 0)))
            await asyncio.sleep(start + (tick + 1) / frame_loop.fps - time.monotonic())
            tick = max(tick + 1, int((time.monotonic() - start) * frame_loop.fps))
