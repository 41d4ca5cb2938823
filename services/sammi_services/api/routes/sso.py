"""/v1/sso: sign-in through an OpenID Connect provider. These routes require no token."""

from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Header, HTTPException, Query, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, ConfigDict, Field

from sammi_services.api.auth import SESSION_KEY_HEADER, open_cookie_session
from sammi_services.api.dependencies import ContextDep, StoreDep
from sammi_services.api.errors import describe_errors
from sammi_services.api.oidc import OidcClient, resolve_grant
from sammi_services.store import tokens
from sammi_services.store.audit import append_entry
from sammi_services.store.audit_values import compare_states

MAX_CODE_LENGTH = 4096  # characters; some providers issue codes of over 1,000

router = APIRouter(prefix="/v1/sso", tags=["access"], responses=describe_errors(400, 413, 422))

_PROVIDER_ERRORS = describe_errors(401, 503, not_found="Single sign-on is not configured.")

SessionKey = Annotated[
    str,
    Header(alias=SESSION_KEY_HEADER, min_length=24, max_length=256, description="Random, and new for each sign-in."),
]
CallbackValue = Annotated[str, Query(max_length=MAX_CODE_LENGTH)]


class SsoStatus(BaseModel):
    enabled: bool


class SsoAuthorization(BaseModel):
    url: str = Field(description="The provider's page, to which the browser navigates.")


class SsoCode(BaseModel):
    model_config = ConfigDict(extra="forbid")

    code: str = Field(min_length=1, max_length=MAX_CODE_LENGTH)
    state: str = Field(max_length=MAX_CODE_LENGTH)


async def _get_client(context: ContextDep) -> OidcClient:
    if not context.oidc.settings.oidc_issuer:
        raise HTTPException(404, "single sign-on is not configured")
    return context.oidc


ClientDep = Annotated[OidcClient, Depends(_get_client)]


@router.get("", operation_id="get_sso_status")
async def get_sso_status(context: ContextDep) -> SsoStatus:
    """Return whether single sign-on is configured."""
    return SsoStatus(enabled=bool(context.oidc.settings.oidc_issuer))


@router.post("/authorizations", operation_id="start_sso", responses=_PROVIDER_ERRORS)
async def start_sso(client: ClientDep, session_key: SessionKey) -> SsoAuthorization:
    """Start a sign-in that only the holder of the session key can complete."""
    return SsoAuthorization(url=await client.build_authorization_url(session_key))


@router.get("/callback", operation_id="forward_sso_response", status_code=303, response_class=RedirectResponse)
async def forward_sso_response(code: CallbackValue = "", state: CallbackValue = "", error: CallbackValue = "") -> str:
    """Pass the provider's response to the dashboard, which has the session key."""
    return f"../../#/sso?{urlencode({'code': code, 'state': state, 'error': error})}"


@router.post(
    "/session",
    operation_id="complete_sso",
    status_code=204,
    responses=_PROVIDER_ERRORS | describe_errors(forbidden="None of the user's groups has a role."),
)
async def complete_sso(
    request: Request, response: Response, store: StoreDep, client: ClientDep, session_key: SessionKey, body: SsoCode
) -> None:
    """Exchange the provider's code for a session cookie, which is valid only together with the session key."""
    identity = await client.exchange_code(session_key, body.code, body.state)
    grant = resolve_grant(identity.groups, client.settings.oidc_groups)
    values = {"subject": identity.subject} | (grant.dump_grant() if grant else {"groups": identity.groups})
    action = "session.opened" if grant else "session.refused"
    await append_entry(
        store, identity.name, action, "sso/session", None, compare_states(None, values), deduplicate=not grant
    )
    if not grant:
        raise HTTPException(403, f"none of the groups of {identity.name} has access; ask an administrator")
    lifetime_seconds = round(client.settings.oidc_session_hours * 3600)
    digest = await tokens.create_user_token(store, identity.name, grant, lifetime_seconds)
    await open_cookie_session(store, request, response, digest, lifetime_seconds)
