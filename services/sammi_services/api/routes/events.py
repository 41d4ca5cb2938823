"""/v1/events and /v1/alarms"""

import json
from collections.abc import AsyncGenerator
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.responses import JSONResponse
from fastapi.sse import format_sse_event
from pydantic import BaseModel, Field

from sammi_services.api.auth import Caller, CurrentCaller
from sammi_services.api.authorization import ScopeDep, resolve_scope
from sammi_services.api.csv_export import CSV_RESPONSES
from sammi_services.api.dependencies import AppContext, ContextDep, StoreDep
from sammi_services.api.errors import describe_errors, make_validation_error
from sammi_services.api.event_export import make_events_csv_response
from sammi_services.api.event_filters import EventFilterDep, SelectionDep, resolve_filter
from sammi_services.api.lookups import get_episode_or_404
from sammi_services.api.openapi import CloudEvent
from sammi_services.api.parameters import (
    GENERATION_WITHOUT_CAMERA_MESSAGE,
    GenerationNumber,
    QueryDatetime,
    find_unknown_parameters,
    to_epoch_ms,
)
from sammi_services.api.sse import STREAM_RESPONSES, EventStreamResponse, encode_event
from sammi_services.store.connection import Store
from sammi_services.store.feed.alarm_queue import read_alarm_queue
from sammi_services.store.feed.alarms import Review, ReviewEntry, read_open_events, read_review_history, read_reviews
from sammi_services.store.feed.event_filter import REVIEW_TYPE, EventFilter, Selection
from sammi_services.store.feed.query import (
    CURSOR_PATTERN,
    CursorExpiredError,
    FeedEvent,
    Page,
    parse_cursor,
    read_feed_head,
    read_page,
)
from sammi_services.store.generations import select_generations

router = APIRouter(prefix="/v1", tags=["events"])

Cursor = Annotated[str | None, Query(pattern=CURSOR_PATTERN, description="The `next` or `head` of a response.")]
Reviews = Annotated[dict[str, Review], Field(description="By event ID, for the events that have a review.")]
HeadCursor = Annotated[str, Field(description="The end of the feed. A stream from here returns every newer event.")]
EarlierCameraIds = Annotated[
    list[str], Field(description="IDs of the events whose camera ID now names another camera.")
]
ReviewState = Literal["unreviewed", "acknowledged", "false_alarm"]

_EXPIRED_RESPONSES = describe_errors(cursor_expired="Events after the cursor were deleted. Resume from `oldest`.")


class EventPage(BaseModel):
    events: list[CloudEvent]
    next: str = Field(description="The cursor of the next page. With `order=oldest`, it also returns future events.")
    more: bool = Field(description="Whether to request the next page immediately.")
    head: HeadCursor
    reviews: Reviews
    from_earlier_camera: EarlierCameraIds


class Alarms(BaseModel):
    alarms: list[CloudEvent]
    head: HeadCursor
    reviews: Reviews


class AlarmQueue(BaseModel):
    alarms: list[CloudEvent] = Field(description="The start events of the newest alarms, newest first.")
    total: int = Field(description="The number of unreviewed alarms, including those beyond `limit`.")
    head: HeadCursor
    from_earlier_camera: EarlierCameraIds


class EventDetail(BaseModel):
    event: CloudEvent
    cursor: str
    review: Review | None = Field(description="The latest review, unless it was withdrawn.")
    review_history: list[ReviewEntry] = Field(description="Every review, withdrawal and dismissal, oldest first.")
    from_earlier_camera: bool = Field(description="Whether its camera ID now names another camera.")
    open: bool = Field(description="Whether its subject has started and not ended.")
    related: list[CloudEvent] = Field(description="Its subject's start, itself, and its subject's latest event.")


@router.get(
    "/events",
    operation_id="list_events_v1_events_get",
    response_model=EventPage,
    responses=CSV_RESPONSES | _EXPIRED_RESPONSES,
)
async def list_events(
    context: ContextDep,
    selection: SelectionDep,
    since: Annotated[QueryDatetime | None, Query(description="Inclusive: RFC 3339, or seconds since 1970.")] = None,
    until: Annotated[QueryDatetime | None, Query(description="Exclusive, in the same formats as `since`.")] = None,
    order: Literal["oldest", "newest"] = "oldest",
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    cursor: Cursor = None,
    generation: GenerationNumber = None,
    review: Annotated[list[ReviewState] | None, Query(description="Only this state. Repeat it for more.")] = None,
    format: Annotated[Literal["json", "csv"], Query(description="A CSV file has all the pages.")] = "json",
) -> Response:
    """Return a page of events. For the next page, repeat the request with `next` as `cursor`."""
    since_ms, until_ms = (None if bound is None else to_epoch_ms(bound) for bound in (since, until))
    if generation and selection.cameras is None:
        raise make_validation_error("generation", GENERATION_WITHOUT_CAMERA_MESSAGE)
    cursor_ranges = {}
    # A subscriber that polls from a cursor must also receive the last events of a camera that was replaced.
    if selection.cameras and (generation or order == "newest" or not cursor):
        generations = await select_generations(context.cameras, selection.cameras, generation)
        cursor_ranges = {
            camera_id: (selected.start.cursor, selected.end.cursor) for camera_id, selected in generations.items()
        }
    filter_events = partial(_filter_by_review, context.store, review) if review else None

    async def read_matching_page(page_cursor: str | None, page_size: int) -> Page:
        bounds = since_ms, until_ms, cursor_ranges
        return await read_page(
            context.store, selection, page_cursor, page_size, order == "newest", *bounds, filter_events
        )

    if format == "csv":
        if selection.includes_reviews:
            raise make_validation_error("reviews", "requires format=json; a CSV row includes its event's review")
        return await make_events_csv_response(context, read_matching_page, cursor)
    page = await read_matching_page(cursor, limit)
    return await _make_list_response(
        context.store,
        "events",
        page.events,
        next=page.next_cursor,
        more=page.has_more,
        head=page.head,
        from_earlier_camera=await _find_earlier_camera_events(context, page.events),
    )


@router.get("/alarms", operation_id="list_alarms_v1_alarms_get", response_model=Alarms)
async def list_alarms(store: StoreDep, selection: SelectionDep) -> Response:
    """Return the latest event of each subject that has started and not ended, newest first."""
    open_events, head_cursor = await read_open_events(store)
    alarms = [feed_event for feed_event in open_events if selection.matches(feed_event.event)]
    return await _make_list_response(store, "alarms", alarms, head=head_cursor)


@router.get("/alarms/queue", operation_id="get_alarm_queue_v1_alarms_queue_get")
async def get_alarm_queue(
    context: ContextDep, scope: ScopeDep, request: Request, limit: Annotated[int, Query(ge=1, le=1000)] = 100
) -> AlarmQueue:
    """Return the alarms that have no review, whether or not they have ended."""
    if unknown_names := find_unknown_parameters(request, {"limit"}):
        raise make_validation_error(unknown_names[0], "unknown parameter; to filter, use /v1/events?review=unreviewed")
    if scope.camera_ids is None:
        page = await read_alarm_queue(context.store, limit)
    else:
        page = await context.queue_filter.read_page(scope.camera_ids, limit)
    return AlarmQueue(
        alarms=[alarm.event for alarm in page.alarms],
        total=page.total,
        head=page.head,
        from_earlier_camera=await _find_earlier_camera_events(context, page.alarms),
    )


@router.get(
    "/events/stream",
    operation_id="stream_events_v1_events_stream_get",
    response_class=Response,
    responses=STREAM_RESPONSES | _EXPIRED_RESPONSES,
)
async def stream_events(
    request: Request,
    context: ContextDep,
    caller: CurrentCaller,
    event_filter: EventFilterDep,
    cursor: Cursor = None,
    last_event_id: Annotated[str | None, Header(pattern=CURSOR_PATTERN, description="Overrides `cursor`.")] = None,
) -> Response:
    """Return server-sent events, starting after the cursor or, without one, from now."""
    cursor = last_event_id or cursor
    if cursor:
        await read_page(context.store, cursor=cursor, limit=1)  # a 410 must be raised before the response starts
    cursor = cursor or await read_feed_head(context.store)
    return EventStreamResponse(context, request, _generate_messages(context, caller, event_filter, cursor))


@router.get("/events/{event}", operation_id="get_event_v1_events__event__get", responses=describe_errors(404))
async def get_event(context: ContextDep, event: str) -> EventDetail:
    """Return the event with its reviews and related events."""
    episode = await get_episode_or_404(context.store, event)
    requested = episode.requested
    return EventDetail(
        event=requested.event,
        cursor=requested.cursor,
        review=(await read_reviews(context.store, [requested])).get(event),
        review_history=await read_review_history(context.store, requested.event),
        from_earlier_camera=bool(await _find_earlier_camera_events(context, [requested])),
        open=episode.is_open,
        related=[feed_event.event for feed_event in episode.related],
    )


async def _filter_by_review(store: Store, states: list[ReviewState], events: list[FeedEvent]) -> list[FeedEvent]:
    verdicts = {event_id: review.verdict for event_id, review in (await read_reviews(store, events)).items()}
    return [feed_event for feed_event in events if verdicts.get(feed_event.event["id"], "unreviewed") in states]


async def _find_earlier_camera_events(context: AppContext, events: list[FeedEvent]) -> list[str]:
    """Return the IDs of the events from a deleted camera whose ID has since been reused."""
    camera_ids = [feed_event.event["data"]["camera"] for feed_event in events]
    latest_generations = await select_generations(context.cameras, set(camera_ids))
    return [
        feed_event.event["id"]
        for feed_event, camera_id in zip(events, camera_ids, strict=True)
        if parse_cursor(feed_event.cursor) <= parse_cursor(latest_generations[camera_id].start.cursor)
    ]


async def _make_list_response(store: Store, list_name: str, events: list[FeedEvent], **fields: Any) -> Response:
    """Return `events`, `fields` and the events' reviews. The stored JSON is copied, which avoids re-encoding it."""
    reviews = await read_reviews(store, events)
    fields["reviews"] = {event_id: review.model_dump() for event_id, review in reviews.items()}
    prefix = b'{"%s":[%s],' % (list_name.encode(), b",".join(feed_event.text for feed_event in events))
    return Response(prefix + json.dumps(fields, separators=(",", ":")).encode()[1:], media_type=JSONResponse.media_type)


async def _generate_messages(
    context: AppContext, caller: Caller, event_filter: EventFilter, cursor: str
) -> AsyncGenerator[bytes]:
    """Yield SSE messages for the events after `cursor`."""
    broadcaster = context.broadcaster
    last_sent_id = ""

    async def resolve_selection() -> Selection:  # for each batch, since cameras can be retagged
        scope = await resolve_scope(context, caller)
        return scope.restrict_selection(await resolve_filter(context, event_filter))

    while True:
        events = broadcaster.get_events_after(cursor)
        if events is None:
            try:
                page = await read_page(context.store, await resolve_selection(), cursor)
            except CursorExpiredError as error:
                body = json.dumps({"detail": str(error), "oldest": error.oldest_cursor})
                yield format_sse_event(event="expired", data_str=body)
                return
            events, cursor, is_idle = page.events, page.next_cursor, not page.has_more and page.next_cursor == cursor
        elif not (is_idle := not events):
            cursor, selection = events[-1].cursor, await resolve_selection()
            events = [feed_event for feed_event in events if selection.matches(feed_event.event)]
        messages = list(map(_encode_message, events))
        last_sent_id = events[-1].cursor if events else last_sent_id
        # Advance Last-Event-ID past the events that the filter excluded, so that it does not expire.
        if is_idle and last_sent_id != cursor:
            messages.append(format_sse_event(id=cursor))
            last_sent_id = cursor
        yield b"".join(messages)
        if is_idle and not broadcaster.get_events_after(cursor):
            await broadcaster.wait_for_update()


def _encode_message(feed_event: FeedEvent) -> bytes:
    if feed_event.event["type"] == REVIEW_TYPE:
        return format_sse_event(event="review", id=feed_event.cursor, data_str=json.dumps(feed_event.event["data"]))
    return encode_event(feed_event.cursor, feed_event.text)
