"""Events and their reviews as a CSV download."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping

from fastapi import Response
from fastapi.responses import StreamingResponse

from sammi.csv_text import escape_formulas
from sammi.event_types import TYPE_PREFIX
from sammi_services.api.csv_export import encode_csv_header, encode_csv_rows, make_download_headers
from sammi_services.api.dependencies import AppContext
from sammi_services.store.feed.alarms import Review, read_reviews
from sammi_services.store.feed.query import FeedEvent, Page

PAGE_SIZE = 500  # events per read from Redis, which bounds the memory of one export

_DATA_COLUMNS = (
    *("phase", "since", "label", "confidence", "zone", "line", "direction"),
    *("count", "cause", "reason", "duration"),
)
_REVIEW_COLUMNS = {"review": "verdict", "reviewed_by": "by", "reviewed_at": "at", "note": "note"}  # column -> field
_COLUMNS = ("time", "camera", "camera_name", "type", *_DATA_COLUMNS, *_REVIEW_COLUMNS, "id", "subject")

type PageReader = Callable[[str | None, int], Awaitable[Page]]  # of a cursor and a limit


async def make_events_csv_response(context: AppContext, read_page: PageReader, cursor: str | None) -> Response:
    """Return a streamed download of all the pages after `cursor`.

    Raises the errors of the first read. A later error aborts the connection, so a client never takes a partial file for
    a complete one.
    """
    first_page = await read_page(cursor, PAGE_SIZE)
    camera_names = {name: camera.config.name for name, camera in (await context.cameras.get_cameras()).items()}

    async def generate_chunks(page: Page) -> AsyncIterator[bytes]:
        yield encode_csv_header(_COLUMNS)
        while True:
            reviews = await read_reviews(context.store, page.events)
            yield encode_csv_rows(_build_row(event, reviews, camera_names) for event in page.events)
            if not page.has_more:
                return
            page = await read_page(page.next_cursor, PAGE_SIZE)

    return StreamingResponse(generate_chunks(first_page), 200, make_download_headers("events"), "text/csv")


def _build_row(feed_event: FeedEvent, reviews: Mapping[str, Review], camera_names: Mapping[str, str]) -> list[object]:
    event = feed_event.event
    data, review = event["data"], reviews.get(event["id"])
    cells = (
        *(event["time"], data["camera"], camera_names.get(data["camera"]), event["type"].removeprefix(TYPE_PREFIX)),
        *map(data.get, _DATA_COLUMNS),
        *(review and getattr(review, field) for field in _REVIEW_COLUMNS.values()),
        *(event["id"], event["subject"]),
    )
    return [escape_formulas(cell) if isinstance(cell, str) else cell for cell in cells]
