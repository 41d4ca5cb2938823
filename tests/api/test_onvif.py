"""ONVIF through the API and `sammi discover`, against a simulated device on loopback."""

import json

import pytest

from sammi.onvif import discovery
from sammi_services.cli.main import main
from sammi_services.store.cameras import get_camera
from testkit.fixtures.network import FORBIDDEN_ADDRESS
from testkit.onvif_device import PASSWORD, USERNAME, OnvifDevice
from testkit.service_stack import ADMIN_TOKEN


@pytest.fixture
def device(monkeypatch):
    with OnvifDevice() as device:
        monkeypatch.setattr(discovery, "DISCOVERY_PORT", device.discovery_port)
        monkeypatch.setenv("SAMMI_CAMERA_PASSWORD", PASSWORD)
        yield device


def test_discovered_address_lists_profiles_without_password(api_server, device):
    (found,) = api_server.admin.post("/v1/onvif/discoveries", json={"network": "127.0.0.1/32"}).json()["devices"]
    login = {"address": found["address"], "username": USERNAME, "password": PASSWORD}
    response = api_server.admin.post("/v1/onvif/inspections", json=login)
    assert response.json()["channels"][0]["selected"]["name"] == "sub"
    assert "w&rd" not in response.text and "w%26rd" not in response.text
    result = api_server.admin.post("/v1/onvif/inspections", json=login | {"password": "other"}).json()
    assert (result["ok"], "rejected" in result["error"]) == (False, True)
    assert api_server.viewer.post("/v1/onvif/inspections", json=login).status_code == 403


def test_forbidden_address_is_reported(api_server, forbidden_port):
    body = {"address": f"{FORBIDDEN_ADDRESS}:{forbidden_port}"}
    assert "never contacts" in api_server.admin.post("/v1/onvif/inspections", json=body).json()["error"]


def test_command_says_which_profile_it_selected_and_adds_it(api_server, device, monkeypatch, capsys):
    monkeypatch.setenv("SAMMI_ADMIN_TOKEN", ADMIN_TOKEN)
    arguments = ["discover", device.address, "--user", USERNAME, "--add", "--url", api_server.url]
    assert main(arguments) == main(arguments) == 0
    output = capsys.readouterr().out
    assert "Selected sub. It is the cheapest" in output and "1 unchanged" in output and "p%40ss" not in output
    camera = api_server.call(get_camera(api_server.store, f"cam-127-0-0-1-{device.port}-source1"))
    assert camera.config.url.startswith("rtsp://viewer:p%40ss%2Fw%26rd%201@127.0.0.1:8554/sub")


def test_command_reports_failed_device_and_lists_the_others(device, capsys):
    with OnvifDevice([]) as empty_device:
        assert main(["discover", empty_device.address, device.address, "--user", USERNAME, "--json"]) == 1
    output, errors = capsys.readouterr()
    assert [entry["model"] for entry in json.loads(output)] == ["FX-200"]
    assert "offers no video stream" in errors


def test_command_sends_no_login_to_search_results(device, capsys):
    assert main(["discover", "127.0.0.1/32", "--user", USERNAME]) == 1
    assert ("only to hosts that you name" in capsys.readouterr().err, device.requests) == (True, [])
