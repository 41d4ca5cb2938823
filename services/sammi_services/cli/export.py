"""`sammi export`: writes a running stack's cameras as CSV, through the API."""

import argparse
import sys
from pathlib import Path

from sammi_services.cli.api_client import add_stack_arguments, find_api


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, nargs="?", metavar="FILE", help="the CSV file (default: standard output)")
    add_stack_arguments(parser)


def run(args: argparse.Namespace) -> int:
    data = find_api(args).send_request("GET", "/v1/cameras.csv")
    if args.file:
        args.file.write_bytes(data)
    else:
        sys.stdout.buffer.write(data)
    return 0
