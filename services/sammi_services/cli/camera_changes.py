"""Prints what `sammi apply` and `sammi import` do to each camera."""

import json
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from sammi_services.cli.api_client import ApiClient

MAX_VALUE_LENGTH = 200  # characters of a value that a dry run prints
_VERBS = {"added": "add", "changed": "change", "removed": "remove"}


def print_camera_changes(cameras: Sequence[Mapping[str, Any]], actions: Sequence[str], is_dry_run: bool) -> None:
    """Print each camera's `action`, `id` and, in a dry run, `differences`; then the count of each of `actions`."""
    for camera in cameras:
        if camera["action"] in _VERBS:
            print(f"would {_VERBS[camera['action']]}" if is_dry_run else camera["action"], camera["id"])
        for difference in camera["differences"] if is_dry_run else ():
            old, new = (_format_value(difference["setting"], difference[side]) for side in ("old", "new"))
            print(f"  {difference['setting']}: {old} -> {new}")
    counts = Counter(camera["action"] for camera in cameras)
    summary = ", ".join(f"{counts[action]} {action}" for action in actions)
    print(f"{summary} (dry run: nothing was written)" if is_dry_run else summary)


def _format_value(setting: str, value: Any) -> str:
    text = "(unset)" if value is None else value if setting == "url" else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= MAX_VALUE_LENGTH else f"{text[:MAX_VALUE_LENGTH]}…"


def import_csv(api: ApiClient, data: bytes, is_dry_run: bool = False, encoding: str | None = None) -> int:
    """Import `data`, print the outcome, and return the exit status: 1 if a row is invalid. Raises SammiError."""
    report = json.loads(api.send_request("POST", "/v1/camera-imports", data, dry_run=is_dry_run, encoding=encoding))
    for column in report["ignored_columns"]:
        print(f"ignored the column {column!r}; to store it, name it {'metadata.' + column!r}", file=sys.stderr)
    if not encoding and report["encoding"] == "cp1252":
        print("read the file as Windows-1252; if accented letters are wrong, give --encoding", file=sys.stderr)
    invalid_rows = [row for row in report["rows"] if row["error"]]
    for row in invalid_rows:
        print(f"row {row['row']}{f' ({row["id"]})' if row['id'] else ''}: {row['error']}", file=sys.stderr)
    if is_dry_run or report["written"]:
        print_camera_changes(report["rows"], ("added", "changed", "unchanged", "invalid"), is_dry_run)
    else:
        print(f"nothing was written: {len(invalid_rows)} of {len(report['rows'])} rows are invalid", file=sys.stderr)
    return int(bool(invalid_rows))
