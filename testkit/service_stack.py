"""The services as real processes."""

import asyncio
import json
import os
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx

from sammi.config.camera import CameraConfig
from sammi_services.coordination.status import read_camera_statuses
from sammi_services.local.supervisor import build_sammi_command
from sammi_services.store import keys
from sammi_services.store.camera_list import CameraList
from sammi_services.store.cameras import put_camera
from sammi_services.store.connection import Store, parse_hash
from sammi_services.store.worker_stats import get_stats_by_camera, read_worker_stats
from testkit.polling import async_wait_until, wait_until
from testkit.redis_servers import allocate_port

ADMIN_TOKEN = "admin-token-for-the-tests-0123456789"
VIEWER_TOKEN = "viewer-token-for-the-tests-0123456789"
READY_TIMEOUT_SECONDS = 240  # A detector may have to compile its kernels.


def make_bearer_headers(token):
    return {"Authorization": f"Bearer {token}"}


class Replica(subprocess.Popen):
    """One `sammi` subcommand as a process, with its own port and log file. `{port}` in an argument is replaced."""

    def __init__(self, service, directory, variables, *arguments):
        self.service, self.port = service, allocate_port()
        self.url, self.log_file = f"http://127.0.0.1:{self.port}", Path(directory, f"{service}-{self.port}.log")
        env = {**os.environ, "SAMMI_PORT": str(self.port), **variables}
        with self.log_file.open("w") as log:
            command = build_sammi_command(service, *(str(argument).format(port=self.port) for argument in arguments))
            super().__init__(command, env=env, cwd=directory, stdout=log, stderr=log)

    def get_status_code(self, path="/readyz"):
        """Return the HTTP status of `path`, or None while the replica is not listening."""
        assert self.poll() is None, self.log_file.read_text()
        with suppress(httpx.TransportError):
            return httpx.get(self.url + path, timeout=30, verify=False, trust_env=False).status_code

    def wait_until_ready(self):
        wait_until(lambda: self.get_status_code() == 200, READY_TIMEOUT_SECONDS, f"{self.service} to be ready")
        return self

    def read_logs(self):
        return [json.loads(line) for line in self.log_file.read_text().splitlines()]


class ServiceStack:
    """A context manager that kills its replicas on exit. `lease_seconds=2` sets SAMMI_LEASE_SECONDS, and so on."""

    def __init__(self, directory, redis_url, frames_url=None, clock=None, **settings):
        self.directory, self.redis_url, self.frames_url = Path(directory), redis_url, frames_url or redis_url
        self.settings = {
            "redis_url": redis_url,
            "frames_url": self.frames_url,
            "redis_accept_data_loss": True,  # most tests use a server without persistence
            "admin_token": ADMIN_TOKEN,
            "viewer_token": VIEWER_TOKEN,
            **settings,
        }
        self.replicas, self._environment = [], clock.environment if clock else {}
        self.api = httpx.Client(headers=make_bearer_headers(ADMIN_TOKEN), timeout=60, trust_env=False)

    def start(self, service, *arguments, **settings):
        """Start and return a replica of `service`. `api` is a client of the newest events replica."""
        variables = {f"SAMMI_{name.upper()}": str(value) for name, value in (self.settings | settings).items()}
        self.replicas.append(replica := Replica(service, self.directory, variables | self._environment, *arguments))
        if service == "events":
            self.url = self.api.base_url = replica.url
        return replica

    def start_all(self, services=keys.SERVICES):
        return [replica.wait_until_ready() for replica in [self.start(service) for service in services]]

    def start_simulator(self, *arguments, cameras=1):
        """Return the URLs of simulated cameras. By default a bag is unattended from 7 s to 15 s of a 20 s loop."""
        arguments = arguments or ("--duration", 20)
        simulator = self.start("simulate", "--port", "{port}", "--cameras", cameras, *arguments)
        wait_until(lambda: simulator.get_status_code("/"), description="the simulator")
        return [f"{simulator.url}/{number}.mjpg" for number in range(1, cameras + 1)]

    def list_running(self, service):
        return [replica for replica in self.replicas if replica.service == service and replica.poll() is None]

    def run_with_store(self, function, *arguments):
        """Return the result of `await function(store, *arguments)`, for a synchronous test."""

        async def call_with_store():
            async with Store(self.redis_url, self.frames_url) as store:
                return await function(store, *arguments)

        return asyncio.run(call_with_store())

    def add_camera(self, id, **settings):
        return self.run_with_store(put_camera, CameraConfig(id=id, **settings))

    def get_statuses(self):
        async def read_statuses(store):
            return await read_camera_statuses(store, await CameraList(store).get_cameras())

        return self.run_with_store(read_statuses)

    def wait_until_online(self):
        """Wait until the events service has processed one more second of every camera's frames."""

        def read_positions():
            stats_by_camera = get_stats_by_camera(
                self.run_with_store(lambda store: read_worker_stats(store.volatile)), "events"
            )
            return {camera: stats.position for camera, stats in stats_by_camera.items() if stats.processed_fps}

        start_positions = wait_until(
            lambda: (positions := read_positions()).keys() >= self.get_statuses().keys() and positions
        )
        wait_until(
            lambda: all(read_positions().get(camera, 0) > start_positions[camera] + 1000 for camera in start_positions)
        )

    def read_events(self, type=None, phase=None):
        """Return the feed's events, optionally filtered by `type` (such as "object.abandoned") and `phase`."""
        events = self.run_with_store(read_all_events)
        return [
            event
            for event in events
            if (not type or event["type"] == f"sammi.{type}") and phase in (None, event["data"]["phase"])
        ]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.api.close()
        for replica in self.replicas:
            replica.kill()
            replica.wait()


async def read_all_events(store):
    entries = await store.durable.call("XRANGE", keys.FEED, "-", "+", timeout=60)
    return [json.loads(parse_hash(fields)["event"]) for _, fields in entries]


async def wait_for_event(store, event_type, phase):
    """Return the first CloudEvent of `event_type` and `phase`, once the feed has one."""

    async def find_events():
        feed = await read_all_events(store)
        return [event for event in feed if (event["type"], event["data"]["phase"]) == (f"sammi.{event_type}", phase)]

    return (await async_wait_until(find_events))[0]
