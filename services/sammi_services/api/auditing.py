"""Appends an audit entry for each successful request whose route has an action in `route_policies`."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, HTTPException, Request

from sammi_services.api.auth import SAFE_METHODS, CurrentCaller
from sammi_services.api.dependencies import StoreDep
from sammi_services.api.route_policies import EVIDENCE_ERASED, EVIDENCE_VIEWED, get_policy, get_route_key
from sammi_services.store.audit import append_entry
from sammi_services.store.audit_values import RecordState, compare_states
from sammi_services.store.feed.alarms import find_episode
from sammi_services.store.setting_differences import SettingDifference


@dataclass
class AuditDetails:
    """The parts of a request's audit entry that its route may set."""

    target: str
    differences: list[SettingDifference] = field(default_factory=list)

    def set_values(self, before: RecordState, after: RecordState) -> None:
        """Record the fields that differ. See `compare_states` for those that are redacted."""
        self.differences = compare_states(before, after)

    def set_created(self, record_id: str, record: RecordState) -> None:
        """Record the creation of `record` under the request's path."""
        self.target += f"/{record_id}"
        self.set_values(None, record)


async def _create_details(request: Request) -> AuditDetails:
    return AuditDetails(request.scope["path"].removeprefix("/v1/"))


AuditDep = Annotated[AuditDetails, Depends(_create_details)]


async def audit_request(
    request: Request, store: StoreDep, caller: CurrentCaller, details: AuditDep
) -> AsyncIterator[None]:
    """A dependency for `scope="function"`, so that no response is sent unless its entry is stored."""
    action = get_policy(request).audit_action
    if action is None and request.method not in SAFE_METHODS:
        action = get_route_key(request)
    camera_id = request.path_params.get("camera")
    if action and "event" in request.path_params:
        episode = await find_episode(store, request.path_params["event"])
        camera_id = episode and episode.requested.event["data"]["camera"]
    try:
        yield
    except HTTPException as error:
        if action == EVIDENCE_ERASED and error.status_code == 503:  # the storage may have failed after some deletions
            differences = [*details.differences, *compare_states(None, {"failed": True})]
            await append_entry(store, caller.name, action, details.target, camera_id, differences)
        raise
    if action:  # a video player requests one clip many times, so views are deduplicated
        entry = caller.name, action, details.target, camera_id, details.differences
        await append_entry(store, *entry, deduplicate=action == EVIDENCE_VIEWED)
