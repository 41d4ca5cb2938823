"""Runs a `sammi` command in a fork of this process, with which it shares the memory of the imported libraries."""

import asyncio
import gc
import importlib
import os
import runpy
import signal
import sys
import traceback
from collections.abc import Mapping
from typing import NoReturn

from setproctitle import setproctitle

from sammi_services.runtime.metrics import REDIS_ERRORS

EXIT_POLL_SECONDS = 0.2  # the longest delay before a child's exit is noticed
_SHARED_MODULES = (
    "aiohttp.web",
    "numba",
    "numpy",
    "PIL.Image",
    "uvloop",
    "sammi.detector",
    "sammi.rules",
    "sammi_services.coordination.stream_consumer",
    "sammi_services.runtime.service",
    "sammi_services.store.queues",
)


def import_shared_modules() -> None:
    """Import what several services need, before the first fork. It blocks, so no request may be in progress."""
    for name in _SHARED_MODULES:
        importlib.import_module(name)


class ForkedCommand:
    """The process of `sammi COMMAND`, with the `terminate` and `wait` of `asyncio.subprocess.Process`."""

    def __init__(self, command: str, variables: Mapping[str, str], process_group: int) -> None:
        """Fork the process. `variables` are added to its environment. Raises OSError."""
        gc.freeze()  # a collection in the child would copy the shared pages
        sys.stdout.flush()
        self._exit_code: int | None = None
        self._pid = os.fork()
        if not self._pid:
            _run_child(command, variables, process_group)

    def terminate(self) -> None:
        if self._exit_code is None:
            os.kill(self._pid, signal.SIGTERM)

    async def wait(self) -> int:
        """Return the exit status, or the negated number of the signal that killed the process."""
        while self._exit_code is None:
            pid, wait_status = os.waitpid(self._pid, os.WNOHANG)
            if pid:
                self._exit_code = os.waitstatus_to_exitcode(wait_status)
            else:
                await asyncio.sleep(EXIT_POLL_SECONDS)
        return self._exit_code


def _run_child(command: str, variables: Mapping[str, str], process_group: int) -> NoReturn:
    """Never unwinds the parent's stack, whose objects would close file descriptors that the child has reused."""
    exit_code = 1
    try:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for signal_number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(signal_number, signal.SIG_DFL)
        os.setpgid(0, process_group)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.closerange(3, os.sysconf("SC_OPEN_MAX"))
        os.environ.update(variables)
        setproctitle(f"sammi {command}")
        REDIS_ERRORS.clear()  # counted while the parent waited for Redis to start
        sys.argv[1:] = [command]
        runpy.run_module("sammi_services", run_name="__main__")
    except SystemExit as request:
        exit_code = request.code if isinstance(request.code, int) else 1
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(exit_code)
