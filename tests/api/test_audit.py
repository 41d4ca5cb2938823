import json
import time
from datetime import datetime

from sammi_services.api import erasure, route_policies
from sammi_services.evidence.storage import StorageError
from sammi_services.store import audit, keys
from sammi_services.store.feed.alarms import find_episode
from testkit.api_server import make_event
from testkit.evidence import trigger_offline_alarms
from testkit.processor_harness import run_due_evidence_jobs

DECLARED_SECRET = "k3Jx9QpL2mVb7TzR4nWc8YdF"


def read_entries(client, **query):
    """Return the entries, oldest first."""
    return client.get("/v1/audit", params=query).raise_for_status().json()["entries"][::-1]


def get_values(entry):
    return {item["setting"]: (item["old"], item["new"]) for item in entry["differences"]}


def test_camera_changes_are_recorded_with_values_and_outlive_camera(api_server):
    admin = api_server.admin
    api_server.add_camera("lobby", abandoned_after=20)
    admin.patch("/v1/cameras/lobby", json={"abandoned_after": 60})
    assert admin.patch("/v1/cameras/lobby", json={"abandoned_after": "soon"}).status_code == 422
    admin.delete("/v1/cameras/lobby")
    admin.post("/v1/camera-imports", content="id,name\nyard,Yard\n")
    admin.post("/v1/config?prune=true", json={"cameras": []})
    assert [(entry["actor"], entry["action"], entry["camera"], get_values(entry)) for entry in read_entries(admin)] == [
        ("admin", "camera.created", "lobby", {"abandoned_after": (None, 20)}),
        ("admin", "camera.changed", "lobby", {"abandoned_after": (20, 60)}),
        ("admin", "camera.deleted", "lobby", {"abandoned_after": (60, None)}),
        ("admin", "camera.created", "yard", {"name": (None, "Yard")}),
        ("admin", "camera.deleted", "yard", {"name": ("Yard", None)}),
    ]


def test_tokens_sessions_and_reviews_are_recorded_and_failed_requests_are_not(api_server):
    admin, body = api_server.admin, {"name": "desk", "role": "viewer"}
    desk = api_server.create_client(admin.post("/v1/tokens", json=body).json()["token"])
    failures = [admin.post("/v1/tokens", json=body), admin.post("/v1/tokens", json={}), desk.delete("/v1/tokens/desk")]
    assert [response.status_code for response in failures] == [409, 422, 403]
    desk.post("/v1/session")
    [alarm] = api_server.publish(make_event(type="object.abandoned"))
    desk.put(f"/v1/events/{alarm['id']}/review", json={"verdict": "acknowledged"})
    admin.delete("/v1/tokens/desk")
    entries = read_entries(admin)
    assert [(entry["actor"], entry["action"], entry["target"], get_values(entry)) for entry in entries] == [
        ("admin", "token.created", "tokens/desk", {"name": (None, "desk"), "role": (None, "viewer")}),
        ("desk", "session.opened", "session", {}),
        ("desk", "alarm.reviewed", f"events/{alarm['id']}/review", {"verdict": (None, "acknowledged")}),
        ("admin", "token.deleted", "tokens/desk", {"name": ("desk", None), "role": ("viewer", None)}),
    ]
    assert entries[2]["camera"] == "lobby"


def test_evidence_views_exports_and_erasure_are_recorded(api_server, configure):
    harness = trigger_offline_alarms(api_server)
    run_due_evidence_jobs(api_server)
    path, [event] = harness.get_evidence_path("camera.offline"), harness.get_start_events("camera.offline")
    if not api_server.call(find_episode(api_server.store, event.to_dict()["id"])):
        api_server.publish(event.to_dict())
    for client in (api_server.viewer, api_server.viewer, api_server.admin):
        client.get(f"{path}/picture").raise_for_status()
    api_server.viewer.get(f"/v1/events/{event.to_dict()['id']}/export").raise_for_status()
    api_server.admin.delete(path).raise_for_status()
    entries = read_entries(api_server.admin, action="evidence", camera="yard")
    assert [(entry["actor"], entry["action"]) for entry in entries] == [
        ("viewer", "evidence.viewed"),
        ("admin", "evidence.viewed"),
        ("viewer", "evidence.exported"),
        ("admin", "evidence.erased"),
    ]


def test_erasure_is_recorded_with_its_period_even_if_storage_fails(api_server, configure, monkeypatch):
    def raise_storage_error(_url):
        raise StorageError("the bucket is unavailable")

    period = {"since": "2026-01-01T00:00:00Z", "until": "2026-01-02T00:00:00Z"}
    api_server.admin.post("/v1/cameras/yard/erasures", json=period).raise_for_status()
    trigger_offline_alarms(api_server, epoch=datetime.fromisoformat(period["since"]).timestamp() + 60)
    monkeypatch.setattr(erasure, "open_storage", raise_storage_error)
    assert api_server.admin.post("/v1/cameras/yard/erasures", json=period).status_code == 503
    values = list(map(get_values, read_entries(api_server.admin, action="evidence.erased", camera="yard")))
    assert [{name: entry[name][1] for name in period} for entry in values] == [period, period]
    assert ["failed" in entry for entry in values] == [False, True]


def test_stored_entries_contain_no_secret(api_server):
    admin = api_server.admin
    api_server.add_camera("lobby", url="http://me:hunter1@127.0.0.1:9/?password=hunter2")
    admin.patch("/v1/cameras/lobby", json={"url": "http://me:hunter3@127.0.0.1:9/"})
    push_token = admin.post("/v1/cameras/lobby/push-token").json()["token"]
    admin.delete("/v1/cameras/lobby")
    settings = {"name": "desk", "url": "http://me:hunter4@127.0.0.1:9/hunter5", "headers": {"X-Key": "hunter6"}}
    webhook = admin.post("/v1/webhooks", json=settings).json()
    admin.patch(f"/v1/webhooks/{webhook['id']}", json={"headers": {"X-Key": "hunter7"}, "timeout": 5})
    rotated_secret = admin.post(f"/v1/webhooks/{webhook['id']}/secret").json()["secret"]
    config = {
        "cameras": [],
        "tokens": [{"name": "desk", "role": "reader", "token": DECLARED_SECRET}],
        "webhooks": [settings],
        "notifications": [{"name": "desk", "url": "json://hunter8@127.0.0.1:9/", "dashboard_url": api_server.url}],
    }
    for _ in range(2):  # an unchanged file adds no entry
        admin.post("/v1/config", json=config).raise_for_status()
    admin.delete(f"/v1/webhooks/{webhook['id']}")
    stored = repr(api_server.redis.client.xrange(keys.AUDIT))
    for secret in ("hunter", push_token, webhook["secret"], rotated_secret, DECLARED_SECRET):
        assert secret not in stored
    created, changed, *later = read_entries(admin, action="webhook")
    assert get_values(created)["url"] == (None, "http://127.0.0.1:9/***")
    assert get_values(changed) == {"headers": ({"X-Key": "***"}, {"X-Key": "***"}), "timeout": (10, 5)}
    assert [entry["action"] for entry in later] == ["webhook.secret_rotated", "webhook.changed", "webhook.deleted"]
    assert [entry["target"] for entry in read_entries(admin, action="token.created")][1:] == ["tokens/desk"]
    assert len(read_entries(admin, action="notification.created")) == 1


def test_write_without_declared_action_is_recorded_under_route(api_server, monkeypatch):
    monkeypatch.setattr(route_policies, "POLICIES", {})
    api_server.viewer.post("/v1/session")
    assert [entry["action"] for entry in read_entries(api_server.admin)] == ["POST /v1/session"]


def test_pages_filters_and_scope_select_entries(api_server, monkeypatch):
    monkeypatch.setattr(audit, "READ_SIZE", 2)
    monkeypatch.setattr(audit, "MAX_READS_PER_PAGE", 2)
    for index in range(7):
        api_server.add_camera(f"camera-{index}", tags=["bergen" if index % 3 else "oslo"])
    token = api_server.admin.post("/v1/tokens", json={"name": "desk", "role": "admin", "tags": ["oslo"]}).json()[
        "token"
    ]
    oslo_admin, cameras, query = api_server.create_client(token), [], {"limit": 1}
    while query.get("cursor", True):
        page = oslo_admin.get("/v1/audit", params=query).json()
        cameras += [entry["camera"] for entry in page["entries"]]
        query["cursor"] = page["next"]
    assert cameras == ["camera-6", "camera-3", "camera-0"]
    assert read_entries(api_server.admin, actor="viewer") == read_entries(api_server.admin, until=1000) == []
    assert read_entries(api_server.admin, since=time.time() + 3600) == []
    assert api_server.admin.get("/v1/audit?user=desk").status_code == 422
    assert {api_server.admin.request(method, "/v1/audit").status_code for method in ("PUT", "POST", "DELETE")} == {405}


def test_retention_deletes_oldest_entries_by_age_and_count(api_server):
    for age_days in (30, 3, 2, 1):
        record = {"version": 1, "actor": "a", "action": "b", "target": str(age_days), "camera": None, "differences": []}
        entry_id = f"{round((time.time() - age_days * 86400) * 1000)}-0"
        api_server.redis.client.xadd(keys.AUDIT, {"record": json.dumps(record)}, entry_id)
    for limits, expected in (({"audit_days": 7}, ["3", "2", "1"]), ({"audit_entries": 2}, ["2", "1"])):
        api_server.call(audit.trim_audit_log(api_server.store, audit.AuditSettings(**limits)))
        assert [entry["target"] for entry in read_entries(api_server.admin)] == expected
