"""`sammi demo`: the whole stack on simulated cameras, printing their events."""

import argparse
import asyncio
import os
import subprocess
import sys
import tempfile
import webbrowser
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import sammi
from sammi.config.camera import CameraConfig
from sammi.errors import SourceError
from sammi.event_types import ALARM_TYPES, TYPE_PREFIX
from sammi_services.local import supervisor
from sammi_services.local.data_directory import DataDirectory
from sammi_services.local.ports import reserve_port
from sammi_services.local.stack import run_local_stack, run_until_stopped
from sammi_services.runtime.startup import DEFAULT_PORTS
from sammi_services.store.cameras import apply_cameras
from sammi_services.store.connection import RedisUnavailableError, Store
from sammi_services.store.feed.query import read_feed_head, read_page, wait_for_events

CAMERA_NAMES = ["Main concourse", "North hall", "Ticket office", "Platform 2"]
ABANDONED_AFTER_SECONDS = 10  # shorter than the default, so that the first alarm comes sooner


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "file",
        nargs="?",
        metavar="FILE",
        help="a video, capture or image directory to play as a camera (default: a station)",
    )
    add("--host", default="127.0.0.1", help="the address of the API and dashboard (default: %(default)s)")
    add(
        "--port",
        type=int,
        default=DEFAULT_PORTS["events"],
        help="their port; 0 picks a free one (default: %(default)s)",
    )
    add("--data-dir", type=Path, metavar="DIR", help="keep cameras and events here (default: keep nothing)")
    add("--no-browser", action="store_true", help="do not open the dashboard")


def run(args: argparse.Namespace) -> int:
    if args.file and not list(islice(sammi.read_frames(args.file), 1)):
        raise SourceError(f"{args.file} has no frames")
    with tempfile.TemporaryDirectory(prefix="sammi-demo-") as temporary_directory, reserve_port() as port:
        return run_until_stopped(_run_demo(args, args.data_dir or Path(temporary_directory), port))


async def _run_demo(args: argparse.Namespace, data_path: Path, simulator_port: int) -> None:
    async with run_local_stack(DataDirectory(data_path), args.host, args.port, detector_count=1) as stack:
        source_arguments = (
            ["--", args.file] if args.file else ["--cameras", len(CAMERA_NAMES), "--scenes", len(CAMERA_NAMES)]
        )
        stack.services.supervise(
            "the simulator",
            supervisor.build_sammi_command("simulate", "--port", simulator_port, *source_arguments),
            stdout=subprocess.DEVNULL,
        )
        await stack.wait_until_ready()
        await _wait_for_port(simulator_port)
        await apply_cameras(stack.store, list(_make_camera_configs(f"http://127.0.0.1:{simulator_port}", args.file)))
        print(f"Dashboard: {stack.dashboard_url}")
        if not args.file:
            print(f"Each camera will show a bag. Its alarm comes {ABANDONED_AFTER_SECONDS} s after its owner leaves.")
        print("Alarms appear below, and all events on the dashboard. Ctrl-C stops the demo.", flush=True)
        if not args.no_browser and sys.stdout.isatty():
            await asyncio.to_thread(_open_dashboard, stack.dashboard_url)
        await _print_alarms(stack.store)


def _make_camera_configs(simulator_url: str, file: str | None) -> Iterator[CameraConfig]:
    if file:
        yield CameraConfig(id="demo", name=Path(file).name[:200], url=f"{simulator_url}/1.mjpg")
        return
    for number, name in enumerate(CAMERA_NAMES, 1):
        settings = {
            "id": name.lower().replace(" ", "-"),
            "name": name,
            "url": f"{simulator_url}/{number}.mjpg",
            "abandoned_after": ABANDONED_AFTER_SECONDS,
            "lines": [{"name": "walkway", "from": [0.5, 0.42], "to": [0.5, 0.64]}],
            "zones": [{"name": "gates", "polygon": [[0.62, 0.42], [0.95, 0.42], [0.98, 0.64], [0.64, 0.64]]}],
        }
        yield CameraConfig.model_validate(settings)


async def _wait_for_port(port: int) -> None:
    while True:
        try:
            _, writer = await asyncio.open_connection("127.0.0.1", port)
        except OSError:
            await asyncio.sleep(0.1)
        else:
            return writer.close()


def _open_dashboard(url: str) -> None:
    # Without a display, webbrowser would start a text browser in this terminal.
    if sys.platform == "darwin" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        webbrowser.open(url)


async def _print_alarms(store: Store) -> None:
    cursor = await read_feed_head(store)
    while True:
        try:
            await wait_for_events(store, cursor, timeout=1)
            page = await read_page(store, cursor=cursor)
        except RedisUnavailableError:
            await asyncio.sleep(1)
            continue
        cursor = page.next_cursor
        for feed_event in page.events:
            if feed_event.event["type"].removeprefix(TYPE_PREFIX) in ALARM_TYPES:
                print(_format_event(feed_event.event), flush=True)


def _format_event(event: dict[str, Any]) -> str:
    data = event["data"]
    details = (f"{name}={data[name]}" for name in ("box", "zone", "cause", "reason") if data.get(name))
    return " ".join([event["time"], data["camera"], event["type"], data["phase"], *details])
