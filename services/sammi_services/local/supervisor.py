"""Restarts child processes that exit, and stops them when their parent ends."""

import asyncio
import os
import signal
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Self

from sammi_services.local.forked_command import ForkedCommand
from sammi_services.runtime.retry import compute_backoff_delay

STOP_TIMEOUT_SECONDS = 15  # from SIGTERM to SIGKILL
MIN_RESTART_DELAY_SECONDS, MAX_RESTART_DELAY_SECONDS = 0.1, 10
STABLE_RUN_SECONDS = 10  # a longer run resets the backoff

# The children's process-group leader. Its stdin closes when the parent ends, even by SIGKILL, and it then kills them.
_WATCHDOG_SCRIPT = 'trap "" TERM HUP; read _; sleep "$0"; kill 0; sleep 2; kill -9 0'

type Child = asyncio.subprocess.Process | ForkedCommand


class Supervisor:
    """Runs children in a separate process group, so that Ctrl-C reaches only the parent, which stops them in order."""

    def __init__(self, shutdown_delay: float = 0) -> None:
        """If the parent is killed, the children get SIGTERM after `shutdown_delay` seconds."""
        self._shutdown_delay = shutdown_delay
        self._restart_tasks: list[asyncio.Task[None]] = []
        self._children: dict[str, Child] = {}

    async def __aenter__(self) -> Self:
        devnull = subprocess.DEVNULL
        self._watchdog = await asyncio.create_subprocess_exec(
            "sh",
            "-c",
            _WATCHDOG_SCRIPT,
            str(self._shutdown_delay),
            stdin=subprocess.PIPE,
            stdout=devnull,
            stderr=devnull,
            process_group=0,
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        for task in self._restart_tasks:
            task.cancel()
        await asyncio.gather(*self._restart_tasks, return_exceptions=True)
        for child in self._children.values():
            with suppress(ProcessLookupError):
                child.terminate()
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(STOP_TIMEOUT_SECONDS):
                    await asyncio.gather(*(child.wait() for child in self._children.values()))
        finally:
            with suppress(ProcessLookupError):
                os.killpg(self._watchdog.pid, signal.SIGKILL)
        await asyncio.gather(self._watchdog.wait(), *(child.wait() for child in self._children.values()))

    def supervise(
        self,
        name: str,
        command: Sequence[str],
        diagnose: Callable[[], str] = str,
        **popen_options: Any,
    ) -> None:
        """Run `command`, and restart it whenever it exits. `diagnose` returns the cause of an error status, or ""."""
        popen_options |= {"stdin": subprocess.DEVNULL}
        start = partial(asyncio.create_subprocess_exec, *command, process_group=self._watchdog.pid, **popen_options)
        self._restart_tasks.append(asyncio.create_task(self._run_with_restart(name, start, diagnose)))

    def supervise_service(self, name: str, service: str, variables: Mapping[str, str]) -> None:
        """Run `sammi SERVICE` in a fork of this process, and restart it whenever it exits."""

        async def start() -> Child:
            return ForkedCommand(service, variables, self._watchdog.pid)

        self._restart_tasks.append(asyncio.create_task(self._run_with_restart(name, start, str)))

    async def _run_with_restart(
        self, name: str, start: Callable[[], Awaitable[Child]], diagnose: Callable[[], str]
    ) -> None:
        failure_count = 1
        while True:
            start_time = time.monotonic()
            child = self._children[name] = await start()
            exit_code = await child.wait()
            failure_count = 1 if time.monotonic() - start_time > STABLE_RUN_SECONDS else failure_count + 1
            description = f"was killed by signal {-exit_code}" if exit_code < 0 else f"ended with status {exit_code}"
            if exit_code > 0 and (cause := diagnose()):
                description += f": {cause}"
            print(f"{name} {description}; starting it again", file=sys.stderr, flush=True)
            delay = compute_backoff_delay(failure_count, MIN_RESTART_DELAY_SECONDS, MAX_RESTART_DELAY_SECONDS)
            await asyncio.sleep(delay)


def build_sammi_command(*arguments: object) -> list[str]:
    """Return the command line that runs `sammi ARGUMENTS` with this interpreter."""
    return [sys.executable, "-P", "-m", "sammi_services", *map(str, arguments)]
