"""Parses CSV bytes into rows of cells by column name."""

import csv
import difflib
import io
import re
from dataclasses import dataclass
from itertools import islice

import charset_normalizer

from sammi.config.camera import CameraConfig
from sammi.errors import ConfigError

MAX_CSV_BYTES = 4 << 20
MAX_ROWS, MAX_COLUMNS = 10_000, 256
MAX_TITLE_LINES = 50  # above the header
METADATA_PREFIX = "metadata."
LIST_SETTINGS = ("tags", "disabled")
_NON_CELL_SETTINGS = ("alarm_model", "parameters", "snoozed_until")
SETTING_COLUMNS = tuple(
    name
    for name, field in CameraConfig.model_fields.items()
    if name in ("id", *LIST_SETTINGS)
    or (isinstance(field.default, str | int | float | None) and name not in _NON_CELL_SETTINGS)
)
_COLUMNS = (*SETTING_COLUMNS, "username", "password")
_ALIASES = {"camera_id": "id", "camera_name": "name", "stream_url": "url", "user": "username", "user_name": "username"}
_DELIMITERS = ",;\t|"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # those of Excel's CSV formats in Western locales
_MIN_TYPO_SIMILARITY = 0.8  # difflib ratio from which an unknown column is an error, and is not ignored


@dataclass(frozen=True)
class Row:
    number: int  # as a spreadsheet shows it, from 1
    cells: dict[str, str]  # by column name; stripped, and still escaped
    has_surplus_cells: bool


@dataclass(frozen=True)
class Table:
    rows: list[Row]
    delimiter: str
    encoding: str
    ignored_columns: list[str]


def parse_table(data: bytes, encoding: str | None = None) -> Table:
    """Return the non-empty rows below the header, which is the first row with an `id` column.

    Raises ConfigError if the file as a whole is unusable. No message quotes a cell, since one may be a password.
    """
    if len(data) > MAX_CSV_BYTES:
        raise ConfigError(f"a CSV file is limited to {MAX_CSV_BYTES >> 20} MiB; split it")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise ConfigError("this is a workbook; save it as CSV UTF-8")
    match = charset_normalizer.from_bytes(data, threshold=1, cp_isolation=[encoding] if encoding else _ENCODINGS).best()
    if match is None:
        raise ConfigError("the text cannot be decoded; save the file as CSV UTF-8, or give its encoding")
    text = str(match)
    delimiter, header_number = _find_header(text)
    records = enumerate(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True), 1)
    rows: list[Row] = []
    number = header_number
    try:
        header = next(islice(records, header_number - 1, None))[1]
        columns, ignored_columns = _parse_header(header)
        for number, record in records:
            cells = [cell.strip() for cell in record]
            if not any(cells) or record == header:
                continue
            if any("\n" in cell and cell.count(delimiter) >= len(header) - 1 > 0 for cell in cells):
                raise ConfigError(f"row {number}: a quotation mark is not closed")
            values = dict(zip(columns, cells + [""] * len(columns), strict=False))
            values.pop("", None)
            rows.append(Row(number, values, any(cells[len(columns) :])))
            if len(rows) > MAX_ROWS:
                raise ConfigError(f"a CSV file is limited to {MAX_ROWS:,} cameras; split it")
    except csv.Error:
        raise ConfigError(f"row {number + 1}: a quotation mark is not closed, or a cell is too long") from None
    return Table(rows, delimiter, match.encoding.replace("_", "-"), ignored_columns)


def _find_header(text: str) -> tuple[str, int]:
    """Return the delimiter and the row number of the header."""
    head = "".join(islice(io.StringIO(text, newline=""), MAX_TITLE_LINES))[: csv.field_size_limit()]
    options = []
    for delimiter in _DELIMITERS:
        for number, record in enumerate(
            csv.reader(io.StringIO(head, newline=""), delimiter=delimiter, skipinitialspace=True), 1
        ):
            names = set(map(_normalize_name, record))
            if "id" in names:
                options.append((-len(names.intersection(_COLUMNS)), number, _DELIMITERS.index(delimiter)))
    if not options:
        raise ConfigError("no row has an `id` column; start with a header such as id,name,url,username,password")
    _, number, delimiter_index = min(options)
    return _DELIMITERS[delimiter_index], number


def _normalize_name(heading: str) -> str:
    heading = heading.strip().lstrip("\ufeff")
    if heading.lower().startswith(METADATA_PREFIX):
        return METADATA_PREFIX + heading[len(METADATA_PREFIX) :].strip()
    name = re.sub(r"[\s-]+", "_", heading.lower())
    return _ALIASES.get(name, name)


def _parse_header(header: list[str]) -> tuple[list[str], list[str]]:
    """Return each column's name, which is empty if it is ignored, and the headings of the ignored columns."""
    if len(header) > MAX_COLUMNS:
        raise ConfigError(f"a CSV file is limited to {MAX_COLUMNS} columns")
    columns: list[str] = []
    ignored_columns = []
    for heading in header:
        name, label = _normalize_name(heading), heading.strip()[:64]
        if name and name in columns:
            raise ConfigError(f"the column {label!r} appears twice; keep one")
        if name in _COLUMNS or name.startswith(METADATA_PREFIX):
            columns.append(name)
            continue
        if name in CameraConfig.model_fields:
            hint = "name a column for each key, such as metadata.vms_id" if name == "metadata" else "use a config file"
            raise ConfigError(f"the setting {name} does not fit in a cell; {hint}")
        similar = difflib.get_close_matches(
            name[:64], set(_COLUMNS) - set(map(_normalize_name, header)), 1, _MIN_TYPO_SIMILARITY
        )
        if similar:
            raise ConfigError(f"the column {label!r} is unknown; did you mean {similar[0]}?")
        columns.append("")
        ignored_columns += [label] if label else []
    return columns, ignored_columns
