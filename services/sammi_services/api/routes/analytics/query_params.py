"""The parameters of every analytics query: a time range, a time zone and cameras."""

import time
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, NamedTuple
from zoneinfo import ZoneInfo

from fastapi import Depends, Query, Request

from sammi.config.camera import CameraConfig
from sammi.config.rules import RuleSettings
from sammi_services.api.dependencies import AppContext
from sammi_services.api.errors import make_not_found_error, make_validation_error, validate_body
from sammi_services.api.parameters import (
    GENERATION_WITHOUT_CAMERA_MESSAGE,
    QueryDatetime,
    find_unknown_parameters,
    to_epoch_ms,
)
from sammi_services.store.analytics.settings import DAY_MS
from sammi_services.store.analytics.time_series import read_series_names
from sammi_services.store.generations import select_generations

# A query outside these limits gets 422.
VALID_YEARS = range(2000, 2200)
MAX_RANGE_DAYS = 3700

_ALLOWED_PARAMETERS = {
    "since",
    "until",
    "timezone",
    "camera",
    "format",
    "interval",
    "line",
    "zone",
    "over",
    "limit",
    "cursor",
    "generation",
}
_SERIES_PARAMETERS = {"tag", "sum"}  # allowed only on the routes that return time series
_SERIES_ROUTE_NAMES = {"get_line_series", "get_zone_series", "get_activity_series"}
_TIME_FORMAT = "ISO 8601. A date, or a time with no offset, is interpreted in `timezone`."


class TimeRange(NamedTuple):
    """A query's time range and time zone. Times are milliseconds since 1970."""

    since_ms: int
    until_ms: int
    zone: ZoneInfo
    now_ms: int

    def format_time(self, time_ms: int, timespec: str = "seconds") -> str:
        """Return `time_ms` as RFC 3339 in `zone`, with the precision `timespec`."""
        return datetime.fromtimestamp(time_ms / 1000, self.zone).isoformat(timespec=timespec).replace("+00:00", "Z")


async def _parse_time_range(
    request: Request,
    since: Annotated[
        QueryDatetime | None, Query(description=f"{_TIME_FORMAT} By default, a day before `until`.")
    ] = None,
    until: Annotated[QueryDatetime | None, Query(description=f"{_TIME_FORMAT} By default, now.")] = None,
    timezone: Annotated[str, Query(max_length=64, description="An IANA name, such as Europe/Oslo.")] = "UTC",
) -> TimeRange:
    # Ignoring a misspelt parameter would return a plausible but incorrect result.
    extra_names = _SERIES_PARAMETERS if request.scope["route"].name in _SERIES_ROUTE_NAMES else set()
    if unknown_names := find_unknown_parameters(request, _ALLOWED_PARAMETERS | extra_names):
        raise make_validation_error(min(unknown_names), "unknown parameter")
    zone = ZoneInfo(validate_body(RuleSettings, {"timezone": timezone}).timezone)
    now_ms = round(time.time() * 1000)
    until_ms = now_ms if until is None else _convert_bound("until", until, zone)
    since_ms = until_ms - DAY_MS if since is None else _convert_bound("since", since, zone)
    if since_ms >= until_ms:
        raise make_validation_error("since", "must be before " + ("`until`" if until else "now, unless `until` is set"))
    if until_ms - since_ms > MAX_RANGE_DAYS * DAY_MS:
        raise make_validation_error("since", f"a query covers at most {MAX_RANGE_DAYS} days")
    return TimeRange(since_ms, until_ms, zone, now_ms)


TimeRangeDep = Annotated[TimeRange, Depends(_parse_time_range)]


def _convert_bound(parameter: str, value: datetime, zone: ZoneInfo) -> int:
    if value.year not in VALID_YEARS:
        message = f"the year must be from {VALID_YEARS[0]} to {VALID_YEARS[-1]}, got {value.year}"
        raise make_validation_error(parameter, message)
    return to_epoch_ms(value.replace(tzinfo=value.tzinfo or zone))


class CameraHistory(NamedTuple):
    """One generation of a camera."""

    history_id: str  # identifies the generation's analytics in the store
    config: CameraConfig | None  # None for a deleted camera


async def find_camera_histories(
    context: AppContext, camera_ids: Sequence[str], generation: int | None
) -> dict[str, CameraHistory]:
    """Return the history of each of `camera_ids`, or of every camera if it is empty.

    Raises HTTPException with 404 if a camera neither exists nor has stored counts, and RequestValidationError if
    `generation` is set without `camera_ids`.
    """
    if generation and not camera_ids:
        raise make_validation_error("generation", GENERATION_WITHOUT_CAMERA_MESSAGE)
    cameras = await context.cameras.get_cameras()
    latest_generations = await select_generations(context.cameras, dict.fromkeys(camera_ids or cameras))
    generations = latest_generations
    if generation:
        generations = await select_generations(context.cameras, latest_generations, generation)
    histories = {}
    for camera_id, selected in generations.items():
        is_current = camera_id in cameras and selected == latest_generations[camera_id]
        histories[camera_id] = CameraHistory(selected.history_id, cameras[camera_id].config if is_current else None)
    deleted_history_ids = [history.history_id for history in histories.values() if not history.config]
    if not all(await read_series_names(context.store, deleted_history_ids, "camera")):
        raise make_not_found_error("camera")
    return histories
