"""An SSE stream of each frame's blobs, ages and tracks, for external analytics."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Query, Request, Response
from fastapi.sse import format_sse_event
from PIL import Image

from sammi.render.privacy import blank_masks
from sammi.sources.rate_limiter import FrameRateLimiter
from sammi_services.api.dependencies import ContextDep
from sammi_services.api.errors import describe_errors
from sammi_services.api.executor import run_in_executor
from sammi_services.api.live_frame import LiveFrame
from sammi_services.api.lookups import get_camera_or_404
from sammi_services.api.sse import STREAM_RESPONSES, EventStreamResponse
from sammi_services.store.connection import Store
from sammi_services.store.live import LiveResult, iterate_live_results
from sammi_services.store.privacy import read_masks

MESSAGE_VERSION = 1
BLOB_FIELDS = ("box", "area", "age", "settled", "still", "outline")

router = APIRouter(prefix="/v1/cameras", tags=["cameras"])


class LiveMessage(LiveFrame):
    """One message of the stream. Its published schema is json_schemas/live.v1.json."""

    version: int = MESSAGE_VERSION
    camera: str
    frame_id: int
    frame: int
    blobs: list[dict[str, Any]]
    ages: dict[str, Any] | None


@router.get(
    "/{camera}/live",
    operation_id="live_v1_cameras__camera__live_get",
    response_class=Response,
    responses=STREAM_RESPONSES | describe_errors(404),
)
async def stream_live_results(
    request: Request,
    context: ContextDep,
    camera: str,
    ages: Annotated[bool, Query(description="Whether to send the age of every block, about once a second.")] = True,
    max_fps: Annotated[float | None, Query(ge=0.01, le=1000, description="The maximum messages per second.")] = None,
) -> Response:
    """Return one server-sent event per frame, as /v1/schemas/live.json describes. A slow client skips frames."""
    await get_camera_or_404(context.store, camera)
    messages = _generate_messages(context.store, camera, ages, FrameRateLimiter(max_fps))
    return EventStreamResponse(context, request, messages)


async def _generate_messages(
    store: Store, camera_id: str, include_ages: bool, rate_limiter: FrameRateLimiter
) -> AsyncGenerator[bytes]:
    pending_ages = None  # the ages of a frame that `rate_limiter` drops are sent with the next message
    async with aclosing(iterate_live_results(store, camera_id)) as live_results:  # type: ignore[type-var]
        async for live_result in live_results:
            if live_result is None:
                await get_camera_or_404(store, camera_id)  # ends the stream if the camera was deleted
            elif include_ages and live_result.ages is not None:
                pending_ages = live_result.ages
            if live_result is None or not rate_limiter.accept_frame(live_result.result.timestamp):
                yield b""
            elif pending_ages is None:
                yield _encode_message(camera_id, live_result, None)
            else:
                if masks := await read_masks(store, camera_id):
                    pending_ages = np.asarray(blank_masks(Image.fromarray(pending_ages.astype(np.float32)), masks))
                yield await run_in_executor(_encode_message, camera_id, live_result, pending_ages)
                pending_ages = None


def _encode_message(camera_id: str, live_result: LiveResult, ages: np.ndarray | None) -> bytes:
    message = LiveMessage.from_live_result(
        live_result,
        camera=camera_id,
        frame_id=live_result.id,
        frame=live_result.result.frame,
        blobs=[{name: getattr(blob, name) for name in BLOB_FIELDS} for blob in live_result.result.blobs],
        ages=None if ages is None else _serialize_ages(ages, live_result.result.block_size),
    )
    return format_sse_event(data_str=message.model_dump_json(ensure_ascii=True))


def _serialize_ages(ages: np.ndarray, block_size: int) -> dict[str, Any]:
    seconds = ages.astype(np.float64).round(1).tolist()
    return {"rows": ages.shape[0], "columns": ages.shape[1], "block": block_size, "seconds": seconds}
