"""The history of a camera's settings, and undoing a change."""

import pytest

from sammi.config.camera import CameraConfig
from sammi_services.store.cameras import apply_cameras
from sammi_services.store.settings_history import get_history_key

PATH = "/v1/cameras/lobby"
DOOR, DESK = ({"name": name, "polygon": [[0, 0], [1, 0], [1, 1]]} for name in ("door", "desk"))


@pytest.fixture
def edit_camera(api_server):
    """Add a camera, and return a function that edits it and returns the new revision."""
    api_server.add_camera("lobby", url="rtsp://viewer:hunter2@127.0.0.1/main", zones=[DOOR])
    return lambda **settings: api_server.admin.patch(PATH, json=settings).raise_for_status().json()["revision"]


def list_changes(api_server):
    return api_server.admin.get(f"{PATH}/history").json()["changes"]


def undo_change(api_server, revision):
    return api_server.admin.post(f"{PATH}/history/{revision}/undo").status_code


def test_history_lists_author_and_differences_newest_first(api_server, edit_camera):
    edit_camera(abandoned_after=60)
    edit_camera(abandoned_after=60)
    api_server.call(apply_cameras(api_server.store, [CameraConfig(id="lobby", abandoned_after=90)]))
    changes = list_changes(api_server)
    assert [(change["by"], change["can_undo"]) for change in changes] == [
        ("(config file)", True),
        ("admin", False),
        ("admin", False),
    ]
    assert changes[0]["differences"] == [{"setting": "abandoned_after", "old": 60, "new": 90}]
    assert api_server.viewer.get(f"{PATH}/history").status_code == 403


def test_undo_reverts_only_its_own_settings_and_can_be_undone(api_server, edit_camera):
    revision = edit_camera(zones=[DOOR | {"abandoned_after": 5}], min_confidence=0.9, ignore=[DOOR["polygon"]])
    edit_camera(zones=[DOOR | {"abandoned_after": 5}, DESK], name="Lobby")
    assert undo_change(api_server, revision) == 204
    camera = api_server.admin.get(PATH).json()
    assert (camera["min_confidence"], camera["ignore"], camera["name"]) == (0.5, [], "Lobby")
    assert [(zone["name"], zone["abandoned_after"]) for zone in camera["zones"]] == [("door", None), ("desk", None)]
    assert undo_change(api_server, camera["revision"]) == 204
    assert api_server.admin.get(PATH).json()["min_confidence"] == 0.9


def test_undo_of_setting_that_changed_since_is_refused(api_server, edit_camera):
    first, second = edit_camera(abandoned_after=60), edit_camera(abandoned_after=90)
    assert [undo_change(api_server, revision) for revision in (first, second, first, 1)] == [409, 204, 204, 404]
    assert api_server.admin.get(PATH).json()["abandoned_after"] == 30


def test_history_stores_no_password_and_is_deleted_with_camera(api_server, edit_camera):
    assert undo_change(api_server, edit_camera(url="rtsp://viewer:***@127.0.0.1/sub")) == 204
    assert undo_change(api_server, edit_camera(url="rtsp://viewer:hunter3@127.0.0.1/main")) == 409
    assert [difference["setting"] for difference in list_changes(api_server)[0]["differences"]] == ["url"]
    assert b"hunter" not in b"".join(api_server.redis.client.lrange(get_history_key("lobby"), 0, -1))
    api_server.admin.delete(PATH)
    assert not api_server.redis.client.exists(get_history_key("lobby"))
