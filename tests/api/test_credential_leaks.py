"""Camera URLs, token strength, failed authentication and session keys."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from sammi import ConfigError
from sammi_services.api import middleware
from sammi_services.runtime import token_policy
from sammi_services.runtime.settings import ServiceSettings
from testkit.service_stack import ADMIN_TOKEN, make_bearer_headers

SESSION_KEY = "0123456789abcdef" * 3


def test_viewer_gets_no_part_of_a_camera_url_from_any_route(api_server):
    api_server.add_camera("x", url="rtsps://operator:hunter2@127.0.0.77:7441/shortkey?enableSrtp")
    paths = api_server.viewer.get("/v1/openapi.json").json()["paths"]
    readable_paths = [
        path.replace("{camera}", "x")
        for path, methods in paths.items()
        if "get" in methods and not path.endswith(("/stream", "/live", "/view"))
    ]
    assert "/v1/cameras/x" in readable_paths
    for path in readable_paths:
        body = api_server.viewer.get(path).text
        assert not [part for part in ("operator:", "127.0.0.77", "shortkey") if part in body], path
    assert "url" not in api_server.viewer.get("/v1/cameras/x").json()
    assert "127.0.0.77" in api_server.admin.get("/v1/cameras/x").json()["url"]


def test_stream_key_in_path_is_redacted_for_admins_and_survives_an_edit(api_server):
    url = "rtsps://127.0.0.1:9/5nPr7RCmueGTKMP7?enableSrtp"
    camera = api_server.add_camera("x", url=url)
    assert camera["url"] == "rtsps://127.0.0.1:9/***?enableSrtp"
    api_server.admin.put("/v1/cameras/x", json=camera | {"name": "Renamed"}).raise_for_status()
    assert api_server.call(api_server.app.state.context.cameras.get_cameras())["x"].config.url == url
    assert "127.0.0.1:9/${X_PATH_KEY}?enableSrtp" in api_server.admin.get("/v1/config").text


@pytest.mark.parametrize("variable", ["SAMMI_ADMIN_TOKEN", "SAMMI_VIEWER_TOKEN"])
@pytest.mark.parametrize("token", ["x", "hunter2", "z" * 64, "changeme" * 5, "hunter2" + " " * 40])
def test_weak_token_is_rejected_without_being_quoted(monkeypatch, variable, token):
    monkeypatch.setenv(variable, token)
    with pytest.raises(ConfigError, match=f"{variable}: .*too weak") as error:
        ServiceSettings.from_environment()
    assert "hunter2" not in str(error.value)


def test_failure_delay_grows_after_the_burst_is_bounded_and_resets():
    throttle = token_policy.FailureThrottle()
    delays = [throttle.record_failure(100) for _ in range(1000)]
    assert delays[:13] == [0] * 10 + [0.5, 1, 1.5]
    assert max(delays) == token_policy.MAX_FAILURE_DELAY_SECONDS
    assert throttle.record_failure(110) == 0


@pytest.mark.parametrize(("method", "path"), [("POST", "/v1/session"), ("GET", "/v1/cameras")])
def test_wrong_token_is_delayed_while_valid_tokens_are_served(api_server, monkeypatch, method, path):
    delay_started, delay_ended = threading.Event(), threading.Event()

    async def delay_until_released():
        delay_started.set()
        await asyncio.to_thread(delay_ended.wait, 60)

    monkeypatch.setattr(middleware, "delay_failed_authentication", delay_until_released)
    with ThreadPoolExecutor() as executor:
        failed_request = executor.submit(api_server.create_client("wrong").request, method, path)
        assert delay_started.wait(30)
        assert api_server.create_client(ADMIN_TOKEN).request(method, path).status_code == 200
        assert api_server.anonymous.request(method, path).status_code == 401
        assert not failed_request.done()
        delay_ended.set()
        assert failed_request.result().status_code == 401


def test_cookie_bound_to_a_session_key_is_rejected_without_that_key(api_server):
    browser, key_header = api_server.create_client(), {"X-Sammi-Session-Key": SESSION_KEY}
    browser.post("/v1/session", headers=make_bearer_headers(ADMIN_TOKEN) | key_header).raise_for_status()
    assert browser.get("/v1/cameras").status_code == 401
    assert browser.get("/v1/cameras", params={"session_key": "f" * 48}).status_code == 401
    assert api_server.anonymous.get("/v1/cameras", headers=key_header).status_code == 401
    assert browser.get("/v1/cameras", headers=key_header).status_code == 200
    assert browser.get("/v1/cameras", params={"session_key": SESSION_KEY}).status_code == 200

    cookie_header = {"Cookie": f"sammi_session={browser.cookies['sammi_session']}"}
    assert browser.delete("/v1/session", headers=key_header | {"X-Sammi-Request": "1"}).status_code == 204
    assert api_server.anonymous.get("/v1/cameras", headers=cookie_header | key_header).status_code == 401


@pytest.mark.parametrize("path", ["/v1/events", "/v1/analytics/lines"])
def test_session_key_parameter_is_accepted_where_unknown_parameters_are_rejected(api_server, path):
    assert api_server.viewer.get(path, params={"session_key": SESSION_KEY}).status_code == 200
    assert api_server.viewer.get(path, params={"session_id": SESSION_KEY}).status_code == 422
