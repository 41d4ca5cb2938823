"""Camera lists in the forms that spreadsheets save."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sammi import ConfigError
from sammi.camera_csv.exporting import export_cameras
from sammi.camera_csv.importing import import_cameras
from sammi.camera_csv.table import parse_table
from sammi.config.camera import CameraConfig
from sammi.csv_text import escape_cell, unescape_cell
from testkit.fixtures.network import FORBIDDEN_ADDRESS

STORED = CameraConfig(id="lobby", url="rtsp://viewer:old@camera/main", name="Lobby", metadata={"a": "1", "b": "2"})
TEXT = 'id,name,tags,enabled,min_confidence\n007,Café Süd,"hall, east",false,0.75\n'
EXPECTED = CameraConfig(id="007", name="Café Süd", tags=["hall", "east"], enabled=False, min_confidence=0.75)


def import_rows(data, *existing, encoding=None):
    table = parse_table(data.encode() if isinstance(data, str) else data, encoding)
    return import_cameras(table, {camera.id: camera for camera in existing})


@pytest.mark.parametrize(
    "data",
    [
        TEXT,
        TEXT.replace("Café Süd", '"Café\nSüd"'),
        TEXT.replace("\n", "\r"),
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.encode("cp1252"),
        "id\tname\ttags\tenabled\tmin_confidence\n007\tCafé Süd\thall, east\tno\t75%".encode("utf-16"),
        "sep=;\nID;Name;Tags;Enabled;Min confidence;;\n007;Café Süd;hall, east;FALSCH;0,75;;\n;;;;;;\n",
        'Level 2\n\n, Camera ID ,name,tags,enabled,min-confidence,Notes\n,\'007, Café Süd ,hall;east,0,.75,"a\nb"',
    ],
)
def test_spreadsheet_forms_give_same_camera(data):
    (row,) = import_rows(data)
    assert row.config.model_dump() == EXPECTED.model_dump()


def test_encoding_option_reads_other_code_page():
    assert import_rows("id,name\na,Вестибюль".encode("cp1251"), encoding="cp1251")[0].config.name == "Вестибюль"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("", "no row has an `id` column"),
        ("lobby,rtsp://viewer:hunter2@camera", "no row has an `id` column"),
        (b"PK\x03\x04", "workbook"),
        ("id,name,Name\n", "appears twice"),
        ("id,abandonned_after\n", "did you mean abandoned_after"),
        ("id,zones\n", "config file"),
        ('id,name\na,"Lobby\nb,Door\n', "row 2: a quotation mark"),
        ("id\n" + "a\n" * 10_001, "10,000 cameras"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_unusable_file_is_rejected_with_cause(data, cause):
    with pytest.raises(ConfigError, match=cause):
        import_rows(data)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("id,name\n,Lobby", "id: an id is"),
        ("id\na\nA", "duplicates the id in row 2"),
        ("id\nLOBBY", "only in case"),
        ("id,name\na,Hall, east", "more cells than the header"),
        ("id;absorb_after\na;1.200", "decimal or thousands"),
        ("id,abandoned_after\na,1 min", "expected a number"),
        ("id,metadata.vms\na,1.23457E+13", "rounded"),
        ("id,name\na,#REF!", "error value"),
        ("id,url,password\na,rtsp://camera,hunter2", "needs a user name"),
        ("id,url\na,rtsp://viewer:hunter2#@camera", "url:"),
        ("id,url\nlobby,rtsp://viewer:***@other/main", "enter the secret again"),
        (f"id,url\na,rtsp://{FORBIDDEN_ADDRESS}", "never contacts"),
    ],
)
def test_invalid_row_has_error_without_password(forbidden_port, data, cause):
    row = import_rows(data, STORED)[-1]
    assert row.config is None and cause in row.error and "hunter2" not in row.error


@pytest.mark.parametrize(
    ("data", "expected_url"),
    [
        ("id,url,password\nlobby,rtsp://viewer:***@camera/sub,", "rtsp://viewer:old@camera/sub"),
        ("id,url,username,password\nlobby,rtsp://camera/sub,viewer,", "rtsp://viewer:old@camera/sub"),
        ("id,password\nlobby,n@w", "rtsp://viewer:n%40w@camera/main"),
        ("id,url,password\nnew,http://camera/?user=a&pwd=***,x&y", "http://camera/?user=a&pwd=x%26y"),
    ],
)
def test_login_columns_and_stored_secret_complete_url(data, expected_url):
    assert import_rows(data, STORED)[0].config.url == expected_url


def test_empty_cell_resets_its_setting_and_absent_column_retains_it():
    config = import_rows("id,name,metadata.a\nlobby,,", STORED)[0].config
    assert (config.name, config.metadata, config.url) == ("", {"b": "2"}, STORED.url)


@pytest.mark.parametrize("text", ["=cmd()", "+44 113", "@a", "0042", "1-2", "Mar 1", "1E5", "TRUE", "1" * 16, "3:30"])
def test_text_that_spreadsheet_would_convert_is_exported_with_apostrophe(text):
    data = export_cameras([CameraConfig(id="a", name=text, metadata={"key": text})])
    (row,) = csv.DictReader(io.StringIO(data.decode("utf-8-sig")))
    assert row["name"] == row["metadata.key"] == f"'{text}"


@given(st.text("'=;-\t\n\" 01aeE.", max_size=6))
def test_unescape_inverts_escape(text):
    assert unescape_cell(escape_cell(text)) == text


@given(st.text("'=;,-\" 01aé中", min_size=1, max_size=8).filter(str.strip), st.floats(0.01, 1000))
def test_export_imports_to_equal_camera(text, max_fps):
    camera = CameraConfig(
        id="0", name=text, tags=[text, "x"], metadata={"VMS id": text}, url=STORED.url, max_fps=max_fps
    )
    data = export_cameras([camera])
    assert b"old" not in data
    assert import_rows(data, camera)[0].config.model_dump() == camera.model_dump()
