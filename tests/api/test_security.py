import re

import pytest

from sammi_services.api.auth import SESSION_COOKIE
from sammi_services.runtime import token_policy
from sammi_services.store import tokens
from testkit.api_server import ApiTestServer
from testkit.polling import wait_until
from testkit.redis_servers import RedisServer
from testkit.service_stack import ADMIN_TOKEN, make_bearer_headers

PUBLIC_ROUTES = {("GET", "/healthz"), ("GET", "/readyz"), ("GET", "/metrics")}
SIGN_IN_PATHS = {"/v1/sso", "/v1/sso/authorizations", "/v1/sso/callback", "/v1/sso/session"}  # see test_sso.py
VIEWER_WRITABLE_PATHS = {
    "/v1/session",
    "/v1/events/{event}/review",
    "/v1/events/{event}/dismiss",
    "/v1/cameras/{camera}/suppressions/{suppression}",
}
ADMIN_ONLY_PREFIXES = (
    "/v1/tokens",
    "/v1/sso-sessions",
    "/v1/audit",
    "/v1/webhooks",
    "/v1/notifications",
    "/v1/config",
    "/v1/cameras.csv",
    "/v1/cameras/{camera}/history",
)
SAME_ORIGIN_HEADERS = {"X-Sammi-Request": "1", "Sec-Fetch-Site": "same-origin"}


def list_routes(api_server):
    paths = api_server.admin.get("/v1/openapi.json").json()["paths"]
    return [(method.upper(), path) for path in paths for method in paths[path] if path not in SIGN_IN_PATHS]


def fill_path(path, **parameters):
    return re.sub(r"\{(\w+)\}", lambda match: parameters.get(match[1], "x"), path)


def create_token(api_server, name, role):
    return api_server.admin.post("/v1/tokens", json={"name": name, "role": role}).raise_for_status().json()["token"]


def sign_in(api_server, token):
    browser = api_server.create_client()
    browser.post("/v1/session", headers=make_bearer_headers(token)).raise_for_status()
    return browser


def test_every_route_except_health_metrics_and_sso_requires_token(api_server, monkeypatch):
    monkeypatch.setattr(token_policy, "FAILURE_INTERVAL_SECONDS", 0)
    api_server.add_camera("x")
    revoked_token = create_token(api_server, "revoked", "admin")
    cookie = sign_in(api_server, revoked_token).cookies[SESSION_COOKIE]
    api_server.admin.delete("/v1/tokens/revoked")
    assert len(list_routes(api_server)) > 45
    for method, path in list_routes(api_server):
        for headers in (
            {},
            make_bearer_headers(revoked_token),
            {"Cookie": f"{SESSION_COOKIE}={cookie}"} | SAME_ORIGIN_HEADERS,
        ):
            headers = headers | {"Content-Type": "application/json"}
            response = api_server.anonymous.request(method, fill_path(path), headers=headers, content=b"{not JSON")
            assert response.status_code == (200 if (method, path) in PUBLIC_ROUTES else 401), (method, path)
    assert [api_server.anonymous.get(path).status_code for path in ("/", "/docs", "/openapi.json")] == [200, 404, 404]
    assert api_server.anonymous.get(f"/v1/cameras?token={ADMIN_TOKEN}").status_code == 401


def test_viewer_can_modify_only_reviews_dismissals_suppressions_and_session(api_server):
    for method, path in list_routes(api_server):
        if method == "GET" and not path.startswith(ADMIN_ONLY_PREFIXES):
            with api_server.viewer.stream(method, fill_path(path)) as response:
                assert response.status_code not in (401, 403), path
        elif path not in VIEWER_WRITABLE_PATHS:
            expected = 401 if path.endswith("/frames") else 403
            assert api_server.viewer.request(method, fill_path(path), json={}).status_code == expected, (method, path)


def test_secrets_are_absent_from_responses_and_tokens_from_redis(api_server):
    api_server.add_camera("x", url="http://me:camerasecret@127.0.0.1:9/?password=querysecret")
    url = "http://me:hooksecret@127.0.0.1:9/services/Pathsecret0123456789abcdef?token=hookquery"
    webhook = api_server.admin.post("/v1/webhooks", json={"url": url}).json()
    token = create_token(api_server, "desk", "admin")
    issued_tokens = [token, api_server.admin.post("/v1/cameras/x/push-token").json()["token"], ADMIN_TOKEN]
    issued_tokens.append(sign_in(api_server, token).cookies[SESSION_COOKIE])
    secrets = [
        "camerasecret",
        "querysecret",
        "hooksecret",
        "Pathsecret",
        "hookquery",
        webhook["secret"],
        *issued_tokens,
    ]

    path = f"/v1/webhooks/{webhook['id']}"
    responses = [
        api_server.admin.patch(path, json=api_server.admin.get(path).json() | {"name": "renamed"}).raise_for_status(),
        api_server.admin.patch(path, json={"timeout": "soon"}),
        api_server.admin.post("/v1/webhooks", json={"url": url, "secret": webhook["secret"]}),
        api_server.admin.patch("/v1/cameras/x", json={"min_size": 1}),
    ]
    readable_paths = [
        path for method, path in list_routes(api_server) if method == "GET" and not path.endswith(("stream", "live"))
    ]
    responses += [
        api_server.admin.get(fill_path(path, webhook=webhook["id"])) for path in readable_paths if "view" not in path
    ]
    for response in responses:
        assert not [secret for secret in secrets if secret in f"{response.text}{response.headers}"], response.url

    api_server.redis.client.config_set("rdbcompression", "no")
    api_server.redis.client.save()
    dump = (api_server.redis.directory / "dump.rdb").read_bytes()
    assert url.encode() in dump  # the edit preserved the redacted secrets
    assert not [secret for secret in issued_tokens if secret.encode() in dump]


def test_revocation_ends_token_and_sessions_on_every_replica(api_server):
    token = create_token(api_server, "Ana Ruiz", "admin")
    with ApiTestServer(api_server.redis.url) as other_replica:
        clients = [other_replica.create_client(token), sign_in(other_replica, token)]
        assert [client.get("/v1/session").json() for client in clients] == [
            {"name": "Ana Ruiz", "role": "admin", "tags": [], "expires_at": None}
        ] * 2
        [listed_token] = api_server.admin.get("/v1/tokens").json()["tokens"]
        assert (listed_token["name"], listed_token["created_by"]) == ("Ana Ruiz", "admin")
        assert api_server.admin.delete("/v1/tokens/ana ruiz").status_code == 204
        create_token(api_server, "Ana Ruiz", "admin")  # reusing the name must not reactivate the revoked token
        assert [client.get("/v1/session").status_code for client in clients] == [401, 401]


@pytest.mark.parametrize(("name", "status"), [("DESK", 409), ("Admin", 409), ("a/b", 422), ("a\n", 422), ("", 422)])
def test_duplicate_reserved_or_invalid_token_name_is_rejected(api_server, name, status):
    create_token(api_server, "desk", "viewer")
    assert api_server.admin.post("/v1/tokens", json={"name": name, "role": "admin"}).status_code == status


def test_session_rejects_cross_site_requests_and_ends_on_sign_out(api_server):
    cookie = api_server.create_client().post(
        "/v1/session", headers=make_bearer_headers(ADMIN_TOKEN) | {"Origin": "https://sammi.test"}
    )
    assert {"HttpOnly", "SameSite=strict", "Secure"} <= set(cookie.headers["Set-Cookie"].split("; "))
    browser, camera = sign_in(api_server, ADMIN_TOKEN), {"id": "lobby"}
    for headers in (
        {},
        SAME_ORIGIN_HEADERS | {"Sec-Fetch-Site": "same-site"},
        SAME_ORIGIN_HEADERS | {"Sec-Fetch-Site": "cross-site"},
    ):
        assert browser.post("/v1/cameras", json=camera, headers=headers).status_code == 403
    assert browser.get("/v1/cameras", headers={"Sec-Fetch-Site": "same-site"}).status_code == 403
    preflight = {"Origin": "http://127.0.0.1:9", "Access-Control-Request-Method": "POST"}
    assert "access-control-allow-origin" not in browser.options("/v1/cameras", headers=preflight).headers
    assert browser.post("/v1/cameras", json=camera, headers=SAME_ORIGIN_HEADERS).status_code == 201
    assert browser.post("/v1/session", headers=SAME_ORIGIN_HEADERS).status_code == 403
    cookie_header = {"Cookie": f"{SESSION_COOKIE}={browser.cookies[SESSION_COOKIE]}"}
    assert browser.delete("/v1/session", headers=SAME_ORIGIN_HEADERS).status_code == 204
    assert api_server.anonymous.get("/v1/session", headers=cookie_header).status_code == 401


def test_oldest_session_ends_when_limit_is_exceeded(api_server, monkeypatch):
    monkeypatch.setattr(tokens, "MAX_SESSIONS", 2)
    browsers = [sign_in(api_server, ADMIN_TOKEN) for _ in range(3)]
    assert [browser.get("/v1/session").status_code for browser in browsers] == [401, 200, 200]


def test_redis_outage_returns_503_until_redis_restarts(tmp_path):
    with RedisServer(tmp_path, durable=True) as server, ApiTestServer(server.url) as api_server:
        viewer_client = api_server.create_client(create_token(api_server, "desk", "viewer"))
        server.kill()
        for client in (api_server.admin, viewer_client):
            response = client.get("/v1/events")
            assert (response.status_code, response.json()["code"], response.headers["Retry-After"]) == (
                503,
                "unavailable",
                "1",
            )
        server.start()
        wait_until(lambda: viewer_client.get("/v1/events").status_code == 200)
