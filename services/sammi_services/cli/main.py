"""Parses the command line and dispatches to a command.

Each command is a module in this package, with `add_arguments(parser)` and `run(args) -> int`.
Only the chosen one is imported, so that `--help` needs neither Numba nor a web framework.
"""

import argparse
import importlib
import io
import sys
lazy from importlib.metadata import version

from sammi.errors import SammiError

COMMANDS = {
    "analyze": "Find events in a file, a directory or a camera's stream",
    "demo": "Run the whole stack on simulated cameras",
    "up": "Run the whole stack on this machine",
    "apply": "Load a config file into a running stack",
    "import": "Add or update a running stack's cameras from a CSV file",
    "export": "Write a running stack's cameras as CSV",
    "discover": "Find ONVIF cameras, and select their streams",
    "probe": "Report a camera's stream format and its processing cost",
    "simulate": "Serve a file or a synthetic scene as cameras",
    "evaluate": "Score methods against labelled footage",
    "train": "Fit a method's parameters to labelled footage",
    "ingest": "Service: read cameras into Redis",
    "detector": "Service: turn frames into blobs and ages",
    "events": "Service: turn blobs into events, and serve the API",
    "api": "Service: serve the API alone, to scale it apart from the rules",
    "jobs": "Service: deliver webhooks and store evidence",
}


def main(argv: list[str] | None = None) -> int:
    """Run the command in `argv`, and return its exit status: 1 after an error, and 130 after Ctrl-C."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal that cannot encode "×" must not end the run
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(prog="sammi", description="Video analytics for many fixed cameras.")
    release = version("sammi-vision") if argv and argv[0].startswith("--v") else ""  # the lookup is slow
    parser.add_argument("--version", action="version", version=f"sammi {release}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary}.")
        if argv[:1] == [name]:
            module = importlib.import_module(f"sammi_services.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    try:
        return int(args.run(args))
    except (SammiError, OSError) as error:
        _print_errors(argv[0], error)
        return 1
    except ExceptionGroup as group:  # raised by a service's TaskGroup
        if group.split((SammiError, OSError))[1]:
            raise
        _print_errors(argv[0], group)
        return 1
    except KeyboardInterrupt:
        return 130


def _print_errors(command: str, error: Exception) -> None:
    if isinstance(error, ExceptionGroup):
        for nested_error in error.exceptions:
            _print_errors(command, nested_error)
    else:
        print(f"sammi {command}: {error}", file=sys.stderr)
