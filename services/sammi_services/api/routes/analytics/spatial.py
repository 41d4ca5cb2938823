"""The heat map and finished-track routes."""

from collections.abc import AsyncIterator
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.responses import StreamingResponse
from PIL import Image
from pydantic import BaseModel, Field

from sammi.config.camera import CameraId
from sammi.errors import FrameError
from sammi.jpeg.markers import read_frame_size
from sammi.render.heatmap import render_heatmap
from sammi.render.overlay import draw_overlay, encode_image
from sammi.render.privacy import Masks
from sammi_services.api.csv_export import (
    CSV_RESPONSES,
    encode_csv_header,
    encode_csv_rows,
    make_csv_response,
    make_download_headers,
)
from sammi_services.api.dependencies import ContextDep
from sammi_services.api.errors import describe_errors
from sammi_services.api.executor import run_in_executor
from sammi_services.api.openapi import BINARY_CONTENT, ResponseDescriptions
from sammi_services.api.parameters import GenerationNumber
from sammi_services.api.routes.analytics.query_params import TimeRange, TimeRangeDep, find_camera_histories
from sammi_services.store.analytics import heatmaps
from sammi_services.store.analytics.settings import DAY_MS, QUARTER_HOUR_MS, get_analytics_settings
from sammi_services.store.analytics.time_series import Series, read_chunks, sum_chunks
from sammi_services.store.analytics.tracks import FinishedTrack, read_oldest_track_time, read_tracks
from sammi_services.store.live import read_latest_frame
from sammi_services.store.privacy import read_masks

MAX_IMAGE_SIZE = 960  # pixels along the longer side of the PNG
DEFAULT_CELL_SIZE = 10  # pixels per heat-map cell if the frame size is unknown
EXPORT_PAGE_SIZE = 200  # tracks that a CSV export has in memory at a time

router = APIRouter(prefix="/v1/analytics", tags=["analytics"], responses=describe_errors(404))

_HEATMAP_RESPONSES: ResponseDescriptions = {
    200: {"content": {"image/png": BINARY_CONTENT} | CSV_RESPONSES[200]["content"]}
}


class HeatMap(BaseModel):
    camera: str
    timezone: str
    since: str = Field(description="The requested range is extended to quarter-hours, or to UTC days for older data.")
    until: str
    observed: float = Field(description="Seconds for which frames were analysed.")
    rows: int
    columns: int
    max: float
    seconds: list[list[float]] = Field(description="The total time of all tracks in each cell, by row from the top.")


class TrailPoint(BaseModel):
    time: str
    x: int
    y: int


class TrackRecord(BaseModel):
    track: int = Field(description="The track's ID, as in the camera's events.")
    label: str | None = Field(description="`person`, `vehicle` or `other`; null for a track of an earlier release.")
    since: str
    until: str
    duration: float
    width: int = Field(description="Of the frame, in pixels.")
    height: int
    trail: list[TrailPoint] = Field(description="The track's ground positions, in pixels.")


class Tracks(BaseModel):
    camera: str
    tracks: list[TrackRecord]
    next: str | None = Field(description="The `cursor` of the next page, if there is one.")
    oldest: str | None = Field(description="The end time of the oldest retained track.")


@router.get(
    "/heatmap", operation_id="heatmap_v1_analytics_heatmap_get", response_model=HeatMap, responses=_HEATMAP_RESPONSES
)
async def get_heatmap(
    context: ContextDep,
    camera: CameraId,
    time_range: TimeRangeDep,
    generation: GenerationNumber = None,
    format: Literal["png", "json", "csv"] = "png",
    over: Annotated[Literal["picture"] | None, Query(description="Draws the PNG on the latest frame.")] = None,
) -> Response:
    """Return the seconds that tracks spent in each cell of the frame. The PNG is transparent, for use as an overlay."""
    store = context.store
    history_id = (await find_camera_histories(context, [camera], generation))[camera].history_id
    since_ms, until_ms = heatmaps.align_to_buckets(time_range.since_ms, time_range.until_ms, time_range.now_ms)
    buckets = await heatmaps.read_buckets(store, history_id, since_ms, until_ms)
    cell_seconds = await run_in_executor(heatmaps.sum_buckets, buckets)
    chunks = await read_chunks(store, history_id, Series("camera"), QUARTER_HOUR_MS, since_ms, until_ms)
    totals = await run_in_executor(sum_chunks, chunks, "camera", QUARTER_HOUR_MS, np.array([since_ms, until_ms]))
    summary: dict[str, Any] = {
        "since": time_range.format_time(since_ms),
        "until": time_range.format_time(until_ms),
        "observed": int(totals["observed"][0]) / 1000,
        "max": float(cell_seconds.max()),
    }
    if format == "json":
        heatmap = HeatMap(
            camera=camera,
            timezone=time_range.zone.key,
            rows=heatmaps.ROWS,
            columns=heatmaps.COLUMNS,
            seconds=cell_seconds.tolist(),
            **summary,
        )
        return Response(heatmap.model_dump_json(), media_type="application/json")
    if format == "csv":
        rows = ([row_index, *cells] for row_index, cells in enumerate(cell_seconds.tolist()))
        response = make_csv_response(f"heatmap-{camera}", ["row", *range(heatmaps.COLUMNS)], [encode_csv_rows(rows)])
    else:
        frame = await read_latest_frame(store, camera)
        masks = await read_masks(store, camera)
        png = await run_in_executor(_encode_heatmap, cell_seconds, frame and frame.jpeg, bool(over), masks)
        response = Response(png, media_type="image/png")
    response.headers.update({f"X-{name}": str(value) for name, value in summary.items()})
    return response


@router.get(
    "/tracks", operation_id="finished_tracks_v1_analytics_tracks_get", response_model=Tracks, responses=CSV_RESPONSES
)
async def list_finished_tracks(
    context: ContextDep,
    camera: CameraId,
    time_range: TimeRangeDep,
    generation: GenerationNumber = None,
    format: Literal["json", "csv"] = "json",
    limit: Annotated[int, Query(ge=1, le=1000, description="Tracks per JSON page. CSV contains all tracks.")] = 200,
    cursor: Annotated[str | None, Query(pattern=r"^[0-9]{1,15}-[0-9]{1,9}$")] = None,
) -> Response:
    """Return the tracks that finished in the time range, oldest first. CSV has one row per trail point."""
    store = context.store
    history_id = (await find_camera_histories(context, [camera], generation))[camera].history_id
    cutoff_ms = time_range.now_ms - get_analytics_settings().tracks_days * DAY_MS
    since_ms, until_ms = max(time_range.since_ms, cutoff_ms), time_range.until_ms
    tracks = await read_tracks(store, history_id, since_ms, until_ms, cursor, limit + 1)

    async def generate_csv(page: list[FinishedTrack]) -> AsyncIterator[bytes]:
        yield encode_csv_header(["camera", "track", "since", "until", "time", "x", "y", "width", "height", "label"])
        while page:
            yield await run_in_executor(_encode_trail_rows, camera, time_range, page)
            page = await read_tracks(store, history_id, since_ms, until_ms, page[-1].cursor, EXPORT_PAGE_SIZE)

    if format == "csv":
        headers = make_download_headers(f"tracks-{camera}")
        return StreamingResponse(generate_csv(tracks), headers=headers, media_type="text/csv")
    oldest_ms = await read_oldest_track_time(store, history_id)
    page = Tracks(
        camera=camera,
        tracks=await run_in_executor(lambda: [_describe_track(track, time_range) for track in tracks[:limit]]),
        next=tracks[limit - 1].cursor if len(tracks) > limit else None,
        oldest=time_range.format_time(max(oldest_ms, cutoff_ms), "milliseconds") if oldest_ms else None,
    )
    return Response(await run_in_executor(page.model_dump_json), media_type="application/json")


def _encode_heatmap(cell_seconds: np.ndarray, jpeg: bytes | None, draw_on_frame: bool, masks: Masks) -> bytes:
    if draw_on_frame and not jpeg:
        raise HTTPException(404, "the camera has no recent frame to draw on; omit `over`")
    default_size = heatmaps.COLUMNS * DEFAULT_CELL_SIZE, heatmaps.ROWS * DEFAULT_CELL_SIZE
    try:
        if jpeg and draw_on_frame:
            frame = draw_overlay(jpeg, max_size=MAX_IMAGE_SIZE, masks=masks).convert("RGBA")
            overlay = render_heatmap(cell_seconds, frame.size).convert("RGBA")
            return encode_image(Image.alpha_composite(frame, overlay), "PNG")
        width, height = read_frame_size(jpeg) if jpeg else default_size
    except FrameError as error:
        raise HTTPException(404, str(error)) from None
    scale = min(MAX_IMAGE_SIZE / max(width, height), 1)
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    return encode_image(render_heatmap(cell_seconds, size), "PNG")


def _describe_track(track: FinishedTrack, time_range: TimeRange) -> TrackRecord:
    return TrackRecord(
        track=track.id,
        label=track.label,
        since=time_range.format_time(track.since, "milliseconds"),
        until=time_range.format_time(track.until, "milliseconds"),
        duration=(track.until - track.since) / 1000,
        width=track.width,
        height=track.height,
        trail=[
            TrailPoint(time=time_range.format_time(track.since + offset_ms, "milliseconds"), x=x, y=y)
            for offset_ms, x, y in track.trail
        ],
    )


def _encode_trail_rows(camera_id: str, time_range: TimeRange, tracks: list[FinishedTrack]) -> bytes:
    rows = []
    for track in tracks:
        since, until = (time_range.format_time(time_ms, "milliseconds") for time_ms in (track.since, track.until))
        for offset_ms, x, y in track.trail:
            point_time = time_range.format_time(track.since + offset_ms, "milliseconds")
            rows.append((camera_id, track.id, since, until, point_time, x, y, track.width, track.height, track.label))
    return encode_csv_rows(rows)
