"""`sammi up`: the whole stack on this machine."""

import argparse
import asyncio
import sys
from pathlib import Path

from sammi.config.file import load_config
from sammi_services.cli.argument_types import make_range_parser
from sammi_services.integrations.declarations import SECTION_MODELS, apply_declarations
from sammi_services.local.data_directory import DEFAULT_DATA_DIR, DataDirectory
from sammi_services.local.stack import run_local_stack, run_until_stopped
from sammi_services.runtime.startup import DEFAULT_PORTS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--config", type=Path, metavar="FILE", help="a config file to apply, as `sammi apply` does")
    add(
        "--data-dir",
        type=Path,
        default=DEFAULT_DATA_DIR,
        metavar="DIR",
        help="the data directory (default: %(default)s)",
    )
    add("--host", default="127.0.0.1", help="the address of the API and dashboard (default: %(default)s)")
    add(
        "--port",
        type=int,
        default=DEFAULT_PORTS["events"],
        help="their port; 0 picks a free one (default: %(default)s)",
    )
    add("--redis-port", type=int, default=0, metavar="PORT", help="the event feed's Redis port (default: a free one)")
    add(
        "--detectors",
        type=make_range_parser(int, 0, 256),
        default=1,
        metavar="N",
        help="detector processes, a core each (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> int:
    config = load_config(args.config, section_models=SECTION_MODELS) if args.config else None
    cameras = config.cameras if config else []

    async def serve() -> None:
        data_directory = DataDirectory(args.data_dir)
        async with run_local_stack(
            data_directory, args.host, args.port, args.detectors, cameras, args.redis_port
        ) as stack:
            for change in await apply_declarations(stack.store, config.sections if config else {}, stack.url):
                if change.action == "skip":
                    print(change.describe(is_dry_run=False), file=sys.stderr)
            await stack.wait_until_ready()
            print(f"SAMMI is running, with its data in {data_directory.path}. Ctrl-C stops it.")
            print(f"Dashboard: {stack.dashboard_url}")
            print(f"API:       curl -H 'Authorization: Bearer {stack.token}' {stack.url}/v1/events", flush=True)
            await asyncio.Future()

    return run_until_stopped(serve())
