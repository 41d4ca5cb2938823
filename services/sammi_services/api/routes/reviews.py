"""/v1/events/ID/review and /v1/events/ID/dismiss"""

import time
from typing import Annotated

from fastapi import APIRouter, Header, HTTPException, Response
from pydantic import BaseModel, ConfigDict, Field

from sammi.event_types import OPEN_CANDIDATE_TYPES, TYPE_PREFIX
from sammi.timestamps import format_timestamp
from sammi_services.api.auditing import AuditDep
from sammi_services.api.auth import CurrentCaller
from sammi_services.api.dependencies import StoreDep
from sammi_services.api.errors import describe_errors, make_not_found_error
from sammi_services.api.lookups import get_episode_or_404
from sammi_services.api.suppressions import remember_false_alarm, set_suppression
from sammi_services.store.connection import Store
from sammi_services.store.dismissals import Dismissal, request_dismissal
from sammi_services.store.feed.alarms import (
    AlreadyReviewedError,
    Episode,
    Review,
    ReviewEntry,
    ReviewHistoryFullError,
    Verdict,
    append_review,
    build_review,
    read_reviews,
)

router = APIRouter(prefix="/v1", tags=["events"])

_REVIEW_ERRORS = describe_errors(404, conflict="The event's review history has reached its size limit.")


class NewDismissal(BaseModel):
    model_config = ConfigDict(extra="forbid")

    note: str = Field("", max_length=1000)


class NewReview(NewDismissal):
    verdict: Verdict
    suppress: bool | None = Field(
        None,
        description="With `false_alarm`: whether the same object there raises no more alarms. "
        "Null means true, except that a repeated verdict changes nothing.",
    )


@router.put(
    "/events/{event}/review",
    operation_id="review_event_v1_events__event__review_put",
    responses=_REVIEW_ERRORS | describe_errors(stale_edit="`If-None-Match` is `*`, and the event has a review."),
)
async def review_event(
    store: StoreDep,
    caller: CurrentCaller,
    audit: AuditDep,
    event: str,
    body: NewReview,
    if_none_match: Annotated[str | None, Header(description="`*` applies it only to an unreviewed event.")] = None,
) -> Review:
    """Acknowledge every event of this event's subject, or mark them as a false alarm. Viewers are allowed to."""
    episode = await get_episode_or_404(store, event)
    entry = ReviewEntry(action=body.verdict, note=body.note, by=caller.name, at=format_timestamp(time.time()))
    alarm = episode.requested.event
    previous = (await read_reviews(store, [episode.requested])).get(alarm["id"])
    await _append_entry(store, episode, entry, requires_unreviewed=if_none_match == "*")
    if body.verdict != "false_alarm" or body.suppress is False:
        await set_suppression(store, alarm["data"]["camera"], alarm["subject"], None)
    elif body.suppress or not previous or previous.verdict != "false_alarm":  # editing a note must not renew it
        await remember_false_alarm(store, alarm, caller.name)
    audit.set_values({"verdict": previous and previous.verdict}, {"verdict": body.verdict})
    return build_review(alarm, entry)


@router.delete(
    "/events/{event}/review",
    operation_id="withdraw_review_v1_events__event__review_delete",
    status_code=204,
    responses=_REVIEW_ERRORS,
)
async def withdraw_review(store: StoreDep, caller: CurrentCaller, event: str) -> None:
    """Mark the event as unreviewed, and delete its suppression. Its review history records the withdrawal."""
    entry = ReviewEntry(action="withdrawn", note="", by=caller.name, at=format_timestamp(time.time()))
    episode = await get_episode_or_404(store, event)
    await _append_entry(store, episode, entry)
    await set_suppression(store, episode.requested.event["data"]["camera"], episode.requested.event["subject"], None)


@router.post(
    "/events/{event}/dismiss",
    operation_id="dismiss_alarm_v1_events__event__dismiss_post",
    status_code=202,
    response_class=Response,
    responses=describe_errors(404, conflict="It is not an open alarm of an abandoned object, a vehicle or a person."),
)
async def dismiss_alarm(store: StoreDep, caller: CurrentCaller, event: str, body: NewDismissal | None = None) -> None:
    """End a stationary object's alarm: an `end` event with the reason `dismissed` follows. Viewers are allowed to."""
    episode, now = await get_episode_or_404(store, event), time.time()
    alarm = episode.requested.event
    if alarm["type"].removeprefix(TYPE_PREFIX) not in OPEN_CANDIDATE_TYPES:
        raise HTTPException(
            409, f"only {', '.join(OPEN_CANDIDATE_TYPES)} can be dismissed, not {alarm['type']}; review it"
        )
    if not episode.is_open:
        raise HTTPException(409, "the alarm has already ended")
    entry = ReviewEntry(action="dismissed", note=body.note if body else "", by=caller.name, at=format_timestamp(now))
    await _append_entry(store, episode, entry)
    await request_dismissal(store, Dismissal(alarm["data"]["camera"], alarm["subject"], now))


async def _append_entry(store: Store, episode: Episode, entry: ReviewEntry, requires_unreviewed: bool = False) -> None:
    try:
        if not await append_review(store, episode, entry, requires_unreviewed):
            raise make_not_found_error("event")
    except ReviewHistoryFullError as error:
        raise HTTPException(409, str(error)) from None
    except AlreadyReviewedError as error:
        raise HTTPException(412, str(error)) from None
