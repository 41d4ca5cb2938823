"""/v1/camera-updates, for a client that keeps a copy of the camera list."""

import gzip
import json
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Response
from pydantic import BaseModel, Field

from sammi.config.camera import CameraConfig
from sammi_services.api.auth import CurrentCaller
from sammi_services.api.authorization import ScopeDep
from sammi_services.api.camera_views import CameraSerializer, encode_camera_list
from sammi_services.api.dependencies import ContextDep
from sammi_services.api.encoded_settings import encode_settings
from sammi_services.api.executor import run_in_executor
from sammi_services.coordination.status import CameraStatus
from sammi_services.store.cameras import Camera

MIN_COMPRESSED_BYTES = 100_000  # a shorter response is sent as it is
GZIP_LEVEL = 1

router = APIRouter(prefix="/v1", tags=["cameras"])

_DEFAULT_CAMERA = Camera(CameraConfig(id="default"), 0, 0)


class CameraUpdate(BaseModel):
    id: str
    revision: int
    has_push_token: bool
    status: CameraStatus
    settings: dict[str, Any] | None = Field(
        None,
        description="Only if `revision` is above `since`: `created_at`, and the settings that override `defaults`.",
    )


class CameraUpdates(BaseModel):
    cameras: list[CameraUpdate]
    defaults: dict[str, Any]
    revision: int = Field(description="The `since` of the next request.")


@router.get("/camera-updates", operation_id="list_camera_updates", response_model=CameraUpdates)
async def list_camera_updates(
    context: ContextDep,
    caller: CurrentCaller,
    scope: ScopeDep,
    since: Annotated[int, Query(ge=0, description="The `revision` of the previous response.")] = 0,
    accept_encoding: Annotated[str, Header(include_in_schema=False)] = "",
) -> Response:
    """Return every camera's status, sorted by ID, with the settings of those that have changed."""
    cameras, revision = scope.filter_cameras(await context.cameras.get_cameras()), context.cameras.revision
    serializer = await CameraSerializer.create(context, caller)
    defaults = json.loads(b"{%b}" % encode_settings(_DEFAULT_CAMERA, serializer.includes_url, omits_unset=False))
    del defaults["id"], defaults["created_at"]
    body = await encode_camera_list(
        list(cameras.values()),
        lambda camera: serializer.encode_update(camera, camera.revision > since),
        defaults=defaults,
        revision=revision,
    )
    headers = {"Vary": "Accept-Encoding"}
    if len(body) >= MIN_COMPRESSED_BYTES and "gzip" in map(str.strip, accept_encoding.split(",")):
        body, headers["Content-Encoding"] = await run_in_executor(gzip.compress, body, GZIP_LEVEL), "gzip"
    return Response(body, headers=headers, media_type="application/json")
