"""Small JPEGs, and loopback servers that send exactly the bytes that a test specifies."""

import asyncio
import io
import socketserver
import threading
from contextlib import aclosing, contextmanager, suppress

import numpy as np
from PIL import Image

from sammi.config.source import SourceSettings
from sammi.sources.camera import read_camera_frames


def make_jpeg(seed, size=(48, 32), **options):
    pixels = np.random.default_rng(seed).integers(0, 256, (size[1], size[0], 3), np.uint8)
    Image.fromarray(pixels).save(jpeg := io.BytesIO(), "JPEG", **options)
    return jpeg.getvalue()


JPEG_A, JPEG_B, JPEG_C = FRAMES = [make_jpeg(seed) for seed in range(3)]


def encode_part(jpeg, head=b"--B\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n", tail=b"\r\n", length=None):
    return head.replace(b"%d", b"%d" % (len(jpeg) if length is None else length)) + jpeg + tail


def encode_parts(*args, frames=FRAMES, **options):
    return b"".join(encode_part(jpeg, *args, **options) for jpeg in frames)


MULTIPART_HEADERS = b"HTTP/1.1 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=B\r\n\r\n"


def encode_response(body, status="200 OK", *headers):
    lines = [f"HTTP/1.1 {status}", f"Content-Length: {len(body)}", "Connection: close", *headers, "", ""]
    return "\r\n".join(lines).encode() + body


@contextmanager
def run_fake_server(reply, *, keep_open=False, tls=None):
    """Responds to each request with `reply`: bytes, or a function of the request text that returns or yields bytes."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            with suppress(OSError):
                request = b"".join(iter(lambda: self.rfile.readline().removeprefix(b"\r\n"), b"")).decode("latin-1")
                server.requests.append(request)
                data = reply(request) if callable(reply) else reply
                for chunk in [data] if isinstance(data, bytes) else data:
                    self.wfile.write(chunk)
                if keep_open:
                    self.rfile.read()

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads, server.requests = True, []
        server.port = server.server_address[1]
        server.url = f"http{'s' if tls else ''}://127.0.0.1:{server.port}/video"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def receive_frames(url, frame_count=3, *, info=None, filter_addresses=True, **settings):
    async def collect_frames():
        frames = []
        source = SourceSettings(url=url, **{"frame_timeout": 60} | settings)
        async with aclosing(read_camera_frames(source, filter_addresses=filter_addresses, info=info)) as stream:
            async for jpeg in stream:
                frames.append(jpeg)
                if len(frames) == frame_count:
                    return frames
        return frames

    return asyncio.run(collect_frames())
