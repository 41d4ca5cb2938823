"""The camera list in pages, and as updates."""

from sammi.config.camera import CameraConfig
from sammi_services.api import stats_cache
from sammi_services.api.routes import camera_updates
from sammi_services.coordination.status import CameraStatus
from sammi_services.store.worker_stats import write_worker_stats
from testkit.worker_stats import make_camera_stats, make_worker_stats

ZONE = {"name": "door", "polygon": [[0, 0], [1, 0], [1, 1]]}


def test_pages_have_each_camera_once_although_cursor_camera_is_deleted(api_server):
    for camera_id in "edcba":
        api_server.add_camera(camera_id, tags=[] if camera_id == "c" else ["north"])

    def read_page(**parameters):
        page = api_server.viewer.get("/v1/cameras", params=parameters).json()
        return "".join(camera["id"] for camera in page["cameras"]), page["total"], page["next"]

    assert read_page() == ("abcde", 5, None)
    assert read_page(tag="north", limit=2) == ("ab", 4, "b")
    api_server.admin.delete("/v1/cameras/b")
    assert read_page(tag="north", limit=2, cursor="b") == ("de", 3, None)
    assert read_page(cursor="z") == ("", 4, None)
    assert api_server.viewer.get("/v1/cameras?limit=0").status_code == 422


def test_updates_merged_with_defaults_equal_camera_list_for_each_role(api_server, monkeypatch):
    monkeypatch.setattr(camera_updates, "MIN_COMPRESSED_BYTES", 0)
    api_server.add_camera("gate")
    api_server.add_camera("yard", url="http://user:hunter2@127.0.0.1:1/", zones=[ZONE], disabled=["object.removed"])
    for client in (api_server.admin, api_server.viewer):
        response = client.get("/v1/camera-updates")
        assert response.headers["content-encoding"] == "gzip"
        assert "hunter2" not in response.text
        updates = response.json()
        cameras = [updates["defaults"] | camera.pop("settings") | camera for camera in updates["cameras"]]
        assert cameras == client.get("/v1/cameras").json()["cameras"]


def test_camera_has_exactly_redacted_settings_and_read_only_fields(api_server):
    line = {"name": "gate", "from": [0, 0], "to": [1, 1]}
    settings = {"url": "http://user:hunter2@127.0.0.1:1/", "name": 'é "}', "zones": [ZONE], "lines": [line]}
    camera = api_server.add_camera("yard", **settings)
    assert camera["status"].keys() == CameraStatus.model_fields.keys()
    for name in ("revision", "created_at", "has_push_token", "status"):
        del camera[name]
    assert camera == CameraConfig(id="yard", **settings).dump_redacted()


def test_updates_have_settings_only_of_cameras_edited_since_revision(api_server):
    for camera_id in ("gate", "lobby", "yard"):
        api_server.add_camera(camera_id)
    revision = api_server.viewer.get("/v1/camera-updates").json()["revision"]
    api_server.admin.patch("/v1/cameras/yard", json={"name": "Yard"})
    api_server.admin.delete("/v1/cameras/lobby")
    cameras = api_server.viewer.get("/v1/camera-updates", params={"since": revision}).json()["cameras"]
    assert [(camera["id"], "settings" in camera) for camera in cameras] == [("gate", False), ("yard", True)]
    assert cameras[1]["settings"]["name"] == "Yard"


def test_requests_share_statistics_until_they_expire(api_server, monkeypatch):
    def count_workers_after_joining(service):
        stats = make_worker_stats(service, {"yard": make_camera_stats()})
        api_server.call(write_worker_stats(api_server.store.volatile, stats))
        return len(api_server.viewer.get("/v1/workers").json()["workers"])

    assert count_workers_after_joining("ingest") == 1
    monkeypatch.setattr(stats_cache, "ENTRIES_PER_SECOND", 0.001)
    assert count_workers_after_joining("detector") == 2
    assert count_workers_after_joining("events") == 2
