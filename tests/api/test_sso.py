import secrets
from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest

from sammi.errors import ConfigError
from sammi_services.api import oidc
from sammi_services.api.oidc_settings import OidcSettings
from testkit.api_server import ApiTestServer
from testkit.oidc_provider import GROUP_ACCESS, connect_provider
from testkit.redis_servers import allocate_port


@pytest.fixture
def provider(api_server, monkeypatch):
    with connect_provider(api_server, monkeypatch):
        yield


def create_browser(api_server):
    browser = api_server.create_client()
    browser.headers.update({"X-Sammi-Session-Key": secrets.token_hex(16), "X-Sammi-Request": "1"})
    return browser


def authorize_user(browser, user):
    """Sign in at the provider, and return the code and the state that the dashboard receives."""
    url = browser.post("/v1/sso/authorizations").raise_for_status().json()["url"]
    assert "code_challenge_method=S256" in url
    callback_url = httpx.post(url, data={"sub": user}, trust_env=False).headers["Location"]
    dashboard_url = browser.get(callback_url).next_request.url
    assert dashboard_url.path == "/"
    return dict(parse_qsl(urlsplit(dashboard_url.fragment).query))


def test_sign_in_grants_role_and_tags_of_groups_until_session_expires(api_server, provider):
    for site in ("oslo", "bergen"):
        api_server.add_camera(site, tags=[site])
    browser = create_browser(api_server)
    assert browser.get("/v1/sso").json() == {"enabled": True}
    body = authorize_user(browser, "ana")
    with ApiTestServer(api_server.redis.url) as other_replica:
        response = browser.post(f"{other_replica.url}/v1/sso/session", json=body)
    assert response.status_code == 204, response.text
    expected = {"name": "sso:ana@example.com", "role": "admin", "tags": ["oslo"], "expires_at": None}
    assert browser.get("/v1/session").json() == expected
    assert [camera["id"] for camera in browser.get("/v1/cameras").json()["cameras"]] == ["oslo"]
    assert browser.get("/v1/session", headers={"X-Sammi-Session-Key": "other"}).status_code == 401
    [entry] = api_server.admin.get("/v1/audit?action=session").json()["entries"]
    assert (entry["actor"], entry["action"]) == (expected["name"], "session.opened")
    assert browser.post("/v1/sso/session", json=body).status_code == 401  # a code is valid once
    [user_key] = api_server.redis.client.keys("sammi:{site}:users:*")
    assert 11 * 3600 < api_server.redis.client.ttl(user_key) <= 12 * 3600
    api_server.redis.client.expire(user_key, 0)
    assert browser.get("/v1/session").status_code == 401


def sign_in_user(api_server, user="ana"):
    browser = create_browser(api_server)
    browser.post("/v1/sso/session", json=authorize_user(browser, user)).raise_for_status()
    return browser


def test_sign_out_ends_only_that_session_even_if_its_cookie_was_copied(api_server, provider):
    browser, other_browser = sign_in_user(api_server), sign_in_user(api_server)
    cookie_header = {"Cookie": f"sammi_session={browser.cookies['sammi_session']}"}
    browser.delete("/v1/session").raise_for_status()
    assert browser.get("/v1/session", headers=cookie_header).status_code == 401
    assert other_browser.get("/v1/session").status_code == 200
    assert len(api_server.admin.get("/v1/sso-sessions").json()["sessions"]) == 1


def test_admin_revokes_every_session_of_user_within_own_scope(api_server, provider):
    browsers, query = [sign_in_user(api_server) for _ in range(2)], {"user": "sso:ana@example.com"}
    token = api_server.admin.post("/v1/tokens", json={"name": "other", "role": "admin", "tags": ["bergen"]}).json()
    bergen_admin = api_server.create_client(token["token"])
    assert bergen_admin.get("/v1/sso-sessions").json() == {"sessions": []}
    assert bergen_admin.delete("/v1/sso-sessions", params=query).status_code == 404
    sessions = api_server.admin.get("/v1/sso-sessions").json()["sessions"]
    assert [(session["user"], session["tags"]) for session in sessions] == [(query["user"], ["oslo"])] * 2
    assert api_server.admin.delete("/v1/sso-sessions", params=query).status_code == 204
    assert [browser.get("/v1/session").status_code for browser in browsers] == [401, 401]
    assert api_server.admin.get("/v1/sso-sessions").json() == {"sessions": []}
    [entry] = api_server.admin.get("/v1/audit?action=session.revoked").json()["entries"]
    assert query["user"] in str(entry["differences"])


def test_user_without_mapped_group_is_refused_and_recorded(api_server, provider):
    browser = create_browser(api_server)
    assert browser.post("/v1/sso/session", json=authorize_user(browser, "visitor")).status_code == 403
    assert not browser.cookies
    [entry] = api_server.admin.get("/v1/audit").json()["entries"]
    assert (entry["actor"], entry["action"]) == ("sso:visitor@example.com", "session.refused")


def test_code_is_rejected_in_another_browser(api_server, provider):
    browser, other_browser = create_browser(api_server), create_browser(api_server)
    body, other_state = authorize_user(browser, "ana"), authorize_user(other_browser, "visitor")["state"]
    for state in (body["state"], other_state):
        assert other_browser.post("/v1/sso/session", json=body | {"state": state}).status_code == 401


def test_id_token_of_another_issuer_is_rejected(api_server, provider):
    browser, client = create_browser(api_server), api_server.app.state.context.oidc
    body = authorize_user(browser, "ana")
    client.settings = client.settings.model_copy(update={"oidc_issuer": "https://other.example.com"})
    response = browser.post("/v1/sso/session", json=body)
    assert (response.status_code, "iss" in response.json()["detail"]) == (401, True)


def test_tokens_work_while_provider_is_absent_or_unavailable(api_server, monkeypatch):
    browser = create_browser(api_server)
    assert browser.get("/v1/sso").json() == {"enabled": False}
    assert browser.post("/v1/sso/authorizations").status_code == 404
    settings = OidcSettings(oidc_issuer=f"http://127.0.0.1:{allocate_port()}", oidc_client_id="sammi")
    monkeypatch.setattr(api_server.app.state.context, "oidc", oidc.OidcClient(settings))
    assert browser.post("/v1/sso/authorizations").status_code == 503
    assert api_server.viewer.post("/v1/session").status_code == 200


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        (["oslo-desk", "bergen-desk", "auditors"], ("viewer", ["bergen", "oslo"])),
        (["oslo-desk", "desk"], ("viewer", [])),
        (["oslo-admins", "desk"], ("admin", ["oslo"])),
        (["canteen"], None),
    ],
)
def test_grant_has_highest_role_and_only_its_tags(groups, expected):
    grant = oidc.resolve_grant(groups, OidcSettings(oidc_groups=GROUP_ACCESS).oidc_groups)
    assert (grant and (grant.role, grant.tags)) == expected


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("ISSUER", "http://login.example.com", "SAMMI_OIDC_ISSUER.*https"),
        ("ISSUER", "https://login.example.com", "also requires SAMMI_OIDC_CLIENT_ID"),
        ("REDIRECT_URL", "https://sammi.example.com", "/v1/sso/callback"),
        ("GROUPS", "{desk", "SAMMI_OIDC_GROUPS"),
        ("GROUPS", '{"desk": {"role": "viewer", "tag": ["oslo"]}}', "SAMMI_OIDC_GROUPS_DESK_TAG"),
    ],
)
def test_invalid_setting_is_reported_by_name(monkeypatch, name, value, message):
    monkeypatch.setenv(f"SAMMI_OIDC_{name}", value)
    with pytest.raises(ConfigError, match=message):
        OidcSettings.from_environment()
