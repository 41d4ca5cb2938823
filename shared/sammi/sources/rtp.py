"""What the RTSP proxy reads from RTP and RTCP (RFC 3550), and its receiver for cameras that offer only UDP."""

import asyncio
import math
import socket
import struct
import time
from collections.abc import Callable
from contextlib import suppress

MAX_CLOCK_DRIFT = 1e-3  # seconds per second between the camera's clock and this machine's
UDP_BATCH_SECONDS = 0.04  # datagrams that arrive within this time are put in order
_MAX_SEQUENCE_GAP = 3000  # RFC 3550, A.1: a larger step is a restart of the sequence
_SENDER_REPORT = 200
_HEADER = struct.Struct(">cBHBBH4xQ")  # "$", channel and length; RTP's or RTCP's first 4 bytes; a report's NTP time
_UDP_BUFFER_BYTES = 4 << 20  # a key frame arrives as one burst
_MAX_DATAGRAMS_PER_READ = 1024
_MAX_BIND_ATTEMPTS = 100
# An empty RTP packet and an empty receiver report, which open the return path through a NAT.
_NAT_PACKETS = (b"\x80" + bytes(11), b"\x80\xc9\x00\x01" + bytes(4))


class RtpMonitor:
    """Follows an interleaved RTSP stream (RFC 2326, 10.12), for lost packets and for delay in the network."""

    def __init__(self) -> None:
        self.loss_count = 0  # gaps in the sequence numbers
        self.delay_seconds = 0.0  # by which the last two sender reports were both later than the earliest one
        self._remainder, self._skipped_bytes = b"", 0
        self._sequence_numbers: dict[int, int] = {}  # by channel
        self._min_transit_seconds, self._last_delay_seconds = math.inf, 0.0
        self._last_report_time = 0.0

    def feed(self, data: bytes) -> None:
        """Reads the next bytes from the camera."""
        data, offset = self._remainder + data, self._skipped_bytes
        while offset + _HEADER.size <= len(data):
            marker, channel, length, flags, packet_type, sequence_number, ntp_time = _HEADER.unpack_from(data, offset)
            if marker != b"$" or flags >> 6 != 2:  # an RTSP response
                offset = next_offset if (next_offset := data.find(b"$", offset + 1)) >= 0 else len(data)
                continue
            offset += 4 + length
            if channel % 2 == 0:
                step = (sequence_number - self._sequence_numbers.get(channel, sequence_number)) % 2**16
                self.loss_count += 1 < step < _MAX_SEQUENCE_GAP
                self._sequence_numbers[channel] = sequence_number
            elif packet_type == _SENDER_REPORT:
                self._record_report(ntp_time / 2**32)
        self._remainder, self._skipped_bytes = data[offset:], max(offset - len(data), 0)

    def _record_report(self, report_time: float) -> None:
        """A report waits in the same queues as the video, and has the time at which it was sent."""
        elapsed_seconds, self._last_report_time = report_time - self._last_report_time, report_time
        transit_seconds = time.monotonic() - report_time
        drifted_seconds = self._min_transit_seconds + MAX_CLOCK_DRIFT * elapsed_seconds
        # A clock that stops or steps back measures nothing.
        self._min_transit_seconds = min(transit_seconds, drifted_seconds) if elapsed_seconds > 0 else transit_seconds
        delay_seconds = transit_seconds - self._min_transit_seconds
        self.delay_seconds, self._last_delay_seconds = min(delay_seconds, self._last_delay_seconds), delay_seconds


class UdpReceiver:
    """Receives RTP and RTCP from `camera_address` alone, and passes them to `on_data` in interleaved framing.

    Raises OSError if no pair of ports is free.
    """

    def __init__(self, family: int, local_address: str, camera_address: str, on_data: Callable[[bytes], None]) -> None:
        self._camera_address, self._on_data = camera_address, on_data
        self._loop = asyncio.get_running_loop()
        self._sockets = _bind_port_pair(family, local_address)
        self._datagrams: list[tuple[int, bytes]] = []  # each with its channel
        self._timer: asyncio.TimerHandle | None = None
        self.rtp_port: int = self._sockets[0].getsockname()[1]

    def open_return_path(self, camera_rtp_port: int) -> None:
        """Sends one packet to each of the camera's two ports."""
        for channel, udp_socket in enumerate(self._sockets):
            with suppress(OSError, OverflowError):
                udp_socket.sendto(_NAT_PACKETS[channel], (self._camera_address, camera_rtp_port + channel))

    def start(self) -> None:
        for channel, udp_socket in enumerate(self._sockets):
            self._loop.add_reader(udp_socket, self._read_datagrams, channel)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        for udp_socket in self._sockets:
            self._loop.remove_reader(udp_socket)
            udp_socket.close()

    def _read_datagrams(self, channel: int) -> None:
        with suppress(OSError):
            for _ in range(_MAX_DATAGRAMS_PER_READ):
                datagram, (address, *_) = self._sockets[channel].recvfrom(2**16 - 1)
                if address == self._camera_address:
                    self._datagrams.append((channel, datagram))
        if self._datagrams and not self._timer:
            self._timer = self._loop.call_later(UDP_BATCH_SECONDS, self._flush_datagrams)

    def _flush_datagrams(self) -> None:
        datagrams, self._datagrams, self._timer = self._datagrams, [], None
        first_number = int.from_bytes(min(datagrams, key=lambda item: item[0])[1][2:4])
        datagrams.sort(key=lambda item: (item[0], (int.from_bytes(item[1][2:4]) - first_number + 2**15) % 2**16))
        self._on_data(b"".join(struct.pack(">cBH", b"$", channel, len(data)) + data for channel, data in datagrams))


def _bind_port_pair(family: int, address: str) -> list[socket.socket]:
    """Returns sockets on an even port and on the next one."""
    for _ in range(_MAX_BIND_ATTEMPTS):
        sockets = [socket.socket(family, socket.SOCK_DGRAM) for _ in range(2)]
        try:
            sockets[0].bind((address, 0))
            sockets[1].bind((address, sockets[0].getsockname()[1] ^ 1))
        except OSError:
            for udp_socket in sockets:
                udp_socket.close()
            continue
        for udp_socket in sockets:
            udp_socket.setblocking(False)
            udp_socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _UDP_BUFFER_BYTES)
        return sorted(sockets, key=lambda udp_socket: udp_socket.getsockname()[1])
    raise OSError(f"no pair of UDP ports is free on {address}")
