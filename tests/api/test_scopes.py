"""Tokens that are limited by tags, by expiry or to the reader role."""

import json
import re
from datetime import UTC, datetime, timedelta

import pytest

from sammi.config.file import load_config
from sammi_services.api import route_policies, sse
from sammi_services.api.route_policies import POLICIES, ScopeRule
from sammi_services.integrations.declarations import SECTION_MODELS, apply_declarations
from sammi_services.store import tokens
from testkit.api_server import make_event, open_event_stream
from testkit.service_stack import make_bearer_headers

HIDDEN_ID = "bergen-door"
LINES = [{"name": "gate", "from": [0, 0], "to": [1, 1]}]
ZONES = [{"name": "hall", "polygon": [[0, 0], [1, 0], [1, 1]]}]
SECRET = "k3Jx9QpL2mVb7TzR4nWc8YdF"
TOKENS_KEY = "sammi:{site}:tokens"


def create_client(api_server, role="admin", name="desk", **limits):
    response = api_server.admin.post("/v1/tokens", json={"name": name, "role": role, **limits})
    return api_server.create_client(response.raise_for_status().json()["token"])


def list_authenticated_routes(api_server):
    paths = api_server.admin.get("/v1/openapi.json").json()["paths"]
    return [
        (method.upper(), path)
        for path, operations in paths.items()
        for method, operation in operations.items()
        if {"Token": []} in operation.get("security", ())
    ]


def format_future_time(**offset):
    return (datetime.now(UTC) + timedelta(**offset)).isoformat()


@pytest.fixture
def oslo_admin(api_server):
    for site in ("oslo", "bergen"):
        api_server.add_camera(f"{site}-door", tags=[site], lines=LINES, zones=ZONES)
    return create_client(api_server, tags=["Oslo"])


@pytest.fixture
def hidden_ids(api_server, oslo_admin):
    """Return the path parameters of resources that are out of `oslo_admin`'s scope."""
    admin, subscriber = api_server.admin, {"name": HIDDEN_ID, "tags": ["oslo", "bergen"]}
    alarm, _ = api_server.publish(*(make_event(name, "object.abandoned") for name in (HIDDEN_ID, "oslo-door")))
    create_client(api_server, name=HIDDEN_ID, tags=["bergen"])
    webhook = admin.post("/v1/webhooks", json=subscriber | {"url": "http://127.0.0.1:9/"}).json()
    channel = admin.post("/v1/notifications", json=subscriber | {"url": "json://127.0.0.1:9/"}).json()
    return {"camera": HIDDEN_ID, "event": alarm["id"], "webhook": webhook["id"], "channel": channel["id"]}


def test_policies_list_exactly_the_authenticated_routes(api_server):
    assert {f"{method} {path}" for method, path in list_authenticated_routes(api_server)} == POLICIES.keys()


def test_every_route_hides_cameras_out_of_scope(api_server, oslo_admin, hidden_ids, monkeypatch):
    monkeypatch.setattr(api_server.app.state.context.worker, "is_leaving", True)  # so that streams end
    routes = list_authenticated_routes(api_server)
    assert len(routes) > 70
    for method, path in routes:
        url = re.sub(r"\{(\w+)\}", lambda match: hidden_ids.get(match[1], "event"), path)
        rule = POLICIES[f"{method} {path}"].scope_rule
        response = oslo_admin.request(method, url, json=None if method == "GET" else {})
        assert HIDDEN_ID not in response.text, (method, path)
        if any(f"{{{name}}}" in path for name in hidden_ids):
            assert response.status_code in (403, 404), (method, path)
            assert re.match("there is no such|this route concerns", response.json()["detail"]), (method, path)
        elif rule is ScopeRule.SITE:
            assert response.status_code == 403, (method, path)
        elif rule is ScopeRule.CAMERA_QUERY:
            assert oslo_admin.get(url, params={"camera": ["oslo-door", HIDDEN_ID]}).status_code == 404, path
            assert oslo_admin.get(url, params={"camera": "oslo-door"}).status_code == 200, path
        elif method == "GET":
            assert response.status_code == 200, path


@pytest.mark.parametrize(
    "path",
    [
        "cameras",
        "camera-updates",
        "cameras.csv",
        "config",
        "events",
        "events?format=csv",
        "alarms",
        "alarms/queue",
        "analytics/lines",
    ],
)
def test_list_has_only_cameras_in_scope(api_server, oslo_admin, path):
    api_server.publish(*(make_event(name, "object.abandoned") for name in (HIDDEN_ID, "oslo-door")))
    assert set(re.findall(r"\w+-door", api_server.admin.get(f"/v1/{path}").text)) == {"oslo-door", HIDDEN_ID}
    assert set(re.findall(r"\w+-door", oslo_admin.get(f"/v1/{path}").text)) == {"oslo-door"}


def test_filters_and_queue_total_stay_in_scope(api_server, oslo_admin):
    alarms = api_server.publish(*(make_event(name, "object.abandoned") for name in ("oslo-door", HIDDEN_ID) * 3))
    for query in ({"camera": HIDDEN_ID}, {"tag": "bergen"}):
        assert oslo_admin.get("/v1/events", params=query).json()["events"] == []
    oslo_admin.put(f"/v1/events/{alarms[4]['id']}/review", json={"verdict": "acknowledged"}).raise_for_status()
    queue = oslo_admin.get("/v1/alarms/queue?limit=1").json()
    assert (queue["total"], queue["alarms"]) == (2, [alarms[2]])
    assert create_client(api_server, name="other", tags=["unused"]).get("/v1/events").json()["events"] == []


def test_route_without_policy_is_refused_to_scoped_caller(api_server, oslo_admin, monkeypatch):
    monkeypatch.setattr(route_policies, "POLICIES", {})
    assert [client.get("/v1/legends").status_code for client in (oslo_admin, api_server.admin)] == [403, 200]


def test_reader_can_write_only_its_session(api_server):
    api_server.add_camera("x")
    reader = create_client(api_server, "reader")
    for method, path in list_authenticated_routes(api_server):
        if method != "GET":
            response = reader.request(method, re.sub(r"\{\w+\}", "x", path), json={})
            assert response.is_success if path == "/v1/session" else response.status_code == 403, (method, path)
    assert "url" not in reader.get("/v1/cameras/x").raise_for_status().json()


def test_scoped_admin_cannot_widen_access_with_tokens_or_subscribers(api_server, oslo_admin):
    bodies = {
        "tokens": {"name": "new", "role": "admin"},
        "webhooks": {"url": "http://127.0.0.1:9/", "cameras": [HIDDEN_ID]},
        "notifications": {"url": "json://127.0.0.1:9/"},
    }
    for name, body in bodies.items():
        for tags in ([], ["bergen"], ["oslo", "bergen"]):
            assert oslo_admin.post(f"/v1/{name}", json=body | {"tags": tags}).status_code == 403, (name, tags)
        created = oslo_admin.post(f"/v1/{name}", json=body | {"tags": ["oslo"]}).raise_for_status().json()
        for tags in (None, [], ["bergen"]) if "id" in created else ():
            assert oslo_admin.patch(f"/v1/{name}/{created['id']}", json={"tags": tags}).status_code == 403
    create_client(api_server, name="everywhere")
    assert [oslo_admin.delete(f"/v1/tokens/{name}").status_code for name in ("everywhere", "new")] == [404, 204]


def test_scoped_admin_cannot_acquire_or_retag_cameras_out_of_scope(api_server, oslo_admin):
    api_server.add_camera("deleted")
    api_server.publish(make_event("deleted"))
    api_server.admin.delete("/v1/cameras/deleted")
    for camera_id in (HIDDEN_ID, HIDDEN_ID.upper(), "deleted"):
        assert oslo_admin.post("/v1/cameras", json={"id": camera_id}).status_code == 409
        report = oslo_admin.post("/v1/camera-imports", content=f"id,tags\n{camera_id},oslo\n").json()
        assert (report["written"], report["rows"][0]["differences"]) == (False, [])
    assert not oslo_admin.post("/v1/camera-imports", content="id,tags\nnew,bergen\n").json()["written"]
    assert oslo_admin.post("/v1/camera-imports", content="id,tags\nnew,oslo\n").json()["written"]
    assert oslo_admin.post("/v1/cameras", json={"id": "yard", "tags": ["bergen"]}).status_code == 403
    assert oslo_admin.post("/v1/cameras", json={"id": "yard"}).json()["tags"] == ["oslo"]
    assert oslo_admin.patch("/v1/cameras/yard", json={"tags": []}).status_code == 403
    assert oslo_admin.patch("/v1/cameras/yard", json={"tags": ["oslo", "outdoor"]}).status_code == 200
    test_body = {"camera": HIDDEN_ID, "url": "http://127.0.0.1:9/"}
    assert oslo_admin.post("/v1/camera-tests", json=test_body).status_code == 404


def test_expiring_admin_cannot_issue_longer_lived_token(api_server):
    admin = create_client(api_server, expires_at=format_future_time(hours=1))
    for expires_at, status in ((None, 403), (format_future_time(hours=2), 403), (format_future_time(hours=-1), 422)):
        body = {"name": "new", "role": "admin", "expires_at": expires_at}
        assert admin.post("/v1/tokens", json=body).status_code == status
    config = {"cameras": [], "tokens": [{"name": "new", "role": "admin", "token": SECRET}]}
    assert admin.post("/v1/config", json=config).status_code == 403
    assert admin.post("/v1/tokens", json=body | {"expires_at": format_future_time(minutes=5)}).status_code == 201


def test_expiry_ends_token_session_and_open_stream(api_server, monkeypatch):
    monkeypatch.setattr(sse, "REAUTHENTICATION_INTERVAL_SECONDS", 0)
    client = create_client(api_server, "viewer", expires_at=format_future_time(hours=1))
    cookie = client.post("/v1/session").cookies["sammi_session"]
    with open_event_stream(client, "/v1/events/stream") as messages:
        [(digest, record)] = api_server.redis.client.hgetall(TOKENS_KEY).items()
        backdated = json.loads(record) | {"expires_at": format_future_time(seconds=-1)}
        api_server.redis.client.hset(TOKENS_KEY, digest, json.dumps(backdated))
        api_server.publish(make_event())
        assert list(messages) == []
    assert client.get("/v1/session").json()["detail"] == "the token has expired"
    assert api_server.anonymous.get("/v1/session", headers={"Cookie": f"sammi_session={cookie}"}).status_code == 401


def test_open_streams_follow_retagging(api_server, oslo_admin, monkeypatch):
    monkeypatch.setattr(sse, "REAUTHENTICATION_INTERVAL_SECONDS", 0)
    with (
        open_event_stream(oslo_admin, "/v1/events/stream") as events,
        open_event_stream(oslo_admin, "/v1/cameras/oslo-door/live") as frames,
    ):
        _, expected = api_server.publish(make_event(HIDDEN_ID), make_event("oslo-door"))
        assert next(events)["data"] == expected
        api_server.admin.patch("/v1/cameras/oslo-door", json={"tags": ["bergen"]})
        api_server.admin.patch(f"/v1/cameras/{HIDDEN_ID}", json={"tags": ["oslo"]})
        _, expected = api_server.publish(make_event("oslo-door"), make_event(HIDDEN_ID))
        assert next(events)["data"] == expected
        assert list(frames) == []


def test_version_1_token_has_no_tags_or_expiry(api_server):
    record = {
        "version": 1,
        "name": "old",
        "role": "viewer",
        "created_at": "2026-01-01T00:00:00Z",
        "created_by": "admin",
    }
    api_server.redis.client.hset(TOKENS_KEY, tokens.hash_token(SECRET), json.dumps(record))
    session = api_server.anonymous.get("/v1/session", headers=make_bearer_headers(SECRET)).json()
    assert session == {"name": "old", "role": "viewer", "tags": [], "expires_at": None}


def test_declared_token_follows_tags_and_expiry_in_file(api_server, tmp_path):
    def apply_limits(limits):
        path = tmp_path / "sammi.yaml"
        path.write_text(f"cameras: []\ntokens:\n  - {{name: desk, role: reader, token: {SECRET}, {limits}}}\n")
        sections = load_config(path, section_models=SECTION_MODELS).sections
        return [
            change.describe(False) for change in api_server.call(apply_declarations(api_server.store, sections, None))
        ]

    assert apply_limits("tags: [oslo]") == ["added token desk"]
    assert apply_limits("tags: [bergen], expires_at: 2999-01-01") == ["changed token desk: tags, expires_at"]
    assert apply_limits("tags: [bergen], expires_at: 2999-01-01T00:00:00Z") == []
    session = api_server.create_client(SECRET).get("/v1/session").json()
    assert (session["tags"], session["expires_at"]) == (["bergen"], "2999-01-01T00:00:00Z")
