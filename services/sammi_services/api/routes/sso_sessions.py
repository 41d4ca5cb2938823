"""/v1/sso-sessions: lists and revokes the sessions that single sign-on has opened."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query
from pydantic import BaseModel

from sammi.timestamps import format_timestamp
from sammi_services.api.auditing import AuditDep
from sammi_services.api.auth import CurrentCaller, require_admin
from sammi_services.api.dependencies import StoreDep
from sammi_services.api.errors import describe_errors, make_not_found_error
from sammi_services.store import tokens

router = APIRouter(prefix="/v1/sso-sessions", tags=["access"], dependencies=[Depends(require_admin)])


class SsoSession(BaseModel):
    user: str
    role: tokens.Role
    tags: list[str]
    created_at: str
    expires_at: str


class SsoSessions(BaseModel):
    sessions: list[SsoSession]


@router.get("", operation_id="list_sso_sessions")
async def list_sso_sessions(store: StoreDep, caller: CurrentCaller) -> SsoSessions:
    """Return the open sessions, in order of expiry. A user has one for each sign-in."""
    return SsoSessions(
        sessions=[
            SsoSession(
                user=token.name,
                role=token.role,
                tags=token.tags,
                created_at=token.created_at,
                expires_at=format_timestamp(expires_at),
            )
            for _, token, expires_at in await tokens.list_sso_sessions(store)
            if caller.covers(token.tags)
        ]
    )


@router.delete("", operation_id="revoke_sso_sessions", status_code=204, responses=describe_errors(404))
async def revoke_sso_sessions(
    store: StoreDep,
    caller: CurrentCaller,
    audit: AuditDep,
    user: Annotated[str, Query(description="As listed, such as `sso:ana@example.com`.")],
) -> None:
    """End all the user's sessions immediately, and their open streams within a few seconds."""
    digests = [
        digest
        for digest, token, _ in await tokens.list_sso_sessions(store)
        if token.name == user and caller.covers(token.tags)
    ]
    if not digests:
        raise make_not_found_error("signed-in user")
    await tokens.revoke_sso_sessions(store, digests)
    audit.set_values(None, {"user": user, "sessions": len(digests)})
