"""/v1/tokens and /v1/session"""

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from sammi_services.api.auditing import AuditDep
from sammi_services.api.auth import (
    SESSION_COOKIE,
    Caller,
    CurrentCaller,
    get_session_key,
    open_cookie_session,
    require_admin,
)
from sammi_services.api.authorization import require_delegable_grant
from sammi_services.api.dependencies import StoreDep
from sammi_services.api.errors import describe_errors, make_not_found_error, make_validation_error
from sammi_services.store import tokens
from sammi_services.store.tokens import Grant, Token, TokenName

router = APIRouter(prefix="/v1", tags=["access"])


class NewToken(Grant):
    model_config = ConfigDict(extra="forbid")

    name: TokenName


class IssuedToken(Token):
    token: str = Field(description="The secret. No other response contains it.")


class Tokens(BaseModel):
    tokens: list[Token]


class Session(Grant):
    name: str


@router.get("/tokens", operation_id="list_tokens_v1_tokens_get", dependencies=[Depends(require_admin)])
async def list_tokens(store: StoreDep, caller: CurrentCaller) -> Tokens:
    """Return the named tokens, which exclude SAMMI_ADMIN_TOKEN and SAMMI_VIEWER_TOKEN."""
    return Tokens(tokens=[token for token in await tokens.list_tokens(store) if caller.covers(token.tags)])


@router.post(
    "/tokens",
    operation_id="create_token_v1_tokens_post",
    status_code=201,
    dependencies=[Depends(require_admin)],
    responses=describe_errors(conflict="The name is in use."),
)
async def create_token(store: StoreDep, caller: CurrentCaller, audit: AuditDep, body: NewToken) -> IssuedToken:
    """Create a named token, and return it with its secret."""
    require_delegable_grant(caller, body)
    if body.is_expired:
        raise make_validation_error("expires_at", "must be in the future")
    token, secret = await tokens.create_token(store, body.name, body, caller.name)
    audit.set_created(token.name, token)
    return IssuedToken(**token.model_dump(), token=secret)


@router.delete(
    "/tokens/{name}",
    operation_id="revoke_token_v1_tokens__name__delete",
    status_code=204,
    dependencies=[Depends(require_admin)],
    responses=describe_errors(404),
)
async def revoke_token(store: StoreDep, caller: CurrentCaller, audit: AuditDep, name: str) -> None:
    """Revoke the token. Its sessions end immediately, and its open streams within a few seconds."""
    token = next((token for token in await tokens.list_tokens(store) if token.name.lower() == name.lower()), None)
    if not (token and caller.covers(token.tags) and await tokens.revoke_token(store, name)):
        raise make_not_found_error("token")
    audit.set_values(token, None)


@router.get("/session", operation_id="who_am_i_v1_session_get")
async def get_session(caller: CurrentCaller) -> Session:
    """Return the name, role, tags and expiry of the request's token."""
    return _describe_session(caller)


@router.post("/session", operation_id="sign_in_v1_session_post")
async def sign_in(store: StoreDep, request: Request, response: Response, caller: CurrentCaller) -> Session:
    """Exchange the bearer token for an HttpOnly, SameSite session cookie.

    If the request has an `X-Sammi-Session-Key` header, the cookie is valid only together with that key.
    """
    if "authorization" not in request.headers:  # otherwise a stolen cookie could be renewed indefinitely
        raise HTTPException(403, "sign in with `Authorization: Bearer TOKEN`")
    await open_cookie_session(store, request, response, caller.token_hash)
    return _describe_session(caller)


@router.delete("/session", operation_id="sign_out_v1_session_delete", status_code=204)
async def sign_out(store: StoreDep, request: Request, response: Response) -> None:
    """End the session and delete its cookie."""
    await tokens.close_session(store, request.cookies.get(SESSION_COOKIE, ""), get_session_key(request))
    response.delete_cookie(SESSION_COOKIE, httponly=True, samesite="strict")


def _describe_session(caller: Caller) -> Session:
    return Session(name=caller.name, role=caller.role, tags=list(caller.tags), expires_at=caller.expires_at)
