"""/v1/cameras/ID/suppressions and /v1/cameras/ID/false-alarm-rate"""

import time
from collections import Counter
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from sammi.event_types import ALARM_TYPES, TYPE_PREFIX
from sammi.timestamps import format_timestamp
from sammi_services.api.dependencies import StoreDep
from sammi_services.api.errors import describe_errors, make_not_found_error
from sammi_services.api.lookups import get_camera_or_404
from sammi_services.api.suppressions import set_suppression
from sammi_services.store.feed.alarms import read_reviews
from sammi_services.store.feed.append import parse_event_time
from sammi_services.store.feed.event_filter import Selection
from sammi_services.store.feed.query import read_page
from sammi_services.store.suppressions import list_suppressions

MAX_PAGES, PAGE_SIZE = 10, 500  # of the alarms that a rate covers; beyond them its period is shortened
_ALARM_STARTS = frozenset(f"{TYPE_PREFIX}{name}:start" for name in ALARM_TYPES)

router = APIRouter(prefix="/v1/cameras", tags=["tuning"], responses=describe_errors(404))


class SuppressionView(BaseModel):
    id: str = Field(description="The subject of the false alarm.")
    event: str = Field(description="The ID of the event that was reviewed.")
    type: str
    region: tuple[float, float, float, float] = Field(description="x, y, width and height, as fractions of the frame.")
    by: str
    created_at: str
    expires_at: str


class Suppressions(BaseModel):
    suppressions: list[SuppressionView]


class ReviewCounts(BaseModel):
    alarms: int
    reviewed: int
    false_alarms: int
    rate: float | None = Field(description="`false_alarms` over `reviewed`. Null if none is reviewed.")


class FalseAlarmRate(ReviewCounts):
    since: str = Field(description="Later than requested if the camera is newer, or has had over 5,000 alarms.")
    false_alarms_per_day: float = Field(description="Averaged over at least one day.")
    types: dict[str, ReviewCounts]


@router.get("/{camera}/suppressions", operation_id="list_suppressions")
async def list_camera_suppressions(store: StoreDep, camera: str) -> Suppressions:
    """Return the remembered false alarms that have not expired, newest first."""
    return Suppressions(
        suppressions=[
            SuppressionView(
                id=suppression.id,
                event=suppression.event_id,
                type=TYPE_PREFIX + suppression.event_type,
                region=suppression.region,
                by=suppression.created_by,
                created_at=format_timestamp(suppression.created_at),
                expires_at=format_timestamp(suppression.expires_at),
            )
            for suppression in reversed(list_suppressions((await get_camera_or_404(store, camera)).config))
        ]
    )


@router.delete(
    "/{camera}/suppressions/{suppression}",
    operation_id="delete_suppression",
    status_code=204,
    responses=describe_errors(409),
)
async def delete_suppression(store: StoreDep, camera: str, suppression: str) -> None:
    """Let this thing raise alarms again, at once if it is in view. The review stays. Viewers are allowed to."""
    if not await set_suppression(store, camera, suppression, None):
        raise make_not_found_error("suppression")


@router.get("/{camera}/false-alarm-rate", operation_id="get_false_alarm_rate")
async def get_false_alarm_rate(
    store: StoreDep, camera: str, days: Annotated[float, Query(gt=0, le=400, description="Up to now.")] = 7
) -> FalseAlarmRate:
    """Count the camera's retained alarms, and those of them that were reviewed and marked as false."""
    now_ms = round(1000 * time.time())
    since_ms = max(now_ms - round(days * 86_400_000), (await get_camera_or_404(store, camera)).created_at_ms)
    selection, cursor = Selection(frozenset([camera]), _ALARM_STARTS), None
    verdicts: dict[str, Counter[str | None]] = {}  # by event type
    for _ in range(MAX_PAGES):
        page = await read_page(store, selection, cursor, PAGE_SIZE, newest_first=True, since=since_ms)
        reviews, cursor = await read_reviews(store, page.events), page.next_cursor
        for feed_event in page.events:
            review = reviews.get(feed_event.event["id"])
            verdicts.setdefault(feed_event.event["type"], Counter())[review.verdict if review else None] += 1
        if not page.has_more:
            break
    if page.has_more and page.events:
        since_ms = parse_event_time(page.events[-1].event)
    total = _count_reviews(sum(verdicts.values(), Counter()))
    return FalseAlarmRate(
        **total.model_dump(),
        since=format_timestamp(since_ms / 1000),
        false_alarms_per_day=round(total.false_alarms / max((now_ms - since_ms) / 86_400_000, 1), 2),
        types={name: _count_reviews(counts) for name, counts in sorted(verdicts.items())},
    )


def _count_reviews(verdicts: Counter[str | None]) -> ReviewCounts:
    reviewed, false_alarms = verdicts.total() - verdicts[None], verdicts["false_alarm"]
    rate = round(false_alarms / reviewed, 3) if reviewed else None
    return ReviewCounts(alarms=verdicts.total(), reviewed=reviewed, false_alarms=false_alarms, rate=rate)
