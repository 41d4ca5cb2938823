"""Single sign-on by OpenID Connect: the authorization code flow with PKCE, and the mapping of groups to access.

The state, the nonce and the code verifier are derived from a random key that only the browser stores. A sign-in in
progress therefore needs no storage, and any replica can complete it.
"""

import hmac
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple, get_args

import structlog
from fastapi import HTTPException
lazy import httpx2
lazy from authlib.common.errors import AuthlibBaseError
lazy from authlib.integrations.starlette_client import OAuth

from sammi_services.api.oidc_settings import GroupAccess, OidcSettings
from sammi_services.store.tokens import Grant, Role

PROVIDER_TIMEOUT_SECONDS = 5  # for each request to the provider
NAME_PREFIX = "sso:"  # a token's name cannot contain a colon, so a user cannot be mistaken for a token
MAX_NAME_LENGTH = 64  # characters, as for a token

log = structlog.get_logger()


class Identity(NamedTuple):
    """A user whom the provider has authenticated."""

    name: str
    subject: str  # the provider's permanent ID
    groups: list[str]


class OidcClient:
    """The client of the configured provider. Its requests raise HTTPException with 401, or 503 if it is unavailable."""

    def __init__(self, settings: OidcSettings) -> None:
        self.settings = settings

    @cached_property
    def _provider(self) -> Any:
        settings = self.settings
        return OAuth().register(
            "provider",
            client_id=settings.oidc_client_id,
            client_secret=settings.oidc_client_secret and settings.oidc_client_secret.get_secret_value(),
            server_metadata_url=f"{settings.oidc_issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={
                "scope": " ".join(dict.fromkeys(["openid", *settings.oidc_scopes.split()])),
                "code_challenge_method": "S256",
                "timeout": PROVIDER_TIMEOUT_SECONDS,
            },
        )

    async def build_authorization_url(self, session_key: str) -> str:
        """Return the provider's sign-in URL for the browser that has `session_key`."""
        parameters = {name: _derive_value(session_key, name) for name in ("state", "nonce", "code_verifier")}
        with _convert_provider_errors():
            authorization = await self._provider.create_authorization_url(self.settings.oidc_redirect_url, **parameters)
        return str(authorization["url"])

    async def exchange_code(self, session_key: str, code: str, state: str) -> Identity:
        """Return the user to whom the provider issued `code`, after validating the ID token."""
        if not hmac.compare_digest(state.encode(errors="replace"), _derive_value(session_key, "state").encode()):
            raise HTTPException(401, "this sign-in was not started in this browser tab; sign in again")
        settings, provider = self.settings, self._provider
        required_claims = {
            "iss": {"essential": True, "values": [settings.oidc_issuer]},
            "aud": {"essential": True, "values": [settings.oidc_client_id]},
        }
        with _convert_provider_errors():
            token = await provider.fetch_access_token(
                settings.oidc_redirect_url, code=code, code_verifier=_derive_value(session_key, "code_verifier")
            )
            claims = await provider.parse_id_token(token, _derive_value(session_key, "nonce"), required_claims)
            if not claims:
                raise HTTPException(401, "the identity provider issued no ID token")
            is_complete = settings.oidc_groups_claim in claims and settings.oidc_name_claim in claims
            if not is_complete and "userinfo_endpoint" in provider.server_metadata:
                # Authlib compares the response's subject with that of the token's `userinfo`.
                claims = {**await provider.userinfo(token={**token, "userinfo": claims}), **claims}
        name = "".join(filter(str.isprintable, str(claims.get(settings.oidc_name_claim) or claims["sub"])))
        groups = claims.get(settings.oidc_groups_claim) or []
        group_names = list(map(str, groups if isinstance(groups, list) else [groups]))
        return Identity((NAME_PREFIX + name)[:MAX_NAME_LENGTH], str(claims["sub"]), group_names)


def resolve_grant(groups: list[str], access_by_group: Mapping[str, GroupAccess]) -> Grant | None:
    """Return the highest role of `groups`, with the tags of the groups that have it, or None if none is mapped.

    The tags of a lower role are excluded, since the user would get the higher role on their cameras.
    """
    for role in get_args(Role):  # highest first
        if matches := [access for name, access in access_by_group.items() if name in groups and access.role == role]:
            is_scoped = all(access.tags for access in matches)
            return Grant(role=role, tags=sorted({tag for access in matches for tag in access.tags if is_scoped}))
    return None


def _derive_value(session_key: str, purpose: str) -> str:
    return hmac.new(session_key.encode(), purpose.encode(), "sha256").hexdigest()


@contextmanager
def _convert_provider_errors() -> Iterator[None]:
    try:
        yield
    except AuthlibBaseError as error:
        raise HTTPException(401, f"single sign-on failed: {error}") from None
    except (httpx2.HTTPError, ValueError, RuntimeError) as error:  # the last two mean that a response is malformed
        log.warning("the identity provider is unavailable", error=repr(error))
        raise HTTPException(503, "the identity provider is unavailable; the service's log has the cause") from None
