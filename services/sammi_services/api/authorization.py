"""Enforces a caller's role and tags on every authenticated route, as `route_policies` declares."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, HTTPException, Request

from sammi.config.camera import CameraConfig
from sammi_services.api.auth import SAFE_METHODS, Caller, CurrentCaller
from sammi_services.api.dependencies import AppContext, ContextDep
from sammi_services.api.errors import make_not_found_error
from sammi_services.api.lookups import EVENT_RESOURCE, get_episode_or_404
from sammi_services.api.route_policies import ScopeRule, get_policy
from sammi_services.store.feed.event_filter import Selection
from sammi_services.store.feed.notifications import CHANNELS
from sammi_services.store.feed.webhooks import WEBHOOKS
from sammi_services.store.generations import find_cameras_with_history
from sammi_services.store.tokens import Grant

RESERVED_ID_MESSAGE = "this ID belongs to an existing or deleted camera that has none of your tags; choose another"
_SESSION_PATH = "/v1/session"  # the only path to which a reader may write


@dataclass(frozen=True)
class CameraScope:
    """The cameras that a caller may access at the time of its request."""

    camera_ids: frozenset[str] | None  # None if it has no tags, and so may access all

    def includes(self, camera_id: str) -> bool:
        """Return whether the caller may access the camera, which may have been deleted."""
        return self.camera_ids is None or camera_id in self.camera_ids

    def require_camera(self, camera_id: str, resource: str = "camera") -> None:
        """Raise HTTPException with 404, as for a `resource` that does not exist, unless the camera is in scope."""
        if not self.includes(camera_id):
            raise make_not_found_error(resource)

    def filter_cameras[Value](self, values_by_camera: Mapping[str, Value]) -> dict[str, Value]:
        """Return the items whose key is a camera in scope."""
        return {camera_id: value for camera_id, value in values_by_camera.items() if self.includes(camera_id)}

    def restrict_selection(self, selection: Selection) -> Selection:
        """Return `selection` without the cameras that are out of scope."""
        if self.camera_ids is None:
            return selection
        cameras = self.camera_ids if selection.cameras is None else selection.cameras & self.camera_ids
        return selection._replace(cameras=cameras)


async def resolve_scope(context: ContextDep, caller: CurrentCaller) -> CameraScope:
    """Return the cameras that now have one of the caller's tags. Raises RedisUnavailableError."""
    return CameraScope(await context.tags.find_cameras(caller.tags) if caller.tags else None)


ScopeDep = Annotated[CameraScope, Depends(resolve_scope)]


async def authorize_request(request: Request, context: ContextDep, caller: CurrentCaller, scope: ScopeDep) -> None:
    """Raise HTTPException with 403 if the route is closed to the caller, or with 404 if its target is out of scope."""
    if caller.role == "reader" and request.method not in SAFE_METHODS and request.scope["route"].path != _SESSION_PATH:
        raise HTTPException(403, "the reader role cannot change anything")
    if not caller.tags:
        return
    match get_policy(request).scope_rule:
        case ScopeRule.NO_CAMERA | ScopeRule.FILTERED:
            pass
        case ScopeRule.CAMERA_QUERY:
            for camera_id in request.query_params.getlist("camera"):
                scope.require_camera(camera_id)
        case ScopeRule.RESOURCE:
            await _authorize_resource(request, context, caller, scope)
        case _:
            raise _make_site_error()


async def _authorize_resource(request: Request, context: AppContext, caller: Caller, scope: CameraScope) -> None:
    match request.path_params:
        case {"camera": camera_id}:
            scope.require_camera(camera_id)
        case {"event": event_id}:
            episode = await get_episode_or_404(context.store, event_id)
            scope.require_camera(episode.requested.event["data"]["camera"], EVENT_RESOURCE)
        case {"webhook": webhook_id}:
            if not (webhook := await WEBHOOKS.read(context.store, webhook_id)) or not caller.covers(webhook.tags):
                raise make_not_found_error("webhook")
        case {"channel": channel_id}:
            if not (channel := await CHANNELS.read(context.store, channel_id)) or not caller.covers(channel.tags):
                raise make_not_found_error("notification channel")
        case _:
            raise _make_site_error()


def require_covered_tags(caller: Caller, tags: Collection[str]) -> None:
    """Raise HTTPException with 403 if a token or a subscriber with `tags` could reach beyond the caller's cameras."""
    if not caller.covers(tags):
        raise HTTPException(403, f"set `tags` to one or more of yours, and no others: {', '.join(caller.tags)}")


def require_delegable_grant(caller: Caller, grant: Grant) -> None:
    """Raise HTTPException with 403 if a token with `grant` would have more cameras or time than the caller's own."""
    require_covered_tags(caller, grant.tags)
    if caller.expires_at and not (grant.expires_at and grant.expires_at <= caller.expires_at):
        raise HTTPException(403, f"set `expires_at` no later than your own token's: {caller.expires_at.isoformat()}")


def get_camera_tags_error(caller: Caller, config: CameraConfig) -> str | None:
    """Return why the caller may not store `config`, or None if the camera would be in its scope."""
    if caller.tags and set(caller.tags).isdisjoint(config.tags):
        return f"the camera must have one of your tags: {', '.join(caller.tags)}"
    return None


async def find_reserved_ids(context: AppContext, scope: CameraScope, camera_ids: Iterable[str]) -> set[str]:
    """Return those of `camera_ids` that belong to an existing or deleted camera out of scope.

    A new camera with such an ID would give the caller the earlier camera's events, evidence and counts.
    """
    if scope.camera_ids is None:
        return set()
    candidate_ids = set(camera_ids) - scope.camera_ids
    existing_ids = {name.lower() for name in (*await context.cameras.get_cameras(), *context.cameras.unreadable)}
    reserved_ids = {camera_id for camera_id in candidate_ids if camera_id.lower() in existing_ids}
    return reserved_ids | await find_cameras_with_history(context.cameras, candidate_ids - reserved_ids)


def _make_site_error() -> HTTPException:
    return HTTPException(403, "this route concerns every camera, and your access is limited to some tags")
