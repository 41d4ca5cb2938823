"""The real API on a loopback port, without a worker, and builders of events for its feed."""

import asyncio
import itertools
import json
import socket
import time
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import httpx
import uvloop

from sammi.rules import Event
from sammi_services.api.app import create_app
from sammi_services.api.server import serve_api
from sammi_services.runtime.settings import ServiceSettings
from sammi_services.store.connection import Store
from sammi_services.store.feed import append
from testkit.camera_server import BackgroundLoop
from testkit.redis_servers import allocate_port
from testkit.service_stack import ADMIN_TOKEN, VIEWER_TOKEN, make_bearer_headers

# Appends events with IDs that are backdated to their times, which the relay never does.
_APPEND_BACKDATED_SCRIPT = (
    append.load_feed_script("include/feed_append", **append.ENTRY_CONSTANTS)
    + """
for i = 1, #ARGV, 3 do
  local event_time = tonumber(ARGV[i + 2])
  append_event(ARGV[i], ARGV[i + 1], event_time, math.min(event_time, now))
end"""
)
_DEFAULT_DETAILS = {
    "object.abandoned": {"track": None},
    "object.removed": {"track": None},
    "zone.occupied": {"zone": "door", "count": 1},
    "zone.loitering": {"zone": "door", "track": 1},
    "line.crossed": {"line": "gate", "direction": "left", "track": 1},
    "camera.offline": {"cause": "no answer"},
    "camera.tampered": {"cause": "covered"},
}
_sequence_numbers = itertools.count(1)


def make_event(camera="lobby", type="motion", phase="start", subject=None, at=None, **details):
    """Return an event as a dict, with the next sequence number. `at` is its Unix time, by default now."""
    sequence, at = next(_sequence_numbers), time.time() if at is None else at
    details, reason = _DEFAULT_DETAILS.get(type, {}) | details, "calm" if phase == "end" else None
    fields = (sequence, at, at, sequence, 640, 480, (10, 20, 30, 40), reason, details)
    return Event(f"sammi.{type}", phase, camera, subject or f"subject-{sequence}", *fields).to_dict()


async def append_events(store, events):
    """Append `events` to the feed and its indexes, and return them as a list."""
    arguments, index_keys = [], set()
    for event in events:
        camera = event["data"]["camera"]
        arguments += (camera, json.dumps(event, separators=(",", ":")), append.parse_event_time(event))
        index_keys.update(append.get_index_keys(camera, event))
    await store.durable.call_script(_APPEND_BACKDATED_SCRIPT, [*append.KEYS, *index_keys], *arguments, timeout=60)
    return list(events)


class _SocketResolverLoop(uvloop.Loop):
    """A uvloop that resolves host names through `socket`, where a test can stub the resolver."""

    async def getaddrinfo(self, host, port, *, family=0, type=0, proto=0, flags=0):
        return await asyncio.to_thread(socket.getaddrinfo, host, port, family, type, proto, flags)


class ApiTestServer(BackgroundLoop):
    """A context manager that serves the API. `admin`, `viewer` and `anonymous` are `httpx` clients of it."""

    def __init__(self, redis_url):
        self.store, self.port = Store(redis_url), allocate_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.settings = ServiceSettings(admin_token=ADMIN_TOKEN, viewer_token=VIEWER_TOKEN, lease_seconds=2)
        worker = SimpleNamespace(is_leaving=False, get_liveness_error=lambda: None, get_readiness_error=lambda: None)
        worker.runs_site_tasks = True
        self.app = create_app(self.store, self.settings, worker)

    def __enter__(self):
        with patch.object(asyncio, "new_event_loop", _SocketResolverLoop):
            super().__enter__()
        self._server, self._clients = serve_api(self.app, "127.0.0.1", self.port), ExitStack()
        self.call(self._server.__aenter__())
        self.admin, self.viewer, self.anonymous = (
            self.create_client(ADMIN_TOKEN),
            self.create_client(VIEWER_TOKEN),
            self.create_client(),
        )
        return self

    def __exit__(self, *_):
        self._clients.close()
        self.call(self._server.__aexit__(None, None, None))
        self.call(self.store.__aexit__())
        super().__exit__()

    def create_client(self, token=None):
        options = {"base_url": self.url, "timeout": 60, "trust_env": False, "verify": False}
        return self._clients.enter_context(httpx.Client(headers=make_bearer_headers(token) if token else {}, **options))

    def publish(self, *events):
        return self.call(append_events(self.store, events))

    def add_camera(self, id, **settings):
        return self.admin.post("/v1/cameras", json={"id": id, **settings}).raise_for_status().json()


@contextmanager
def open_event_stream(client, path, **options):
    """Yield an iterator over the SSE messages that have data, each as a dict of its fields."""

    def parse_messages(lines):
        fields = {}
        for line in lines:
            if line:
                name, _, value = line.partition(": ")
                fields[name] = json.loads(value) if name == "data" else value
                continue
            if "data" in fields:
                yield fields
            fields = {}

    with client.stream("GET", path, **options) as response:
        assert response.status_code == 200, response.read()
        yield parse_messages(response.iter_lines())
