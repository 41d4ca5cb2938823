"""An RTSP camera on loopback that sends given H.264 or JPEG frames, with the faults that real ones have."""

import re
import socket
import socketserver
import struct
import threading
import time
from contextlib import contextmanager, suppress

MAX_PAYLOAD_BYTES = 1400
RTP_CLOCK_RATE = 90_000
_PAYLOAD_TYPES = {"H264": 96, "JPEG": 26}


def packetize_h264(frame):
    """Return the RTP payloads (RFC 6184) of an Annex B access unit."""
    payloads = []
    for unit in filter(None, re.split(b"\x00?\x00\x00\x01", frame)):
        if len(unit) <= MAX_PAYLOAD_BYTES:
            payloads.append(unit)
            continue
        for offset in range(1, len(unit), MAX_PAYLOAD_BYTES):
            flags = (offset == 1) << 7 | (offset + MAX_PAYLOAD_BYTES >= len(unit)) << 6
            payloads.append(bytes([unit[0] & 0xE0 | 28, flags | unit[0] & 31]) + unit[offset:][:MAX_PAYLOAD_BYTES])
    return payloads


def packetize_jpeg(jpeg, quality, size):
    """Return the RTP payloads (RFC 2435) of a 4:2:0 JPEG with standard tables. A side above 2040 is sent as 0."""
    scan = jpeg[jpeg.index(b"\xff\xda") + 14 : -2]
    header = bytes([1, quality, *(side // 8 if side <= 2040 else 0 for side in size)])
    return [
        offset.to_bytes(4) + header + scan[offset : offset + MAX_PAYLOAD_BYTES]
        for offset in range(0, len(scan), MAX_PAYLOAD_BYTES)
    ]


class _Handler(socketserver.StreamRequestHandler):
    client_port = None

    def handle(self):
        with suppress(OSError):
            while request := b"".join(iter(lambda: self.rfile.readline().removeprefix(b"\r\n"), b"")).decode():
                status, headers, body = self.build_response(request)
                sequence_number = re.search(r"CSeq: (\d+)", request)[1]
                lines = [f"RTSP/1.0 {status}", f"CSeq: {sequence_number}", f"Content-Length: {len(body)}", *headers]
                self.wfile.write("\r\n".join([*lines, "", body]).encode())
                if request.startswith("PLAY"):
                    self.send_frames()

    def build_response(self, request):
        server = self.server
        if request.startswith("DESCRIBE"):
            payload_type = _PAYLOAD_TYPES[server.codec]
            lines = ["v=0", "s=Camera", f"m=video 0 RTP/AVP {payload_type}", "a=control:video", *server.sdp_lines]
            lines.append(f"a=rtpmap:{payload_type} {server.codec}/{RTP_CLOCK_RATE}")
            return "200 OK", ["Content-Type: application/sdp"], "\r\n".join([*lines, ""])
        if not request.startswith("SETUP"):
            return "200 OK", [], ""
        if server.transport == "tcp":
            return "200 OK", ["Session: 1", "Transport: RTP/AVP/TCP;unicast;interleaved=0-1"], ""
        if "/TCP" in request and server.transport == "udp-461":
            return "461 Unsupported Transport", [], ""
        self.client_port = int(match[1]) if (match := re.search(r"client_port=(\d+)", request)) else 0
        return "200 OK", ["Session: 1", f"Transport: RTP/AVP;unicast;client_port={self.client_port}"], ""

    def send_frames(self):
        server, sequence_number, started_at = self.server, 0, time.monotonic()
        with socket.socket(type=socket.SOCK_DGRAM) as udp_socket:
            for index, payloads in enumerate(server.frames):
                if server.stopped.wait(max(started_at + index / server.fps - time.monotonic(), 0)):
                    return
                for payload_index, payload in enumerate(payloads):
                    sequence_number = (sequence_number + 1) % 2**16
                    if payload is None:
                        continue
                    packet_type = _PAYLOAD_TYPES[server.codec] | (payload_index == len(payloads) - 1) << 7
                    timestamp = 1 + round(index * RTP_CLOCK_RATE / server.fps)
                    packet = struct.pack(">BBHII", 0x80, packet_type, sequence_number, timestamp, 1) + payload
                    if self.client_port:
                        udp_socket.sendto(packet, ("127.0.0.1", self.client_port))
                    else:
                        self.wfile.write(struct.pack(">cBH", b"$", 0, len(packet)) + packet)


@contextmanager
def run_rtsp_camera(frames, fps=25, codec="H264", transport="tcp", sdp_lines=()):
    """Yield the URL of a camera that sends each client `frames`: lists of RTP payloads, with None for a lost one.

    `transport` is "tcp", "udp-461" (which refuses TCP) or "udp" (which responds with UDP to any request).
    """
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Handler) as server:
        server.daemon_threads, server.stopped = True, threading.Event()
        server.frames, server.fps, server.codec = frames, fps, codec
        server.transport, server.sdp_lines = transport, sdp_lines
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"rtsp://127.0.0.1:{server.server_address[1]}/stream"
        finally:
            server.stopped.set()
            server.shutdown()
