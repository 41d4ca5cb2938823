"""The push route of the ingest service, also served here so that a small site needs only one address."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from starlette.requests import ClientDisconnect

from sammi_services.api.dependencies import ContextDep
from sammi_services.api.openapi import BINARY_CONTENT, ResponseDescriptions
from sammi_services.push.response import handle_push_request

router = APIRouter(prefix="/v1/cameras", tags=["cameras"])

_PUSH_TOKEN_SCHEME = HTTPBearer(scheme_name="PushToken", description="One camera's push token.", auto_error=False)
_REQUEST_BODY = {"content": {"image/jpeg": BINARY_CONTENT, "multipart/x-mixed-replace": BINARY_CONTENT}}
_ERROR_RESPONSES: ResponseDescriptions = {
    401: {"description": "The push token is missing or invalid."},
    408: {"description": "No complete frame arrived before the timeout."},
    409: {"description": "The camera has a URL."},
    413: {"description": "A frame exceeds a limit."},
    429: {"description": "The camera has too many open requests, the upload buffer is full, or frames were dropped."},
    503: {"description": "Frames were not stored: Redis or the camera's ingest worker is unavailable."},
}


@router.post(
    "/{camera}/frames",
    operation_id="push_frames_v1_cameras__camera__frames_post",
    status_code=202,
    response_model=dict[str, int],
    responses=_ERROR_RESPONSES,
    openapi_extra={"requestBody": _REQUEST_BODY},
)
async def push_frames(
    request: Request, context: ContextDep, camera: str, _token: Annotated[object, Depends(_PUSH_TOKEN_SCHEME)]
) -> JSONResponse:
    """Accept one JPEG, or an MJPEG stream of any length, for a camera that has no URL. Return the frame count."""
    authorization = request.headers.get("Authorization", "")
    response = await handle_push_request(
        context.store, context.upload_limiter, camera, authorization, request.stream(), ClientDisconnect
    )
    return JSONResponse(*response)
