"""`sammi import`: adds or updates cameras from a CSV file, through the API."""

import argparse
from pathlib import Path

from sammi.camera_csv.table import MAX_CSV_BYTES
from sammi.errors import ConfigError
from sammi_services.cli.api_client import add_stack_arguments, find_api
from sammi_services.cli.camera_changes import import_csv


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="a CSV file with a header such as id,name,url,username,password")
    add("--dry-run", action="store_true", help="print what would change, and write nothing")
    add("--encoding", help="such as cp1251, if the file is not UTF-8, UTF-16 or Windows-1252")
    add_stack_arguments(parser)


def run(args: argparse.Namespace) -> int:
    with args.file.open("rb") as file:
        data = file.read(MAX_CSV_BYTES + 1)
    if len(data) > MAX_CSV_BYTES:
        raise ConfigError(f"{args.file}: a CSV file is limited to {MAX_CSV_BYTES >> 20} MiB; split it")
    return import_csv(find_api(args), data, args.dry_run, args.encoding)
