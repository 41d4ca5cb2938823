"""/v1/audit"""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from pydantic import BaseModel, Field

from sammi_services.api.auth import require_admin
from sammi_services.api.authorization import ScopeDep
from sammi_services.api.dependencies import StoreDep
from sammi_services.api.errors import make_validation_error
from sammi_services.api.parameters import QueryDatetime, find_unknown_parameters, to_epoch_ms
from sammi_services.store.audit import AuditEntry, read_entries
from sammi_services.store.feed.query import CURSOR_PATTERN

router = APIRouter(prefix="/v1", tags=["access"], dependencies=[Depends(require_admin)])

_PARAMETERS = ("actor", "action", "camera", "since", "until", "limit", "cursor")


class AuditEntries(BaseModel):
    entries: list[AuditEntry]
    next: str | None = Field(description="The `cursor` of the next page. Null after the oldest entry.")


@router.get("/audit", operation_id="list_audit_entries")
async def list_audit_entries(
    request: Request,
    store: StoreDep,
    scope: ScopeDep,
    actor: Annotated[str | None, Query(description="Only this name, in any case.")] = None,
    action: Annotated[str | None, Query(description="Only this action, or a group such as `evidence`.")] = None,
    camera: Annotated[str | None, Query(description="Only this camera.")] = None,
    since: Annotated[QueryDatetime | None, Query(description="Inclusive: RFC 3339, or seconds since 1970.")] = None,
    until: Annotated[QueryDatetime | None, Query(description="Exclusive, in the same formats as `since`.")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    cursor: Annotated[str | None, Query(pattern=CURSOR_PATTERN, description="The `next` of a response.")] = None,
) -> AuditEntries:
    """Return a page of the audit log, newest first. With a rare filter, a page before the last can be empty."""
    if unknown_names := find_unknown_parameters(request, _PARAMETERS):
        raise make_validation_error(unknown_names[0], f"unknown parameter; expected {', '.join(_PARAMETERS)}")

    def is_selected(entry: AuditEntry) -> bool:
        return (
            scope.includes(entry.camera or "")
            and (not actor or entry.actor.lower() == actor.lower())
            and (not action or action in (entry.action, entry.action.partition(".")[0]))
            and (not camera or entry.camera == camera)
        )

    since_ms, until_ms = (None if bound is None else to_epoch_ms(bound) for bound in (since, until))
    page = await read_entries(store, is_selected, limit, cursor, since_ms, until_ms)
    return AuditEntries(entries=page.entries, next=page.next_cursor)
