"""A camera's images: a frame, a frame with its results, the age map and the background."""

import time
from contextlib import aclosing
from typing import Annotated, NoReturn

import numpy as np
from fastapi import APIRouter, Header, HTTPException, Query, Response
from PIL import Image
from pydantic import BaseModel, Field

from sammi.errors import CheckpointError
from sammi.render import age_map, heatmap
from sammi.render.overlay import encode_image
from sammi.render.privacy import Masks, blank_masks
from sammi.result import Box
from sammi_services.api.dependencies import StoreDep
from sammi_services.api.errors import describe_errors
from sammi_services.api.executor import run_in_executor
from sammi_services.api.live_frame import LiveFrame
from sammi_services.api.lookups import get_camera_or_404
from sammi_services.api.media import describe_media_responses, encode_data_url, read_frame_jpeg
from sammi_services.api.openapi import publish_as
from sammi_services.api.parameters import MAX_FRAME_ID, CameraPath, ImageWidth
from sammi_services.store.checkpoints import read_state
from sammi_services.store.connection import Store
from sammi_services.store.live import (
    LiveResult,
    iterate_live_results,
    read_frame,
    read_latest_frame,
    read_nearest_frame,
    wait_for_live_result,
)
from sammi_services.store.privacy import hash_masks, read_masks
lazy from sammi.detector import Detector  # imports Numba, which only the background route needs

RESULT_TIMEOUT_SECONDS = 3  # how long a request waits for a result; must be below store.live.WATCH_SECONDS

router = APIRouter(prefix="/v1", tags=["pictures"])


@publish_as("SeenBlob")
class BlobSummary(BaseModel):
    box: Box
    age: float
    settled: bool


class LiveView(LiveFrame):
    frame: int = Field(description="The frame's ID. Pass it as `after` to get the next frame.")
    picture: str = Field(description="This frame, as a data URL.")
    ages: str | None = Field(description="This frame's age map, as a data URL, if it was requested.")
    obstructed: str | None
    blobs: list[BlobSummary]


class AgeColour(BaseModel):
    seconds: float
    colour: str
    label: str


class HeatColour(BaseModel):
    share: float = Field(description="The fraction of the largest cell value.")
    colour: str


class Legends(BaseModel):
    ages: list[AgeColour]
    heat: list[HeatColour]


@router.get(
    "/cameras/{camera}/picture",
    operation_id="picture_v1_cameras__camera__picture_get",
    response_class=Response,
    responses=describe_media_responses("image/jpeg") | {304: {"description": "There is no newer frame."}},
)
async def get_frame(
    store: StoreDep,
    camera: CameraPath,
    width: ImageWidth = None,
    frame: Annotated[int | None, Query(ge=1, le=MAX_FRAME_ID, description="A result's frame ID.")] = None,
    if_none_match: Annotated[str | None, Header()] = None,
) -> Response:
    """Return the latest frame, or the retained one that is nearest to the ID `frame`. `X-Frame` has its ID."""
    stored_frame = await (read_nearest_frame(store, camera, frame) if frame else read_latest_frame(store, camera))
    if stored_frame is None:
        detail = f"frame {frame} is not stored" if frame else "the camera has no recent frame"
        await _raise_image_not_found(store, camera, detail)
    masks = await read_masks(store, camera)
    etag = "-".join([str(stored_frame.id), *hash_masks(masks)])
    headers = {"ETag": f'"{etag}"', "X-Frame": str(stored_frame.id), "Cache-Control": "private, no-cache"}
    if if_none_match == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    jpeg = await read_frame_jpeg(store, camera, stored_frame, width, masks)
    return Response(jpeg, headers=headers, media_type="image/jpeg")


@router.get(
    "/cameras/{camera}/view",
    operation_id="view_v1_cameras__camera__view_get",
    response_model=LiveView,
    responses={204: {"description": "No newer frame arrived. Repeat the request."}, **describe_errors(404)},
)
async def get_live_view(
    store: StoreDep,
    camera: CameraPath,
    width: ImageWidth = None,
    after: Annotated[int, Query(ge=0, le=MAX_FRAME_ID, description="The `frame` of the previous response.")] = 0,
    ages: Annotated[bool, Query(description="Waits for a frame with an age map: about one a second.")] = False,
) -> Response:
    """Return the newest frame with its blobs, tracks and stationary objects. Waits up to 3 seconds for one."""
    masks = (await get_camera_or_404(store, camera)).config.privacy_masks
    if ages:
        live_result = await _wait_for_result_with_ages(store, camera)
    else:
        live_result = await wait_for_live_result(store, camera, after, RESULT_TIMEOUT_SECONDS)
    frame = live_result and await read_frame(store, camera, live_result.id)
    if not live_result or not frame:
        return Response(status_code=204)
    jpeg = await read_frame_jpeg(store, camera, frame, width, masks)
    body = await run_in_executor(_encode_live_view, live_result, jpeg, masks)
    return Response(body, media_type="application/json")


@router.get(
    "/cameras/{camera}/ages",
    operation_id="ages_v1_cameras__camera__ages_get",
    response_class=Response,
    responses=describe_media_responses("image/png"),
)
async def get_age_map(store: StoreDep, camera: CameraPath) -> Response:
    """Return how long each block has had its current appearance, one pixel per block. See `/v1/legends`."""
    masks = (await get_camera_or_404(store, camera)).config.privacy_masks
    live_result = await _wait_for_result_with_ages(store, camera)
    if live_result is None or live_result.ages is None:
        raise HTTPException(404, f"no frame of the camera was analysed within {RESULT_TIMEOUT_SECONDS} seconds")
    png = await run_in_executor(_encode_age_map, live_result.ages, masks)
    return Response(png, headers={"X-Frame": str(live_result.id)}, media_type="image/png")


@router.get(
    "/cameras/{camera}/background",
    operation_id="background_v1_cameras__camera__background_get",
    response_class=Response,
    responses=describe_media_responses("image/png"),
)
async def get_background(store: StoreDep, camera: CameraPath) -> Response:
    """Return the background in the detector's last checkpoint, one pixel per block."""
    checkpoint = await read_state(store.durable, camera, "detector")
    try:
        png = checkpoint and await run_in_executor(_encode_background, checkpoint, await read_masks(store, camera))
    except CheckpointError as error:
        raise HTTPException(404, f"the background cannot be read: {error}") from None
    if not png:
        detail = "no background has been saved yet; the first checkpoint takes about 20 seconds"
        await _raise_image_not_found(store, camera, detail)
    return Response(png, media_type="image/png")


@router.get("/legends", operation_id="legends_v1_legends_get")
async def get_legends() -> Legends:
    """Return the colour scales of the age map and the heat map. Colours are interpolated between the entries."""
    return Legends(
        ages=[
            AgeColour(seconds=age, colour=_format_css_colour(colour), label=_format_age_label(age))
            for age, colour in age_map.COLOUR_SCALE
        ],
        heat=[
            HeatColour(share=fraction, colour=_format_css_colour(colour)) for fraction, colour in heatmap.COLOUR_SCALE
        ],
    )


async def _wait_for_result_with_ages(store: Store, camera_id: str) -> LiveResult | None:
    """Return the next result that has ages. The ages of an earlier frame would be misaligned with moving objects."""
    deadline = time.monotonic() + RESULT_TIMEOUT_SECONDS
    async with aclosing(iterate_live_results(store, camera_id)) as live_results:  # type: ignore[type-var]
        async for live_result in live_results:
            if live_result and live_result.ages is not None:
                return live_result
            if time.monotonic() > deadline:
                break
    return None


async def _raise_image_not_found(store: Store, camera_id: str, detail: str) -> NoReturn:
    """Raise a 404 with `detail`, or the 404 for an unknown camera if it does not exist."""
    await get_camera_or_404(store, camera_id)
    raise HTTPException(404, detail)


def _encode_live_view(live_result: LiveResult, jpeg: bytes, masks: Masks) -> str:
    result, ages = live_result.result, live_result.ages
    return LiveView.from_live_result(
        live_result,
        frame=live_result.id,
        picture=encode_data_url("image/jpeg", jpeg),
        ages=None if ages is None else encode_data_url("image/png", _encode_age_map(ages, masks)),
        obstructed=result.view.obstructed,
        blobs=[BlobSummary(box=blob.box, age=round(blob.age, 2), settled=blob.settled) for blob in result.blobs],
    ).model_dump_json()


def _encode_age_map(age_seconds: np.ndarray, masks: Masks) -> bytes:
    return encode_image(blank_masks(age_map.render_age_map(age_seconds), masks), "PNG")


def _encode_background(checkpoint: bytes, masks: Masks) -> bytes | None:
    pixels = Detector.restore(checkpoint).background()
    return encode_image(blank_masks(Image.fromarray(pixels), masks), "PNG") if pixels.size else None


def _format_css_colour(colour: tuple[int, ...]) -> str:
    return f"#{bytes(colour).hex()}"


def _format_age_label(seconds: int) -> str:
    if seconds == age_map.COLOUR_SCALE[-1][0]:
        return "background"
    return f"{seconds // 60} min" if seconds >= 60 else f"{seconds} s" if seconds else "moving"
