"""Writes cameras as CSV that contains no secret."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any

from sammi.camera_csv.table import METADATA_PREFIX, SETTING_COLUMNS
from sammi.config.camera import CameraConfig
from sammi.csv_text import escape_cell

_LEADING_COLUMNS = ("id", "name", "url", "password", "tags", "enabled")


def export_cameras(cameras: Iterable[CameraConfig]) -> bytes:
    """Return UTF-8 CSV with a byte order mark, which Excel requires.

    Each secret in a URL is `***`, and `password` is empty. A further setting has a column if any camera sets it.
    Settings that do not fit in a cell, such as zones, are omitted.
    """
    rows = []
    for camera in cameras:
        settings = camera.dump_redacted(exclude_defaults=True) | {"enabled": camera.enabled}
        row = {name: value for name, value in settings.items() if name in SETTING_COLUMNS}
        rows.append(row | {METADATA_PREFIX + key: value for key, value in camera.metadata.items()})
    columns = [*_LEADING_COLUMNS, *sorted({name for row in rows for name in row}.difference(_LEADING_COLUMNS))]
    writer = csv.writer(buffer := io.StringIO())
    writer.writerow(columns)
    writer.writerows([_format_cell(row.get(name, "")) for name in columns] for row in rows)
    return buffer.getvalue().encode("utf-8-sig")


def _format_cell(value: Any) -> str:
    match value:
        case bool():
            return str(value).lower()
        case int() | float():
            return repr(value).removesuffix(".0")
        case list():
            items = ('"{}"'.format(item.replace('"', '""')) if re.search(r'[,;"]', item) else item for item in value)
            return escape_cell(", ".join(items))
    return escape_cell(value or "")
