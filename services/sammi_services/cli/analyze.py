"""`sammi analyze`: analyses recordings or a camera, without the services."""

import argparse
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from sammi_services.cli.argument_types import parse_job_count, parse_positive_number
from sammi_services.cli.camera_options import add_camera_arguments
from sammi_services.cli.startup import reduce_import_cost
lazy from sammi_services.cli.analyze_jobs import AnalyzeJobs
lazy from sammi_services.cli.analyze_run import AnalyzeRun  # so that --help is quick


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "sources",
        nargs="*",
        metavar="SOURCE",
        help="an MJPEG or video file, a directory of images or video files, a camera's URL, or - for standard input; "
        "several are consecutive parts of one recording (default: the URL of the camera in --config)",
    )
    add(
        "--out", type=Path, default=Path("sammi-out"), metavar="DIR", help="the output directory (default: %(default)s)"
    )
    add(
        "--jobs",
        type=parse_job_count,
        metavar="N",
        help="analyse each SOURCE apart, N at a time, into a subdirectory of DIR",
    )
    add("--masks", action="store_true", help="also write masks/bin000001.png and so on")
    add("--video", action="store_true", help="also write annotated.mp4, with the tracks, owners and alarms")
    add("--method", help="refined, sammi or zhu")
    add("--abandoned-after", metavar="SECONDS", help="how long an object must be unattended (default: 30)")
    add("--fps", type=parse_positive_number, help="the source's frame rate (default: its own times, or else 25)")
    add(
        "--start",
        type=_parse_start_time,
        metavar="TIME",
        help="when the first frame was taken, such as 2027-01-04T10:00:00Z (default: the file's own start time)",
    )
    add("--duration", type=parse_positive_number, metavar="SECONDS", help="stop after this much of the source")
    add_camera_arguments(parser)
    add("--quiet", action="store_true", help="print only errors")


def run(args: argparse.Namespace) -> int:
    with reduce_import_cost():
        analyze_run = AnalyzeJobs(args) if args.jobs else AnalyzeRun(args, args.sources, args.out)
    with _handle_stop_signals(analyze_run.stop):
        return analyze_run.run()


@contextmanager
def _handle_stop_signals(stop: Callable[[], None]) -> Iterator[None]:
    """Call `stop` on the first SIGINT or SIGTERM, so that the output is completed. A second has its default effect."""
    previous_handlers = {
        signal_number: signal.getsignal(signal_number) for signal_number in (signal.SIGINT, signal.SIGTERM)
    }

    def restore_handlers() -> None:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)

    def on_signal(*_: object) -> None:
        restore_handlers()
        stop()

    for signal_number in previous_handlers:
        signal.signal(signal_number, on_signal)
    try:
        yield
    finally:
        restore_handlers()


def _parse_start_time(text: str) -> datetime:
    try:
        start_time = datetime.fromisoformat(text.strip().upper())
        if 1970 <= start_time.year < 9000:
            return start_time
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected an ISO 8601 time such as 2027-01-04T10:00:00Z, got {text!r}")
