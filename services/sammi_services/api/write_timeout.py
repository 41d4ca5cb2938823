"""A write timeout for the API's connections. Uvicorn has none, and ASGI cannot abort a connection."""

import asyncio
import socket
import struct

from prometheus_client import Counter
from uvicorn.protocols.http.h11_impl import H11Protocol

WRITE_TIMEOUT_SECONDS = 60.0  # a connection whose client accepts no pending byte for this long is reset

WRITE_TIMEOUTS = Counter("sammi_api_write_timeouts", "Connections that were reset because the client stopped reading")

_RESET_ON_CLOSE = struct.pack("ii", 1, 0)  # struct linger: enabled, 0 seconds


class WriteTimeoutProtocol(H11Protocol):
    """Resets a connection whose client has stopped reading. The application receives a normal disconnect."""

    _write_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        # close() waits for the write buffer to drain, so any buffered byte must start the timer.
        transport.set_write_buffer_limits(high=0)

    def pause_writing(self) -> None:
        super().pause_writing()
        self._start_write_timer()

    def resume_writing(self) -> None:
        self._cancel_write_timer()
        super().resume_writing()

    def connection_lost(self, exc: Exception | None) -> None:
        self._cancel_write_timer()
        super().connection_lost(exc)

    def _start_write_timer(self) -> None:
        self._write_timer = asyncio.get_running_loop().call_later(
            WRITE_TIMEOUT_SECONDS, self._check_write_progress, self.transport.get_write_buffer_size()
        )

    def _cancel_write_timer(self) -> None:
        if self._write_timer:
            self._write_timer.cancel()

    def _check_write_progress(self, previous_buffer_size: int) -> None:
        if self.transport.get_write_buffer_size() < previous_buffer_size:
            self._start_write_timer()
            return
        WRITE_TIMEOUTS.inc()
        # Without a reset, the kernel would keep the socket and its unsent data after abort().
        self.transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
        self.transport.abort()
