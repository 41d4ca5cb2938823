"""Importing and exporting CSV, and applying a config file, through the commands and the API."""

import pytest

from sammi_services.cli.main import main
from sammi_services.store.cameras import get_camera
from testkit.service_stack import ADMIN_TOKEN, VIEWER_TOKEN

TRIANGLE = [[0, 0], [1, 0], [1, 1]]
CSV = """id,name,url,username,password,metadata.vms_id
lobby,Lobby,rtsp://127.0.0.1/main,viewer,hunter/2,0042
door,Door,,,,
"""


@pytest.fixture
def run_command(api_server, tmp_path, monkeypatch, capsys):
    """Return a function that runs `sammi COMMAND FILE` on a text, and returns the status and the output."""
    monkeypatch.setenv("SAMMI_URL", api_server.url)
    monkeypatch.setenv("SAMMI_ADMIN_TOKEN", ADMIN_TOKEN)
    monkeypatch.delenv("SAMMI_REDIS_URL", raising=False)

    def run_command(command, text, *options):
        (tmp_path / "input").write_text(text)
        status = main([command, str(tmp_path / "input"), *options])
        return status, "".join(capsys.readouterr())

    return run_command


def read_config(api_server, camera_id):
    camera = api_server.call(get_camera(api_server.store, camera_id))
    return camera and camera.config


def test_import_writes_only_without_dry_run_and_prints_no_password(api_server, run_command):
    status, output = run_command("import", CSV, "--dry-run")
    assert (status, read_config(api_server, "lobby")) == (0, None)
    assert "would add lobby" in output and "viewer:***@" in output and "hunter" not in output
    assert run_command("import", CSV) == (0, "added lobby\nadded door\n2 added, 0 changed, 0 unchanged, 0 invalid\n")
    lobby = read_config(api_server, "lobby")
    assert (lobby.url, lobby.metadata) == ("rtsp://viewer:hunter%2F2@127.0.0.1/main", {"vms_id": "0042"})


def test_import_with_invalid_rows_reports_each_and_writes_nothing(api_server, run_command):
    status, output = run_command("import", CSV + "my camera,,,,,\ngate,,ftp://x,,,\n")
    assert (status, read_config(api_server, "lobby")) == (1, None)
    assert [line.partition(":")[0] for line in output.splitlines()] == ["row 4", "row 5 (gate)", "nothing was written"]


def test_exported_file_has_no_password_and_imports_unchanged(api_server, run_command, tmp_path):
    run_command("import", CSV)
    api_server.admin.patch("/v1/cameras/lobby", json={"zones": [{"name": "door", "polygon": TRIANGLE}], "name": "=1+1"})
    expected = read_config(api_server, "lobby")
    assert main(["export", str(tmp_path / "export.csv")]) == 0
    text = (tmp_path / "export.csv").read_text()
    assert "hunter" not in text and ",'=1+1," in text
    assert run_command("import", text)[1] == "0 added, 0 changed, 2 unchanged, 0 invalid\n"
    run_command("import", text.replace("true", "FALSE"))
    assert read_config(api_server, "lobby").model_dump() == expected.model_dump() | {"enabled": False}


def test_import_of_thousands_of_cameras_is_not_limited_as_json(api_server, run_command):
    rows = "".join(f"c{index},rtsp://a:b@127.0.0.1:554/{index}\n" for index in range(1500))
    assert run_command("import", f"id,url\n{rows}")[1].endswith("1500 added, 0 changed, 0 unchanged, 0 invalid\n")


@pytest.mark.parametrize(("command", "text"), [("import", CSV), ("export", ""), ("apply", "cameras: [{id: door}]")])
def test_viewer_token_is_refused(run_command, monkeypatch, command, text):
    monkeypatch.setenv("SAMMI_ADMIN_TOKEN", VIEWER_TOKEN)
    assert run_command(command, text) == (1, f"sammi {command}: this route requires an admin token (403)\n")


def test_apply_through_api_merges_prunes_and_expands_variables_locally(api_server, run_command, monkeypatch):
    monkeypatch.setenv("PASSWORD", "hunter/2")
    text = """
defaults: {abandoned_after: 20}
cameras:
  - id: lobby
    url: rtsp://viewer:${PASSWORD}@127.0.0.1/main
    metadata: {VMS-ID: 007}
webhooks: [{name: desk, url: "http://127.0.0.1:9/"}]
"""
    api_server.add_camera("old")
    status, output = run_command("apply", text, "--dry-run", "--prune")
    assert (status, read_config(api_server, "lobby")) == (0, None)
    assert "would remove old" in output and "would add webhook desk" in output and "hunter" not in output
    assert (
        run_command("apply", text)[1] == "added webhook desk\nadded lobby\n1 added, 0 changed, 0 unchanged, 0 removed\n"
    )
    api_server.admin.patch("/v1/cameras/lobby", json={"name": "Edited"})
    assert run_command("apply", text.replace("20", "40"), "--prune")[1].startswith("changed lobby\nremoved old\n")
    lobby = read_config(api_server, "lobby")
    assert (lobby.name, lobby.abandoned_after, lobby.metadata) == ("Edited", 40, {"VMS-ID": "007"})
    assert "hunter%2F2" in lobby.url
    monkeypatch.setenv("SAMMI_REDIS_URL", api_server.redis.url)
    assert run_command("apply", text.replace("20", "40"))[1] == "0 added, 0 changed, 1 unchanged, 0 removed\n"


@pytest.mark.parametrize(
    "body", [{}, {"cameras": [{"id": "a"}, {"id": "A"}]}, {"cameras": [{"id": "a", "alarm_model": "model.json"}]}]
)
def test_invalid_config_body_returns_422_and_prunes_nothing(api_server, body):
    api_server.add_camera("old")
    assert api_server.admin.post("/v1/config?prune=true", json=body).status_code == 422
    assert read_config(api_server, "old")
