"""An HTTP server on loopback that records webhook requests."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Request(NamedTuple):
    body: bytes
    headers: dict[str, str]
    target: str


class Endpoint(ThreadingHTTPServer):
    """`get_status(event)` returns the response's status, and may block. `content_type` makes others get 415."""

    request_queue_size = 64

    def __init__(self, get_status=lambda event: 204, headers=None, content_type=None):
        self.get_status, self.requests, self.accepted_events, endpoint = get_status, [], [], self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                endpoint.requests.append(Request(body, dict(self.headers), self.path))
                is_supported = content_type in (None, self.headers["Content-Type"])
                if (status := endpoint.get_status(json.loads(body)) if is_supported else 415) < 300:
                    endpoint.accepted_events.append(json.loads(body))
                with suppress(OSError):
                    self.send_response(status)
                    for name, value in (headers or {}).items():
                        self.send_header(name, value)
                    self.end_headers()

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hook"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.socket.close()
