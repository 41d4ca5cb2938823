"""CSV responses with formula-injection escaping."""

import codecs
import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

from fastapi import Response

from sammi_services.api.openapi import ResponseDescriptions

CSV_RESPONSES: ResponseDescriptions = {200: {"content": {"text/csv": {"schema": {"type": "string"}}}}}


def encode_csv_rows(rows: Iterable[Iterable[Any]]) -> bytes:
    """Return `rows` as UTF-8 CSV. User-supplied text must already have been through `escape_formulas`."""
    csv.writer(buffer := io.StringIO()).writerows(rows)
    return buffer.getvalue().encode()


def encode_csv_header(columns: Iterable[Any]) -> bytes:
    """Return the header row, after the byte order mark that Excel requires to decode UTF-8."""
    return codecs.BOM_UTF8 + encode_csv_rows([columns])


def make_download_headers(file_stem: str) -> dict[str, str]:
    """Return the headers that make a browser save the response as `file_stem`.csv."""
    return {"Content-Disposition": f'attachment; filename="{file_stem}.csv"'}


def make_csv_response(file_stem: str, columns: Iterable[Any], encoded_rows: Sequence[bytes]) -> Response:
    """Return a CSV download that consists of a header row and `encoded_rows`."""
    body = b"".join([encode_csv_header(columns), *encoded_rows])
    return Response(body, headers=make_download_headers(file_stem), media_type="text/csv")
