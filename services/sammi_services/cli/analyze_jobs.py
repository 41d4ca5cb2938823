"""`sammi analyze --jobs`: analyses each source apart, in a pool of processes."""

import argparse
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import nullcontext
from multiprocessing.synchronize import Event
from pathlib import Path
from typing import ClassVar

from sammi.errors import ConfigError, SammiError
from sammi_services.cli.startup import reduce_import_cost
lazy from sammi_services.cli.analyze_run import AnalyzeRun  # only the pool's processes need it

_STOP_POLL_SECONDS = 0.2


class AnalyzeJobs:
    """Writes each source's files to a subdirectory of `args.out`. Raises ConfigError for an invalid list of sources."""

    def __init__(self, args: argparse.Namespace) -> None:
        if not args.sources or "-" in args.sources:
            raise ConfigError("--jobs needs at least one SOURCE, and cannot read standard input")
        self._args, self._context = args, multiprocessing.get_context("spawn")
        self._stop_event = self._context.Event()
        self.stop = self._stop_event.set

    def run(self) -> int:
        """Return the exit status: 1 if any source failed, or else 130 if any was stopped, or else 0."""
        args, statuses = self._args, set()
        with ProcessPoolExecutor(args.jobs, self._context, _JobProcess.initialize, (self._stop_event,)) as pool:
            names = {
                pool.submit(_JobProcess.analyze_source, args, source, name): name
                for source, name in zip(args.sources, choose_output_names(args.sources), strict=True)
            }
            try:
                for future in as_completed(names):
                    try:
                        statuses.add(future.result())
                    except (SammiError, OSError, BrokenProcessPool) as error:
                        print(f"sammi analyze: {names[future]}: {error}", file=sys.stderr)
                        statuses.add(1)
            except BaseException:
                pool.kill_workers()
                raise
        return 1 if 1 in statuses else max(statuses)


def choose_output_names(sources: Sequence[str]) -> list[str]:
    """Return a distinct directory name for each source: its file name without the suffix, numbered if it repeats."""
    names: dict[str, str] = {}  # by the name in lower case, since some file systems ignore case
    for source in sources:
        stem = "camera" if "://" in source else Path(source).absolute().stem.strip(".") or "source"
        name, number = stem, 1
        while name.casefold() in names:
            name = f"{stem}-{(number := number + 1)}"
        names[name.casefold()] = name
    return list(names.values())


class _JobProcess:
    """The state of one process of the pool."""

    stop_event: ClassVar[Event]
    current_run: ClassVar[AnalyzeRun | None] = None

    @classmethod
    def initialize(cls, stop_event: Event) -> None:
        cls.stop_event = stop_event
        # The parent also gets a signal to the process group, and decides.
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, signal.SIG_IGN)
        threading.Thread(target=cls._stop_when_requested, daemon=True).start()

    @classmethod
    def analyze_source(cls, args: argparse.Namespace, source: str, name: str) -> int:
        with nullcontext() if cls.current_run else reduce_import_cost():  # Earlier runs' garbage must not be frozen.
            run = cls.current_run = AnalyzeRun(args, [source], args.out / name, prefix=f"{name}: ")
        return 130 if cls.stop_event.is_set() else run.run()

    @classmethod
    def _stop_when_requested(cls) -> None:
        parent = multiprocessing.parent_process()
        assert parent
        while not cls.stop_event.is_set():
            parent.join(_STOP_POLL_SECONDS)
            if not parent.is_alive():
                os._exit(1)
        if cls.current_run:
            cls.current_run.stop()
        parent.join()
        os._exit(1)
