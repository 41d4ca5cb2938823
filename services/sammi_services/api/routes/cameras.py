"""/v1/cameras and /v1/config"""

from bisect import bisect_right
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Header, HTTPException, Query, Response
from pydantic import BaseModel, ConfigDict, Field, SkipValidation

from sammi.config.camera import CameraConfig, Tag
from sammi.config.file import dump_config
from sammi.config.methods import check_stationary_object_support
from sammi.config.rules import MAX_DELAY_SECONDS
from sammi.timestamps import format_timestamp
from sammi_services.api.auth import Caller, CurrentCaller, require_admin
from sammi_services.api.authorization import RESERVED_ID_MESSAGE, ScopeDep, find_reserved_ids, get_camera_tags_error
from sammi_services.api.camera_editing import (
    Settings,
    check_precondition,
    edit_camera,
    make_stale_edit_error,
    validate_camera_settings,
)
from sammi_services.api.camera_views import CameraSerializer, CameraView, encode_camera_list
from sammi_services.api.dependencies import AppContext, ContextDep, StoreDep
from sammi_services.api.errors import NOT_JSON_MESSAGE, describe_errors, make_not_found_error, make_validation_error
from sammi_services.api.executor import run_in_executor
from sammi_services.api.lookups import get_camera_or_404
from sammi_services.store.cameras import (
    NEW_CAMERA_REVISION,
    Camera,
    StaleEditError,
    delete_camera,
    get_camera,
    put_camera,
)
from sammi_services.store.push_tokens import issue_push_token, revoke_push_token
from sammi_services.store.settings_history import encode_change, encode_deletion

router = APIRouter(prefix="/v1", tags=["cameras"])

_ADMIN = [Depends(require_admin)]
_EDIT_ERRORS = describe_errors(404, stale_edit="The camera has changed since it was read.")

IfMatch = Annotated[str | None, Header(description="The ETag that the edit is based on.")]
CameraBody = Annotated[SkipValidation[CameraConfig], Body()]  # validated after the read-only fields are removed


_READ_ONLY_FIELDS = CameraView.model_fields.keys() - CameraConfig.model_fields.keys()


class Cameras(BaseModel):
    cameras: list[CameraView]
    total: int = Field(description="The number of cameras on all pages.")
    next: str | None = Field(description="The `cursor` of the next page, or null on the last.")


class Snooze(BaseModel):
    model_config = ConfigDict(extra="forbid")

    seconds: float = Field(gt=0, le=MAX_DELAY_SECONDS, description="The duration, from now.")


class PushToken(BaseModel):
    token: str = Field(description="The secret. No other response contains it.")
    path: str = Field(description="The path to which the camera posts its frames.")


@router.get("/cameras", operation_id="list_cameras_v1_cameras_get", response_model=Cameras)
async def list_cameras(
    context: ContextDep,
    caller: CurrentCaller,
    scope: ScopeDep,
    tag: Annotated[list[Tag] | None, Query(description="Only cameras with one of these tags.")] = None,
    limit: Annotated[int | None, Query(ge=1, description="The page size. By default, there is one page.")] = None,
    cursor: Annotated[str, Query(description="The `next` of the previous page.")] = "",
) -> Response:
    """Return the cameras with their status, sorted by ID."""
    cameras, tags = scope.filter_cameras(await context.cameras.get_cameras()).values(), set(tag or ())
    selected = [camera for camera in cameras if not tags or not tags.isdisjoint(camera.config.tags)]
    start = bisect_right(selected, cursor, key=lambda camera: camera.config.id)
    page = selected[start : limit and start + limit]
    next_cursor = page[-1].config.id if start + len(page) < len(selected) else None
    serializer = await CameraSerializer.create(context, caller)
    body = await encode_camera_list(page, serializer.encode_camera, total=len(selected), next=next_cursor)
    return Response(body, media_type="application/json")


@router.post(
    "/cameras",
    operation_id="add_camera_v1_cameras_post",
    status_code=201,
    response_model=CameraView,
    dependencies=_ADMIN,
    responses=describe_errors(conflict="The ID is in use."),
)
async def add_camera(context: ContextDep, caller: CurrentCaller, scope: ScopeDep, body: CameraBody) -> Response:
    """Create a camera. A camera without a `url` accepts pushed frames. `tags` defaults to the caller's."""
    settings = _extract_settings(body)
    if caller.tags and not settings.get("tags"):
        settings["tags"] = caller.tags
    config = validate_camera_settings(settings, None)
    check_stationary_object_support(config.method, config, explicit_names=settings)
    if tags_error := get_camera_tags_error(caller, config):
        raise HTTPException(403, tags_error)
    if await find_reserved_ids(context, scope, [config.id]):
        raise HTTPException(409, RESERVED_ID_MESSAGE)
    for existing_id in await context.cameras.get_cameras():
        if existing_id.lower() == config.id.lower():  # as in a config file, because an ID is also a directory name
            raise HTTPException(409, f"camera {existing_id} already exists")
    try:
        camera = await put_camera(context.store, config, NEW_CAMERA_REVISION, encode_change(None, config, caller.name))
    except StaleEditError as error:
        raise HTTPException(409, str(error)) from None
    return await _make_camera_response(context, caller, camera, 201)


@router.get(
    "/cameras/{camera}",
    operation_id="read_camera_v1_cameras__camera__get",
    response_model=CameraView,
    responses=describe_errors(404),
)
async def read_camera(context: ContextDep, caller: CurrentCaller, camera: str) -> Response:
    """Return the camera's settings and status."""
    return await _make_camera_response(context, caller, await get_camera_or_404(context.store, camera))


@router.put(
    "/cameras/{camera}",
    operation_id="replace_camera_v1_cameras__camera__put",
    response_model=CameraView,
    dependencies=_ADMIN,
    responses=_EDIT_ERRORS,
)
async def replace_camera(
    context: ContextDep, caller: CurrentCaller, camera: str, body: CameraBody, if_match: IfMatch = None
) -> Response:
    """Replace all settings; omitted ones are reset to their defaults. A GET response is a valid body."""
    settings = _extract_settings(body)
    edited = await edit_camera(context.store, camera, if_match or _get_body_etag(body), lambda _: settings, caller)
    return await _make_camera_response(context, caller, edited)


@router.patch(
    "/cameras/{camera}",
    operation_id="change_camera_v1_cameras__camera__patch",
    response_model=CameraView,
    dependencies=_ADMIN,
    responses=_EDIT_ERRORS,
)
async def update_camera(
    context: ContextDep, caller: CurrentCaller, camera: str, body: dict[str, Any], if_match: IfMatch = None
) -> Response:
    """Replace the settings that the body contains. `null` resets a setting to its default."""
    changes = _extract_settings(body)
    edited = await edit_camera(
        context.store, camera, if_match or _get_body_etag(body), lambda settings: settings | changes, caller
    )
    return await _make_camera_response(context, caller, edited)


@router.delete(
    "/cameras/{camera}",
    operation_id="remove_camera_v1_cameras__camera__delete",
    status_code=204,
    dependencies=_ADMIN,
    responses=_EDIT_ERRORS,
)
async def remove_camera(context: ContextDep, caller: CurrentCaller, camera: str, if_match: IfMatch = None) -> None:
    """Delete the camera and its background model, and end its open alarms. Its events are retained."""
    store, expected_revision = context.store, None
    cached = (await context.cameras.get_cameras()).get(camera)  # an unreadable camera is absent, and can be deleted
    change = encode_deletion(cached.config if cached else None, caller.name)
    if if_match:
        record = await get_camera_or_404(store, camera)
        check_precondition(record, if_match)
        expected_revision = record.revision
    try:
        if not await delete_camera(store, camera, expected_revision, change):
            raise make_not_found_error("camera")
    except StaleEditError:
        raise make_stale_edit_error() from None


@router.put(
    "/cameras/{camera}/snooze",
    operation_id="snooze_v1_cameras__camera__snooze_put",
    response_model=CameraView,
    dependencies=_ADMIN,
    responses=_EDIT_ERRORS,
)
async def snooze_camera(context: ContextDep, caller: CurrentCaller, camera: str, body: Snooze) -> Response:
    """Suppress new events for `seconds`. A condition that still applies afterwards is reported then."""
    end_time = datetime.now(UTC) + timedelta(seconds=body.seconds)
    changes = {"snoozed_until": format_timestamp(end_time.timestamp())}
    edited = await edit_camera(context.store, camera, None, lambda settings: settings | changes, caller)
    return await _make_camera_response(context, caller, edited)


@router.delete(
    "/cameras/{camera}/snooze",
    operation_id="wake_v1_cameras__camera__snooze_delete",
    response_model=CameraView,
    dependencies=_ADMIN,
    responses=_EDIT_ERRORS,
)
async def cancel_snooze(context: ContextDep, caller: CurrentCaller, camera: str) -> Response:
    """Clear `snoozed_until`, and return the camera."""
    edited = await edit_camera(context.store, camera, None, lambda settings: settings | {"snoozed_until": None}, caller)
    return await _make_camera_response(context, caller, edited)


@router.post(
    "/cameras/{camera}/push-token",
    operation_id="new_push_token_v1_cameras__camera__push_token_post",
    status_code=201,
    dependencies=_ADMIN,
    responses=describe_errors(404),
)
async def create_push_token(store: StoreDep, camera: str) -> PushToken:
    """Return a token that can only post this camera's frames. Any previous push token is revoked."""
    await get_camera_or_404(store, camera)
    token = await issue_push_token(store, camera)
    if await get_camera(store, camera) is None:  # deleted concurrently; a later camera must not inherit the token
        await revoke_push_token(store, camera)
        raise make_not_found_error("camera")
    return PushToken(token=token, path=f"/v1/cameras/{camera}/frames")


@router.delete(
    "/cameras/{camera}/push-token",
    operation_id="remove_push_token_v1_cameras__camera__push_token_delete",
    status_code=204,
    dependencies=_ADMIN,
    responses=describe_errors(404),
)
async def remove_push_token(store: StoreDep, camera: str) -> None:
    """Revoke the camera's push token, if it has one."""
    await get_camera_or_404(store, camera)
    await revoke_push_token(store, camera)


@router.get(
    "/config",
    operation_id="export_config_v1_config_get",
    response_class=Response,
    dependencies=_ADMIN,
    responses={200: {"content": {"application/yaml": {}}}},
)
async def export_config(context: ContextDep, scope: ScopeDep) -> Response:
    """Return the cameras as a config file, with each secret replaced by a `${VARIABLE}`."""
    configs = [camera.config for camera in scope.filter_cameras(await context.cameras.get_cameras()).values()]
    headers = {"Content-Disposition": 'attachment; filename="sammi.yaml"'}
    return Response(await run_in_executor(dump_config, configs), media_type="application/yaml", headers=headers)


def _extract_settings(body: Any) -> Settings:
    if not isinstance(body, dict):
        raise make_validation_error("body", NOT_JSON_MESSAGE)
    return {name: value for name, value in body.items() if name not in _READ_ONLY_FIELDS}


def _get_body_etag(body: Any) -> str | None:
    return None if body.get("revision") is None else f'"{body["revision"]}"'


async def _make_camera_response(context: AppContext, caller: Caller, camera: Camera, status: int = 200) -> Response:
    headers = {"ETag": f'"{camera.revision}"'}
    if status == 201:
        headers["Location"] = f"/v1/cameras/{camera.config.id}"
    serializer = await CameraSerializer.create(context, caller)
    return Response(serializer.encode_camera(camera), status, headers, "application/json")
