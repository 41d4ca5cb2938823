"""Starts two private Redis servers and the services."""

import asyncio
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import aiohttp

from sammi.config.camera import CameraConfig
from sammi.errors import SammiError
from sammi_services.local.data_directory import DataDirectory, write_private_file
from sammi_services.local.forked_command import import_shared_modules
from sammi_services.local.ports import reserve_port
from sammi_services.local.redis_files import diagnose_failure, truncate_zero_tail
from sammi_services.local.supervisor import Supervisor
from sammi_services.runtime.settings import ServiceSettings
from sammi_services.runtime.token_policy import check_token_strength
from sammi_services.store.analytics.settings import AnalyticsSettings
from sammi_services.store.cameras import apply_cameras
from sammi_services.store.connection import Database, RedisUnavailableError, Store
from sammi_services.store.encryption import KEY_FILE_VARIABLE, KEY_VARIABLE
from sammi_services.store.evidence.settings import EvidenceSettings
from sammi_services.store.key_rotation import reencrypt_secrets

_SINGLE_PROCESS_SERVICES = ["ingest", "jobs"]  # events is started separately, with the public address
_MAX_REFUSED_CONNECTIONS = 300  # about 15 s, after which a Redis counts as unable to start


@dataclass
class LocalStack:
    """A running stack. `url` is the API's, and `token` is the admin token."""

    store: Store
    services: Supervisor
    url: str
    token: str

    @property
    def dashboard_url(self) -> str:
        return f"{self.url}/#token={self.token}"  # browsers do not send the fragment, so no server logs it

    async def wait_until_ready(self) -> None:
        """Return once the API's /readyz succeeds."""
        async with aiohttp.ClientSession() as session:
            while True:
                with suppress(aiohttp.ClientError, TimeoutError):
                    async with session.get(f"{self.url}/readyz") as response:
                        if response.ok:
                            return
                await asyncio.sleep(0.1)


@asynccontextmanager
async def run_local_stack(
    data_directory: DataDirectory,
    host: str,
    port: int,
    detector_count: int,
    cameras: Sequence[CameraConfig] = (),
    redis_port: int = 0,
) -> AsyncIterator[LocalStack]:
    """Start both Redis servers and the services, apply `cameras`, and stop everything on exit.

    Raises SammiError if a setting is invalid, a port or the directory is in use, or Redis does not start.
    """
    settings = ServiceSettings.from_environment()
    for group in (EvidenceSettings, AnalyticsSettings):  # reports an invalid variable once, not from every child
        group.from_environment()
    async with AsyncExitStack() as exit_stack:
        lock_descriptor = await data_directory.acquire_lock()
        exit_stack.callback(os.close, lock_descriptor)
        port = exit_stack.enter_context(reserve_port(host, port))
        redis_port = exit_stack.enter_context(reserve_port(port=redis_port, option="--redis-port"))
        frames_memory = (
            settings.frames_memory if "frames_memory" in settings.model_fields_set else _get_physical_memory() // 4
        )
        # The path of a socket may have only about 100 characters, so it cannot be in the data directory.
        runtime_directory = Path(exit_stack.enter_context(tempfile.TemporaryDirectory(prefix="sammi-")))
        servers = await exit_stack.enter_async_context(Supervisor(shutdown_delay=1))
        store = await exit_stack.enter_async_context(
            _start_redis(servers, data_directory, runtime_directory, redis_port, frames_memory, lock_descriptor)
        )
        import_shared_modules()
        await _wait_for_redis(store.durable, data_directory)
        await _wait_for_redis(store.volatile, data_directory)
        if os.environ.get(KEY_VARIABLE):
            key_variables = {}
        elif key_file := os.environ.get(KEY_FILE_VARIABLE):
            key_variables = {KEY_FILE_VARIABLE: str(Path(key_file).absolute())}
        else:
            data_directory.get_or_create_secret("encryption-key")
            key_variables = {KEY_FILE_VARIABLE: str(data_directory.path / "encryption-key")}
            os.environ.update(key_variables)  # for this process and its forks
            exit_stack.callback(os.environ.pop, KEY_FILE_VARIABLE, None)
        if await reencrypt_secrets(store):
            await store.durable.try_run([("BGREWRITEAOF",)])  # the append-only file has the previous records
        await apply_cameras(store, cameras)

        token = (
            settings.admin_token.get_secret_value()
            if settings.admin_token
            else data_directory.get_or_create_secret("admin-token")
        )
        check_token_strength(token, str(data_directory.path / "admin-token"))
        url = f"http://{_format_client_host(host)}:{port}"
        shared_variables = {"SAMMI_REDIS_URL": store.durable.url, "SAMMI_FRAMES_URL": store.volatile.url}
        data_directory.write_variables(
            shared_variables | key_variables | {"SAMMI_ADMIN_TOKEN": token, "SAMMI_URL": url}
        )
        exit_stack.callback(data_directory.variables_file.unlink, missing_ok=True)
        defaults = {
            "SAMMI_LOG_LEVEL": "warning",
            "SAMMI_LOG_FORMAT": "text" if sys.stderr.isatty() else "json",
            "SAMMI_EVIDENCE_URL": str(data_directory.path / "evidence"),
        }
        shared_variables |= {name: os.environ.get(name) or value for name, value in defaults.items()}
        shared_variables |= {"SAMMI_FRAMES_MEMORY": str(frames_memory), "SAMMI_HOST": "127.0.0.1", "SAMMI_PORT": "0"}

        services = await exit_stack.enter_async_context(Supervisor())
        for number in range(1, detector_count + 1):
            services.supervise_service(f"detector {number}", "detector", shared_variables)
        for service in _SINGLE_PROCESS_SERVICES:
            services.supervise_service(service, service, shared_variables)
        api_variables = {"SAMMI_HOST": host, "SAMMI_PORT": str(port), "SAMMI_ADMIN_TOKEN": token}
        services.supervise_service("events", "events", shared_variables | api_variables)
        yield LocalStack(store, services, url, token)


def run_until_stopped(main: Coroutine[Any, Any, None]) -> int:
    """Run `main` until it returns, or until SIGINT, SIGTERM or SIGHUP cancels it. Return the exit status 0."""

    async def run_cancellable() -> None:
        task = asyncio.create_task(main)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        with suppress(asyncio.CancelledError):
            await task

    asyncio.run(run_cancellable())
    return 0


def _start_redis(
    servers: Supervisor,
    data_directory: DataDirectory,
    runtime_directory: Path,
    port: int,
    frames_memory: int,
    lock_descriptor: int,
) -> Store:
    executable = shutil.which(
        "redis-server", path=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    )
    if executable is None:
        raise SammiError("redis-server is not installed: `apt install redis-server`, `brew install redis` or similar")
    password = data_directory.get_or_create_secret("redis-password")
    socket_path = runtime_directory / "frames.sock"
    (data_directory.path / "redis").mkdir(mode=0o700, exist_ok=True)
    truncate_zero_tail(data_directory.path / "redis")
    config_lines = {
        "durable": [
            "bind 127.0.0.1",
            f"port {port}",
            f"requirepass {password}",
            "appendonly yes",
            "appendfsync always",
            "auto-aof-rewrite-min-size 256mb",
        ],
        # Ingest limits frames to `frames_memory`. `maxmemory` is higher, to allow for fragmentation.
        "volatile": ["port 0", f'unixsocket "{socket_path}"', f"maxmemory {frames_memory * 3 // 2 + (256 << 20)}"],
    }
    for role, lines in config_lines.items():
        config_path = runtime_directory / f"{role}.conf"
        write_private_file(config_path, "\n".join([*lines, 'save ""', "loglevel warning", f"logfile {role}.log"]))
        command = [executable, str(config_path)]
        diagnose = partial(diagnose_failure, data_directory.path / "redis" / f"{role}.log")
        servers.supervise(
            f"the {role} Redis", command, diagnose, cwd=data_directory.path / "redis", pass_fds=[lock_descriptor]
        )
    return Store(f"redis://:{password}@127.0.0.1:{port}", f"unix://{socket_path}")


async def _wait_for_redis(database: Database, data_directory: DataDirectory) -> None:
    """Wait without a limit while the server loads its data. Raises SammiError if it does not start."""
    refusal_count = 0
    while True:
        try:
            await database.ping()
            return
        except RedisUnavailableError as error:
            refusal_count += "loading" not in str(error).lower()
            if refusal_count > _MAX_REFUSED_CONNECTIONS:
                cause = diagnose_failure(data_directory.path / "redis" / f"{database.role}.log") or error
                raise SammiError(f"the {database.role} Redis did not start: {cause}") from None
        await asyncio.sleep(0.05)


def _format_client_host(host: str) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"[{host}]" if ":" in host else host


def _get_physical_memory() -> int:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
