"""`sammi up`, `apply` and `demo`, as a user runs them."""

import signal
import socket
from contextlib import suppress

import httpx
import psutil

from sammi_services.cli.main import main
from testkit.camera_server import CameraServer, StaticFrameLoop, make_test_frame
from testkit.local_stack import run_sammi_command
from testkit.polling import wait_until


def list_descendants(command):
    return psutil.Process(command.pid).children(recursive=True)


def has_exited(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_up_restarts_children_persists_data_and_leaves_no_process(tmp_path, capsys):
    config, data_directory, frame_loop = tmp_path / "cameras.yaml", tmp_path / "my data", StaticFrameLoop()
    with CameraServer(frame_loop) as cameras:
        config.write_text(f"cameras: [{{id: yard, url: '{cameras.urls[0]}', abandoned_after: 1}}]")
        with run_sammi_command("up", "--config", config, "--data-dir", data_directory) as (up, api):
            assert httpx.get(api.base_url.join("/v1/events")).status_code == 401

            def get_status():
                return api.get("/v1/cameras").json()["cameras"][0]["status"]

            wait_until(lambda: get_status()["state"] == "online" and get_status()["load"], 240)
            assert api.get("/v1/scaling").json()["detector"]["replicas"] == 1
            assert len(api.get("/v1/workers").json()["workers"]) == 3
            previous_owner = get_status()["workers"]["ingest"]
            next(child for child in list_descendants(up) if child.name() == "sammi ingest").terminate()
            wait_until(lambda: get_status()["workers"].get("ingest", previous_owner) != previous_owner)
            [*_, gap] = wait_until(lambda: api.get("/v1/cameras/yard/gaps").json()["gaps"])
            assert gap["reason"] == "the camera moved to another ingest worker"

            frame_loop.show(make_test_frame(box=True))
            alarms = wait_until(lambda: api.get("/v1/events?type=object.abandoned").json()["events"])
            assert 'sammi_events_total{type="sammi.object.abandoned"} 1.0' in api.get("/metrics").text

            config.write_text(config.read_text().replace("}]", "}, {id: door}]"))
            assert main(["apply", str(config), "--data-dir", str(data_directory)]) == 0
            assert capsys.readouterr().out == "added door\n1 added, 0 changed, 1 unchanged, 0 removed\n"

            children, token = list_descendants(up), api.headers["Authorization"]
            up.kill()

        with run_sammi_command("up", "--data-dir", data_directory, "--detectors", 0) as (up, api):
            wait_until(lambda: all(map(has_exited, children)))
            assert api.headers["Authorization"] == token
            assert api.get("/v1/events?type=object.abandoned").json()["events"] == alarms
            assert len(api.get("/v1/cameras").json()["cameras"]) == 2
            children = list_descendants(up)
            up.send_signal(signal.SIGINT)
            assert up.wait(60) == 0
            assert all(map(has_exited, children))


def test_demo_prints_abandoned_object_event():
    with run_sammi_command("demo") as (demo, _):
        assert any("sammi.object.abandoned start" in line for line in demo.stdout)
        demo.terminate()
        assert demo.wait(60) == 0


def test_invalid_arguments_are_reported_with_cause(tmp_path, capsys, monkeypatch):
    def read_error_output(*arguments):
        assert main([*map(str, arguments)]) == 1
        return capsys.readouterr().err

    config = tmp_path / "cameras.yaml"
    config.write_text("cameras: [{id: yard}]")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert "choose another with --port" in read_error_output(
            "up", "--data-dir", tmp_path, "--port", listener.getsockname()[1]
        )
    assert "no stack is running" in read_error_output("apply", config, "--data-dir", tmp_path)
    assert "nothing.mp4" in read_error_output("demo", tmp_path / "nothing.mp4")
    monkeypatch.setenv("SAMMI_REDIS_URL", "redis://:pass/word@localhost")
    assert "SAMMI_REDIS_URL" in (text := read_error_output("detector"))
    assert "pass/" not in text
