"""Helpers for the routes that return images and video."""

import base64

from fastapi import HTTPException

from sammi.errors import FrameError
from sammi.jpeg import thumbnail
from sammi.jpeg.markers import read_frame_size
from sammi.jpeg.reduced import read_camera_size
from sammi.render.overlay import blank_jpeg
from sammi.render.privacy import Masks
from sammi_services.api.errors import describe_errors
from sammi_services.api.executor import run_in_executor
from sammi_services.api.openapi import BINARY_CONTENT, ResponseDescriptions
from sammi_services.store.connection import Store
from sammi_services.store.live import Frame
from sammi_services.store.stills import read_full_size_jpeg

STILL_TIMEOUT_SECONDS = 1.5  # for ingest to decode a full-size still; the reduced frame is then enlarged


def describe_media_responses(*media_types: str) -> ResponseDescriptions:
    """Return the `responses` of a route that returns one of `media_types`, or 404."""
    content = dict.fromkeys(media_types, BINARY_CONTENT)
    return {200: {"content": content}, **describe_errors(not_found="There is no such image.")}


async def resize_jpeg(jpeg: bytes, min_width: int | None, masks: Masks) -> bytes:
    """Return `jpeg` with `masks` blanked, downscaled to no less than `min_width` pixels unless that is None.

    Raises HTTPException with 404 if it cannot be decoded.
    """
    try:
        jpeg = await run_in_executor(thumbnail, jpeg, min_width) if min_width else jpeg
        return await run_in_executor(blank_jpeg, jpeg, masks) if masks else jpeg
    except FrameError as error:
        raise HTTPException(404, str(error)) from None


async def read_frame_jpeg(store: Store, camera: str, frame: Frame, min_width: int | None, masks: Masks) -> bytes:
    """Return `frame` as `resize_jpeg` does, from a full-size still if the stored frame is reduced and too narrow."""
    jpeg = frame.jpeg
    try:
        if read_camera_size(jpeg) and (not min_width or min_width > read_frame_size(jpeg)[0]):
            jpeg = await read_full_size_jpeg(store, camera, frame, STILL_TIMEOUT_SECONDS)
    except FrameError as error:
        raise HTTPException(404, str(error)) from None
    return await resize_jpeg(jpeg, min_width, masks)


def encode_data_url(media_type: str, data: bytes) -> str:
    """Return `data` as a base64 `data:` URL."""
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"
