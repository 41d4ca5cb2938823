"""Time series of line crossings, zone occupancy and dwell time, and camera activity."""

import json
from collections.abc import Sequence
from datetime import timedelta
from itertools import pairwise
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from fastapi import APIRouter, Depends, Query, Response
from pydantic import BaseModel, Field

from sammi.config.camera import CameraConfig, CameraId, Tag
from sammi.csv_text import escape_formulas
from sammi_services.api.authorization import ScopeDep
from sammi_services.api.csv_export import CSV_RESPONSES, encode_csv_rows, make_csv_response
from sammi_services.api.dependencies import ContextDep, StoreDep
from sammi_services.api.errors import describe_errors, make_validation_error
from sammi_services.api.executor import run_in_executor
from sammi_services.api.parameters import GenerationNumber
from sammi_services.api.routes.analytics.query_params import (
    CameraHistory,
    TimeRange,
    TimeRangeDep,
    find_camera_histories,
)
from sammi_services.api.routes.analytics.time_buckets import Interval, compute_bucket_edges, get_nominal_duration
from sammi_services.store.analytics.settings import DAY_MS, MINUTE_MS, QUARTER_HOUR_MS, get_analytics_settings
from sammi_services.store.analytics.shape_index import Shape, ShapeIndex, read_indexes, update_index
from sammi_services.store.analytics.time_series import (
    Chunk,
    Series,
    SeriesType,
    get_chunk_starts,
    read_chunks,
    read_series_names,
    sum_chunks,
)
from sammi_services.store.connection import Store

# A query that exceeds one of these limits gets 422.
MAX_INTERVALS = 10_000  # per series; allows a year at 1h
INTERVAL_COUNT_TOLERANCE = 100  # added to MAX_INTERVALS, which allows a week at 1m
MAX_POINTS = 200_000  # in all series
MAX_CHUNK_READS = 20_000  # allows a year of 800 series

SUM_LABEL = "*"  # the camera, line and zone of a summed series

router = APIRouter(prefix="/v1/analytics", tags=["analytics"], responses=CSV_RESPONSES | describe_errors(404))


class Point(BaseModel):
    start: str
    end: str
    observed: float = Field(description="Seconds for which frames were analysed. If 0, the counts are not meaningful.")


class LinePoint(Point):
    left: int
    right: int


class ZonePoint(Point):
    mean_occupancy: float | None = Field(description="The mean over the observed seconds.")
    max_occupancy: int
    occupied: float = Field(description="Seconds with an occupancy above 0.")
    visits: int = Field(description="Visits that ended in the interval.")
    mean_dwell: float | None = Field(description="The mean duration of those visits, in seconds.")
    max_dwell: float | None


class ActivityPoint(Point):
    tracks: int = Field(description="Tracks that finished in the interval.")


class LineSeries(BaseModel):
    camera: str
    line: str
    points: list[LinePoint]


class ZoneSeries(BaseModel):
    camera: str
    zone: str
    points: list[ZonePoint]


class ActivitySeries(BaseModel):
    camera: str
    points: list[ActivityPoint]


class Report[SeriesModel](BaseModel):
    interval: Interval
    timezone: str
    since: str = Field(description="The requested range is extended to complete intervals.")
    until: str
    series: list[SeriesModel]


_POINT_MODELS: dict[SeriesType, type[Point]] = {"line": LinePoint, "zone": ZonePoint, "camera": ActivityPoint}


class AnalyticsQuery(NamedTuple):
    time_range: TimeRange
    cameras: dict[str, CameraHistory]
    interval: Interval
    format: str
    is_summed: bool
    resolution_ms: int  # of the stored rows to read
    edges_ms: np.ndarray  # of the buckets
    bucket_bounds: list[tuple[str, str]]  # each bucket's formatted start and end


async def _parse_query(
    context: ContextDep,
    scope: ScopeDep,
    time_range: TimeRangeDep,
    camera: Annotated[list[CameraId] | None, Query(max_length=1000, description="By default, all.")] = None,
    tag: Annotated[list[Tag] | None, Query(max_length=100, description="Only cameras with one of these tags.")] = None,
    is_summed: Annotated[bool, Query(alias="sum", description="Return one series, the sum of the others.")] = False,
    interval: Interval = "1h",
    format: Literal["json", "csv"] = "json",
    generation: GenerationNumber = None,
) -> AnalyticsQuery:
    interval_ms = get_nominal_duration(interval) // timedelta(milliseconds=1)
    resolution_ms = MINUTE_MS if interval_ms < QUARTER_HOUR_MS else QUARTER_HOUR_MS
    fine_days = get_analytics_settings().fine_days
    if resolution_ms == MINUTE_MS and time_range.since_ms < (time_range.now_ms // DAY_MS - fine_days) * DAY_MS:
        message = f"counts older than {fine_days} days are stored per quarter-hour; use 15m or longer"
        raise make_validation_error("interval", message)
    if (time_range.until_ms - time_range.since_ms) / interval_ms > MAX_INTERVALS + INTERVAL_COUNT_TOLERANCE:
        message = f"the query has over {MAX_INTERVALS} intervals; use a longer interval or narrow since/until"
        raise make_validation_error("interval", message)
    edges_ms, bucket_bounds = await run_in_executor(_compute_buckets, time_range, interval)
    cameras = scope.filter_cameras(await find_camera_histories(context, camera or (), generation))
    if tag:
        tags_by_camera = await context.tags.get_tags()
        cameras = {name: history for name, history in cameras.items() if set(tag) & set(tags_by_camera.get(name, ()))}
    return AnalyticsQuery(time_range, cameras, interval, format, is_summed, resolution_ms, edges_ms, bucket_bounds)


QueryDep = Annotated[AnalyticsQuery, Depends(_parse_query)]
ShapeNames = Annotated[list[str] | None, Query(description="Only those with these names.")]


@router.get("/lines", operation_id="line_counts_v1_analytics_lines_get", response_model=Report[LineSeries])
async def get_line_series(store: StoreDep, query: QueryDep, line: ShapeNames = None) -> Response:
    """Return the crossings of each line in each direction, including those that emitted no event."""
    return await _run_query(store, query, "line", line)


@router.get("/zones", operation_id="zone_counts_v1_analytics_zones_get", response_model=Report[ZoneSeries])
async def get_zone_series(store: StoreDep, query: QueryDep, zone: ShapeNames = None) -> Response:
    """Return the occupancy and dwell time of each zone."""
    return await _run_query(store, query, "zone", zone)


@router.get("/activity", operation_id="activity_v1_analytics_activity_get", response_model=Report[ActivitySeries])
async def get_activity_series(store: StoreDep, query: QueryDep) -> Response:
    """Return each camera's observed seconds and number of finished tracks."""
    return await _run_query(store, query, "camera", None)


async def _run_query(
    store: Store, query: AnalyticsQuery, series_type: SeriesType, shape_names: Sequence[str] | None
) -> Response:
    resolution_ms, since_ms, until_ms = query.resolution_ms, int(query.edges_ms[0]), int(query.edges_ms[-1])
    history_ids = [history.history_id for history in query.cameras.values()]
    last_minutes_by_camera = await read_series_names(store, history_ids, series_type)
    shape_indexes = await read_indexes(store, history_ids)
    selected_series = []  # camera ID, shape name, shape, and the end time of its stored rows
    for (camera_id, history), last_minutes, shape_index in zip(
        query.cameras.items(), last_minutes_by_camera, shape_indexes, strict=True
    ):
        for name, shape in _list_shapes(history.config, series_type, shape_index, last_minutes, since_ms).items():
            if not shape_names or name in shape_names:
                end_ms = min(until_ms, last_minutes.get(shape.series, 0) + MINUTE_MS)
                selected_series.append((camera_id, name, shape, end_ms))
    _check_query_size(
        point_count=len(selected_series) * len(query.bucket_bounds),
        chunk_count=sum(len(get_chunk_starts(resolution_ms, since_ms, end_ms)) for *_, end_ms in selected_series),
    )
    encoded_series, summands = [], []
    for camera_id, name, shape, end_ms in selected_series:
        history_id, series = query.cameras[camera_id].history_id, Series(series_type, shape.series)
        chunks = await read_chunks(store, history_id, series, resolution_ms, since_ms, end_ms)
        totals = await run_in_executor(_sum_buckets, query, series_type, chunks, shape.reversed)
        if query.is_summed:
            summands.append(totals)
        else:
            values = _compute_column_values(totals)
            encoded_series.append(await run_in_executor(_encode_series, query, series_type, camera_id, name, values))
    if summands:
        values = await run_in_executor(_sum_series, summands)
        encoded_series.append(await run_in_executor(_encode_series, query, series_type, SUM_LABEL, SUM_LABEL, values))
    return _make_report_response(query, series_type, encoded_series)


def _check_query_size(point_count: int, chunk_count: int) -> None:
    if point_count > MAX_POINTS:
        message = f"the query returns over {MAX_POINTS} points; select fewer cameras or a longer interval"
        raise make_validation_error("camera", message)
    if chunk_count > MAX_CHUNK_READS:
        message = f"the query reads over {MAX_CHUNK_READS} chunks; select fewer cameras or narrow since/until"
        raise make_validation_error("camera", message)


def _make_report_response(query: AnalyticsQuery, series_type: SeriesType, encoded_series: list[bytes]) -> Response:
    if query.format == "csv":
        columns = [*dict.fromkeys(["camera", series_type]), *_POINT_MODELS[series_type].model_fields]
        return make_csv_response("activity" if series_type == "camera" else f"{series_type}s", columns, encoded_series)
    header = {
        "interval": query.interval,
        "timezone": query.time_range.zone.key,
        "since": query.bucket_bounds[0][0],
        "until": query.bucket_bounds[-1][1],
    }
    # The series are encoded separately because one large json.dumps call would hold the GIL and stall the event loop.
    body = b'%s,"series":[%s]}' % (_encode_json(header)[:-1], b",".join(encoded_series))
    return Response(body, media_type="application/json")


def _list_shapes(
    config: CameraConfig | None, series_type: SeriesType, index: ShapeIndex, last_minutes: dict[str, int], since_ms: int
) -> dict[str, Shape]:
    """Return the configured shapes by name, then the deleted ones that have counts from `since_ms` on."""
    # The worker may not have indexed the latest edit yet.
    shapes = (update_index(index, config) if config else index).get(series_type, {})
    indexed_series = {shape.series for shape in shapes.values()}
    shapes = {name: Shape(name, []) for name in last_minutes if name not in indexed_series} | shapes
    names_with_counts = sorted(name for name, shape in shapes.items() if last_minutes.get(shape.series, -1) >= since_ms)
    names = (*_list_configured_names(config, series_type), *names_with_counts)
    return {name: shapes.get(name) or Shape(name, []) for name in names}


def _list_configured_names(config: CameraConfig | None, series_type: SeriesType) -> list[str]:
    if series_type == "camera":
        return [""]
    return [shape.name for shape in (config.lines if series_type == "line" else config.zones)] if config else []


def _compute_buckets(time_range: TimeRange, interval: Interval) -> tuple[np.ndarray, list[tuple[str, str]]]:
    edges_ms = compute_bucket_edges(time_range.since_ms, time_range.until_ms, interval, time_range.zone)
    return np.array(edges_ms), list(pairwise(map(time_range.format_time, edges_ms)))


def _sum_buckets(
    query: AnalyticsQuery, series_type: SeriesType, chunks: list[Chunk], is_reversed: bool
) -> dict[str, np.ndarray]:
    totals = sum_chunks(chunks, series_type, query.resolution_ms, query.edges_ms)
    return totals | {"left": totals["right"], "right": totals["left"]} if is_reversed else totals


def _sum_series(summands: list[dict[str, np.ndarray]]) -> dict[str, list[Any]]:
    """Return the column values of the sum. A maximum is that of any one series, and `observed` is their mean."""
    stacked = {name: np.stack([totals[name] for totals in summands]) for name in summands[0]}
    totals = {name: rows.max(axis=0) if name.startswith("max_") else rows.sum(axis=0) for name, rows in stacked.items()}
    values = _compute_column_values(totals | {"observed": stacked["observed"].mean(axis=0).round()})
    if "presence" in stacked:  # each zone's mean is over its own observed time
        mean_sums = (stacked["presence"] / np.maximum(stacked["observed"], 1)).sum(axis=0)
        values["mean_occupancy"] = _divide_or_none(mean_sums, totals["observed"] > 0, 4)
    return values


def _encode_series(
    query: AnalyticsQuery, series_type: SeriesType, camera_id: str, shape_name: str, values: dict[str, list[Any]]
) -> bytes:
    labels = {"camera": camera_id} if series_type == "camera" else {"camera": camera_id, series_type: shape_name}
    columns = list(_POINT_MODELS[series_type].model_fields)
    rows = zip(*zip(*query.bucket_bounds, strict=True), *(values[name] for name in columns[2:]), strict=True)
    if query.format == "csv":
        label_cells = tuple(map(escape_formulas, labels.values()))
        return encode_csv_rows(label_cells + row for row in rows)
    return _encode_json({**labels, "points": [dict(zip(columns, row, strict=True)) for row in rows]})


def _compute_column_values(totals: dict[str, np.ndarray]) -> dict[str, list[Any]]:
    """Return each field's value per bucket. Durations are converted from milliseconds to seconds."""
    values = {name: total.tolist() for name, total in totals.items()}
    values["observed"] = (totals["observed"] / 1000).tolist()
    if "visits" in totals:
        values["occupied"] = (totals["occupied"] / 1000).tolist()
        values["mean_occupancy"] = _divide_or_none(totals["presence"], totals["observed"], 4)
        values["mean_dwell"] = _divide_or_none(totals["dwell"], 1000 * totals["visits"], 3)
        values["max_dwell"] = _divide_or_none(totals["max_dwell"], 1000 * (totals["visits"] > 0), 3)
    return values


def _divide_or_none(numerators: np.ndarray, denominators: np.ndarray, digits: int) -> list[float | None]:
    ratios = (numerators / np.maximum(denominators, 1)).round(digits).tolist()
    return [ratio if denominator else None for ratio, denominator in zip(ratios, denominators.tolist(), strict=True)]


def _encode_json(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()
