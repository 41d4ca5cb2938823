import base64
import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from sammi.config.file import load_config
from sammi.config.methods import NETWORK_WEIGHT_COUNT
from sammi.jpeg.markers import read_frame_size
from sammi_services.api.routes import camera_tests
from sammi_services.store.cameras import get_camera
from testkit.camera_server import SIZE, CameraServer, StaticFrameLoop, make_test_frame
from testkit.redis_servers import allocate_port
from testkit.service_stack import make_bearer_headers

URL = "http://guard:hunter2@127.0.0.1:9/video.mjpg?token=s3cret"
LOBBY_PATH = "/v1/cameras/lobby"
TRIANGLE = [[0, 0], [1, 0], [1, 1]]


def read_stored_config(api_server, camera="lobby"):
    return api_server.call(get_camera(api_server.store, camera)).config


def test_camera_is_created_listed_and_deleted(api_server):
    created = api_server.admin.post(
        "/v1/cameras", json={"id": "lobby", "name": "Café <b>", "tags": ["North"], "url": URL}
    )
    assert (created.status_code, created.headers["Location"]) == (201, LOBBY_PATH)
    camera = api_server.viewer.get(LOBBY_PATH).json()
    assert (camera["name"], camera["tags"], camera["status"]["state"]) == ("Café <b>", ["north"], "unserved")
    api_server.add_camera("hall")
    assert [camera["id"] for camera in api_server.viewer.get("/v1/cameras").json()["cameras"]] == ["hall", "lobby"]
    assert api_server.viewer.get("/v1/cameras?tag=NORTH").json()["cameras"] == [camera]
    assert [api_server.admin.post("/v1/cameras", json={"id": id}).status_code for id in ("lobby", "Lobby")] == [
        409,
        409,
    ]
    assert [api_server.admin.delete(LOBBY_PATH).status_code for _ in range(2)] == [204, 404]


def test_put_of_get_response_preserves_secrets(api_server):
    camera = api_server.add_camera("lobby", url=URL, lines=[{"name": "gate", "from": [0, 0], "to": [1, 1]}])
    assert api_server.admin.put(LOBBY_PATH, json=camera).json()["revision"] == camera["revision"]
    api_server.admin.put(LOBBY_PATH, json=camera | {"abandoned_after": 9}).raise_for_status()
    assert read_stored_config(api_server).url == URL
    assert read_stored_config(api_server).model_fields_set == {"id", "url", "lines", "abandoned_after"}


def test_redacted_secret_is_rejected_for_another_origin(api_server):
    other_origin_url = api_server.add_camera("lobby", url=URL)["url"].replace(":9/", ":10/")
    for response in (
        api_server.admin.patch(LOBBY_PATH, json={"url": other_origin_url}),
        api_server.admin.post("/v1/camera-tests", json={"url": other_origin_url, "camera": "lobby"}),
    ):
        assert (response.status_code, response.json()["faults"][0]["field"]) == (422, "url")


def test_patch_changes_only_named_fields_and_null_resets_default(api_server):
    api_server.add_camera("lobby", url=URL, abandoned_after=9, name="Lobby")
    changed = api_server.admin.patch(LOBBY_PATH, json={"abandoned_after": None, "max_fps": 5}).json()
    assert (changed["abandoned_after"], changed["max_fps"], changed["name"], read_stored_config(api_server).url) == (
        30,
        5,
        "Lobby",
        URL,
    )
    assert api_server.admin.put(LOBBY_PATH, json={}).json()["name"] == ""


def test_stale_edit_returns_412_and_changes_nothing(api_server):
    stale_body = api_server.add_camera("lobby")
    if_match_header = {"If-Match": api_server.viewer.get(LOBBY_PATH).headers["ETag"]}
    assert api_server.admin.patch(LOBBY_PATH, json={"name": "first"}, headers=if_match_header).status_code == 200
    for response in (
        api_server.admin.patch(LOBBY_PATH, json={"name": "second"}, headers=if_match_header),
        api_server.admin.put(LOBBY_PATH, json={"name": "second"}, headers=if_match_header),
        api_server.admin.put(LOBBY_PATH, json=stale_body),
        api_server.admin.delete(LOBBY_PATH, headers=if_match_header),
    ):
        assert (response.status_code, response.json()["code"]) == (412, "stale_edit")
    assert read_stored_config(api_server).name == "first"


def test_concurrent_edits_all_apply_unless_they_share_an_etag(api_server):
    api_server.add_camera("lobby")
    changes = {"name": "x", "max_fps": 3, "abandoned_after": 7, "removed_after": 8, "timezone": "Asia/Tokyo"}
    with ThreadPoolExecutor(5) as executor:
        list(executor.map(lambda name: api_server.admin.patch(LOBBY_PATH, json={name: changes[name]}), changes))
        camera = api_server.admin.get(LOBBY_PATH)
        assert changes.items() <= camera.json().items()
        if_match_header = {"If-Match": camera.headers["ETag"]}
        responses = executor.map(
            lambda name: api_server.admin.patch(LOBBY_PATH, json={"name": name}, headers=if_match_header), "abcde"
        )
        assert sorted(response.status_code for response in responses) == [200, 412, 412, 412, 412]


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        ({"id": "other"}, "id: a camera's ID cannot change"),
        ({"abandoned_afer": None}, "abandoned_afer"),
        ({"zones": [{"name": "a", "polygon": [[0, 0], [2, 0], [1, 1]]}]}, "zones.0.polygon.1.0"),
        ({"zones": [{"name": f"z{index}", "polygon": TRIANGLE} for index in range(65)]}, "at most 64"),
        ({"ignore": [TRIANGLE * 86]}, "at most 256"),
        ({"url": "file:///tmp/video.mjpg"}, "must start with http"),
        ({"url": "http://guard:hunter2@[/"}, "malformed"),
        ({"parameters": "weights.json"}, "give the file's contents"),
        ({"method": "zhu", "abandoned_after": 5}, "cannot find abandoned"),
    ],
)
def test_invalid_setting_returns_422_naming_the_field(api_server, settings, expected_message):
    api_server.add_camera("lobby")
    response = api_server.admin.patch(LOBBY_PATH, json=settings)
    assert response.status_code == 422
    assert expected_message in response.json()["detail"]
    assert "hunter2" not in response.text


def test_malformed_body_is_rejected_and_bom_is_accepted(api_server):
    json_headers = {"Content-Type": "application/json"}
    assert "Content-Type" in api_server.admin.post("/v1/cameras", data={"id": "x"}).json()["detail"]
    assert "not JSON" in api_server.admin.post("/v1/cameras", content="{id", headers=json_headers).json()["detail"]
    assert api_server.admin.post("/v1/cameras", content="[" * 100_000, headers=json_headers).status_code == 400
    assert (
        api_server.admin.post("/v1/cameras", content='{"id": "x", "\\ud800": 1}', headers=json_headers).status_code
        == 422
    )
    content = json.dumps({"id": "lobby"}).encode("utf-8-sig")
    assert api_server.admin.post("/v1/cameras", content=content, headers=json_headers).status_code == 201


def test_oversized_body_returns_413_with_or_without_content_length(api_server):
    for content in (b" " * (5 << 20), iter([b" " * (1 << 20)] * 5)):
        response = api_server.admin.post("/v1/cameras", content=content, headers={"Content-Type": "application/json"})
        assert (response.status_code, response.json()["detail"]) == (413, "a body is limited to 4 MiB")


def test_value_limit_accepts_largest_camera_and_rejects_more_values(api_server):
    polygon, names = TRIANGLE * 85 + [[0, 1]], [f"z{index}" for index in range(64)]
    largest_settings = {
        "zones": [{"name": name, "polygon": polygon, "occupied_after": 2, "loitering_after": 9} for name in names],
        "ignore": [polygon] * 64,
        "schedules": [{"names": names}] * 64,
        "parameters": {"version": 1, "method": "refined", "weights": [0.5] * NETWORK_WEIGHT_COUNT},
    }
    assert (
        api_server.admin.put(
            LOBBY_PATH, json=api_server.add_camera("lobby", **largest_settings) | {"name": "Lobby"}
        ).status_code
        == 200
    )
    assert api_server.admin.patch(LOBBY_PATH, json={"ignore": [[]] * 100_000}).json()["code"] == "too_large"


def test_snooze_sets_and_clears_snoozed_until(api_server):
    api_server.add_camera("lobby", url=URL)
    until = api_server.admin.put(f"{LOBBY_PATH}/snooze", json={"seconds": 600}).json()["snoozed_until"]
    assert datetime.fromisoformat(until).timestamp() == pytest.approx(time.time() + 600, abs=60)
    assert api_server.admin.delete(f"{LOBBY_PATH}/snooze").json()["snoozed_until"] is None


def test_exported_config_loads_as_equal_cameras(api_server, tmp_path, monkeypatch):
    api_server.add_camera(
        "lobby", url="http://guard:hunter2@cam/", name="${HOME}", zones=[{"name": "no", "polygon": TRIANGLE}]
    )
    text = api_server.admin.get("/v1/config").text
    assert "hunter2" not in text
    monkeypatch.setenv(text.splitlines()[1].strip("# "), "hunter2")
    (tmp_path / "sammi.yaml").write_text(text)
    assert [camera.model_dump() for camera in load_config(tmp_path / "sammi.yaml").cameras] == [
        read_stored_config(api_server).model_dump()
    ]


def test_push_token_is_valid_for_one_camera_until_replaced_or_revoked(api_server, monkeypatch):
    monkeypatch.setattr("sammi_services.store.push_inbox.TIMEOUT_SECONDS", 1)

    def push_frame(token, camera="lobby"):
        return api_server.anonymous.post(
            f"/v1/cameras/{camera}/frames", content=make_test_frame(), headers=make_bearer_headers(token)
        ).status_code

    api_server.add_camera("lobby")
    api_server.add_camera("hall")
    old_token, new_token = (api_server.admin.post(f"{LOBBY_PATH}/push-token").json()["token"] for _ in range(2))
    # 503: the token is accepted, and no ingest worker is running.
    assert (push_frame(new_token), push_frame(old_token), push_frame(new_token, "hall")) == (503, 401, 401)
    assert api_server.anonymous.get(LOBBY_PATH, headers=make_bearer_headers(new_token)).status_code == 401
    assert api_server.viewer.get(LOBBY_PATH).json()["has_push_token"]
    api_server.admin.delete(f"{LOBBY_PATH}/push-token")
    assert push_frame(new_token) == 401


def test_camera_test_returns_preview_or_connection_error(api_server, monkeypatch):
    monkeypatch.setattr(camera_tests, "MAX_SAMPLE_FRAMES", 3)
    with CameraServer(StaticFrameLoop()) as cameras:
        result = api_server.admin.post("/v1/camera-tests", json={"url": cameras.urls[0]}).json()
    assert (result["ok"], result["kind"], result["width"]) == (True, "MJPEG stream", SIZE[0])
    assert read_frame_size(base64.b64decode(result["preview"].partition(",")[2])) == SIZE
    result = api_server.admin.post("/v1/camera-tests", json={"url": f"http://127.0.0.1:{allocate_port()}/"}).json()
    assert not result["ok"]
    assert "refused the connection" in result["error"]


def test_validator_and_url_errors_have_no_message_prefix(api_server):
    for url, expected_message in (("file:///video.mjpg", "must start"), ("http://admin:***@127.0.0.1:9/", "*** is a")):
        [error] = api_server.admin.post("/v1/cameras", json={"id": "lobby", "url": url}).json()["faults"]
        assert error["field"] == "url"
        assert expected_message in error["message"]
        assert not error["message"].startswith(("Value error", "url:"))
