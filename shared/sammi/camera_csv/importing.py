"""Converts the rows of a table into camera settings, with an error message for each invalid row."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, get_args
from urllib.parse import quote, urlsplit

from pydantic import ValidationError

from sammi.camera_csv.table import LIST_SETTINGS, METADATA_PREFIX, Row, Table
from sammi.config.base import format_validation_error
from sammi.config.camera import ID_PATTERN, CameraConfig
from sammi.config.urls import REDACTED, check_url, redact_url, replace_secrets, restore_secrets
from sammi.csv_text import unescape_cell
from sammi.errors import ConfigError
from sammi.net.address_filter import ForbiddenAddressError, check_host

_LIST_ITEM = re.compile(r'\s*(?:"((?:[^"]|"")*+)"|([^,;\n]+))')
_ROUNDED_NUMBER = re.compile(r"\d(?:[.,]\d+)?E\+\d\d")  # how a spreadsheet saves a long string of digits
_FORMULA_ERROR = re.compile(r"#(?:N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!)")
# Spreadsheets save Booleans in their own language.
_BOOLEANS = dict.fromkeys(("wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"), "true")
_BOOLEANS |= dict.fromkeys(("falsch", "faux", "falso", "onwaar"), "false")


@dataclass(frozen=True)
class ImportedRow:
    """Exactly one of `config` and `error` is set."""

    number: int
    id: str | None  # None if the cell is not a valid ID
    config: CameraConfig | None = None
    error: str | None = None


def import_cameras(table: Table, existing: Mapping[str, CameraConfig]) -> list[ImportedRow]:
    """Return each row's camera: the one in `existing` with its ID, or a new one, with the table's columns applied.

    An empty cell resets its setting, except that an empty `username` or `password` retains the login.
    """
    existing_ids = {camera_id.lower(): camera_id for camera_id in existing}
    first_numbers: dict[str, int] = {}
    imported = []
    for row in table.rows:
        camera_id = unescape_cell(row.cells["id"])
        valid_id = camera_id if re.fullmatch(ID_PATTERN, camera_id) else None
        try:
            if valid_id and (first_number := first_numbers.setdefault(camera_id.lower(), row.number)) != row.number:
                raise ConfigError(f"id: duplicates the id in row {first_number}; change one of them")
            if (existing_id := existing_ids.get(camera_id.lower(), camera_id)) != camera_id:
                raise ConfigError(f"id: differs from camera {existing_id} only in case; use that spelling")
            imported.append(
                ImportedRow(row.number, valid_id, _build_config(row, table.delimiter, existing.get(camera_id)))
            )
        except ValidationError as error:
            imported.append(ImportedRow(row.number, valid_id, error=format_validation_error(error)))
        except ConfigError as error:
            imported.append(ImportedRow(row.number, valid_id, error=str(error)))
    return imported


def _build_config(row: Row, delimiter: str, current: CameraConfig | None) -> CameraConfig:
    if row.has_surplus_cells:
        raise ConfigError(
            f"the row has more cells than the header; put quotes around a value that contains {delimiter!r}"
        )
    settings = current.model_dump(mode="json", exclude_unset=True) if current else {}
    metadata, previous_url = dict(settings.pop("metadata", {})), settings.get("url")
    for column, cell in row.cells.items():
        if _FORMULA_ERROR.fullmatch(cell):
            raise ConfigError(f"{column}: the cell has a spreadsheet's error value; correct its formula")
        if column in ("username", "password"):
            _check_not_rounded(column, cell)
        elif column.startswith(METADATA_PREFIX):
            _check_not_rounded(column, cell)
            metadata[column.removeprefix(METADATA_PREFIX)] = unescape_cell(cell)
        elif cell or column == "id":
            settings[column] = _parse_cell(column, unescape_cell(cell), delimiter)
        else:
            settings.pop(column, None)
    if metadata := {key: value for key, value in metadata.items() if value}:
        settings["metadata"] = metadata
    username, password = row.cells.get("username", ""), row.cells.get("password", "")
    if url := settings.get("url"):
        settings["url"] = _complete_url(url, username, password, previous_url)
    elif username or password:
        raise ConfigError("url: a user name or password needs a URL")
    config = CameraConfig.model_validate(settings)
    # Values that equal the defaults are not stored, so that the camera gets a later release's defaults.
    return CameraConfig.model_validate(config.model_dump(mode="json", exclude_defaults=True))


def _check_not_rounded(column: str, cell: str) -> None:
    if _ROUNDED_NUMBER.fullmatch(cell):
        raise ConfigError(
            f"{column}: the spreadsheet has rounded this long number; format the column as text, and type it again"
        )


def _parse_cell(column: str, text: str, delimiter: str) -> Any:
    if column in LIST_SETTINGS:
        items = (quoted.replace('""', '"') or plain.strip() for quoted, plain in _LIST_ITEM.findall(text))
        return [item for item in items if item]
    annotation = CameraConfig.model_fields[column].annotation
    if annotation is bool:
        return _BOOLEANS.get(text.lower(), text)
    if {int, float} & {annotation, *get_args(annotation)}:
        return _parse_number(column, text, delimiter)
    if column == "name":  # a spreadsheet cell can have line breaks
        return re.sub(r"[\t\r\n]+", " ", text)
    return text.lower() if column == "method" else text


def _parse_number(column: str, text: str, delimiter: str) -> float:
    digits = re.sub(r"(?<=\d)[\s'’](?=\d{3}\b)", "", text).removesuffix("%").strip()
    # A comma-delimited file comes from a locale with a decimal point.
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}" if delimiter == "," else r"[1-9]\d{0,2}[.,]\d{3}", digits):
        raise ConfigError(f"{column}: {digits} could be a decimal or thousands; remove the separator, or round it")
    if "," in digits and "." in digits:  # the first is the thousands separator
        digits = digits.replace(min(",.", key=digits.index), "")
    try:
        return float(digits.replace(",", ".")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise ConfigError(
            f"{column}: expected a number such as 30 or 0.5, with no unit; times are in seconds"
        ) from None


def _complete_url(url: str, username: str, password: str, previous_url: str | None) -> str:
    """Return `url` with the login, and with the stored secrets in place of any remaining `***`."""
    try:
        url = check_url(url)
        parts = urlsplit(url)
        check_host(parts.hostname or "")
        if username:
            stored = urlsplit(previous_url or "")
            kept_password = parts.password or (REDACTED if stored.password or password else "")
            login = f"{quote(username, safe='')}:{REDACTED if password else kept_password}@"
            url = url.replace(parts.netloc, login + parts.netloc.rpartition("@")[2], 1)
        elif password and parts.username:
            url = url.replace(parts.netloc, f"{parts.username}:{REDACTED}@{parts.netloc.rpartition('@')[2]}", 1)
        if password and password != REDACTED:
            url = _insert_password(url, password)
        return previous_url if previous_url and url == redact_url(previous_url) else restore_secrets(url, previous_url)
    except (ConfigError, ForbiddenAddressError) as error:
        raise ConfigError(f"url: {error}") from None


def _insert_password(url: str, password: str) -> str:
    def replace_password(name: str, secret: str) -> str:
        is_password = secret == REDACTED and re.search(r"pas|pw|psw|^p$", name, re.IGNORECASE)
        return quote(password, safe="") if is_password else secret

    if (completed := replace_secrets(url, replace_password)) == url:
        raise ConfigError("a password needs a user name, in the URL or in the column `username`")
    return completed
