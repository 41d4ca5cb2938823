"""An OpenID Connect provider on loopback, to which an `ApiTestServer` is connected."""

import json
from contextlib import contextmanager
from operator import attrgetter

import httpx
import oidc_provider_mock
from authlib.oauth2.rfc6749 import OAuth2Request

from sammi_services.api.oidc import OidcClient
from sammi_services.api.oidc_settings import OidcSettings

GROUP_ACCESS = {
    "admins": {"role": "admin"},
    "oslo-admins": {"role": "admin", "tags": ["oslo"]},
    "oslo-desk": {"role": "viewer", "tags": ["oslo"]},
    "bergen-desk": {"role": "viewer", "tags": ["bergen"]},
    "desk": {"role": "viewer"},
    "auditors": {"role": "reader"},
}
USER_GROUPS = {"ana": ["oslo-admins", "auditors"], "visitor": ["canteen"]}


@contextmanager
def connect_provider(api_server, monkeypatch):
    """Run a provider that has USER_GROUPS and requires a registered client, and configure `api_server` to use it."""
    users = [
        oidc_provider_mock.User(sub=name, claims={"email": f"{name}@example.com", "groups": groups})
        for name, groups in USER_GROUPS.items()
    ]
    options = {"require_client_registration": True, "require_nonce": True, "user_claims": users}
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")  # the provider itself serves plain HTTP
    # oidc-provider-mock 0.4.8 reads these attributes, which Authlib 1.10 has moved.
    for name in ("redirect_uri", "data"):
        monkeypatch.setattr(OAuth2Request, name, property(attrgetter(f"payload.{name}")), raising=False)
    with oidc_provider_mock.run_server_in_thread(**options) as server:
        issuer, redirect_url = f"http://localhost:{server.server_port}", f"{api_server.url}/v1/sso/callback"
        response = httpx.post(f"{issuer}/oauth2/clients", json={"redirect_uris": [redirect_url]}, trust_env=False)
        registration = response.raise_for_status().json()
        variables = {
            "ISSUER": issuer,
            "CLIENT_ID": registration["client_id"],
            "CLIENT_SECRET": registration["client_secret"],
            "REDIRECT_URL": redirect_url,
            "GROUPS": json.dumps(GROUP_ACCESS),
        }
        for name, value in variables.items():
            monkeypatch.setenv(f"SAMMI_OIDC_{name}", value)
        monkeypatch.setattr(api_server.app.state.context, "oidc", OidcClient(OidcSettings.from_environment()))
        yield
