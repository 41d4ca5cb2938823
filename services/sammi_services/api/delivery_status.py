"""The delivery status of a feed subscription: a webhook, a notification channel or the MQTT publisher."""

import time
from typing import Any, Literal

from pydantic import BaseModel, Field

from sammi.timestamps import format_timestamp
from sammi_services.api.dependencies import AppContext
from sammi_services.api.event_filters import resolve_filter
from sammi_services.api.openapi import publish_as
from sammi_services.store import queues
from sammi_services.store.connection import Store
from sammi_services.store.feed.event_filter import EventFilter
from sammi_services.store.feed.query import CursorExpiredError, parse_cursor, read_page
from sammi_services.store.feed.subscribers import SubscriberTable
from sammi_services.store.feed.subscriptions import Progress


@publish_as("Delivery")
class DeliveryStatus(BaseModel):
    state: Literal["ok", "retrying", "stopped"]
    cursor: str = Field(description="Every event up to this cursor has been processed.")
    lag: float = Field(description="The age in seconds of the oldest pending event, or 0.")
    delivered: int
    last_delivery_at: str | None
    last_error: str | None
    last_error_at: str | None
    next_attempt_at: str | None


class DeliveryTest(BaseModel):
    delivered: bool
    error: str | None = Field(description="Why it was not delivered.")


async def run_delivery_test(
    store: Store, table: SubscriberTable[Any], job_name: str, subscriber_id: str, *arguments: Any
) -> DeliveryTest:
    """Run the test job `job_name` of the jobs package, and record its outcome as the subscriber's last."""
    if not await queues.count_replicas(store):
        return DeliveryTest(delivered=False, error="the jobs service is not running")
    function = f"{queues.JOBS_PACKAGE}.{job_name}"
    error = await queues.run_delivery_job(store, queues.RETRY_QUEUE, function, subscriber_id, *arguments)
    await table.record_test(store, subscriber_id, error)
    return DeliveryTest(delivered=not error, error=error)


async def read_delivery_status(context: AppContext, progress: Progress, event_filter: EventFilter) -> DeliveryStatus:
    """Return the status of the subscription that has `progress` and `event_filter`. Raises RedisUnavailableError."""
    selection, now = await resolve_filter(context, event_filter), time.time()
    try:
        page = await read_page(context.store, selection, progress.cursor, 1)
    except CursorExpiredError:
        page = await read_page(context.store, selection, None, 1)
    return DeliveryStatus(
        state="retrying" if progress.tries else "ok",
        cursor=progress.cursor,
        lag=round(max(now - parse_cursor(page.events[0].cursor)[0] / 1000, 0), 3) if page.events else 0,
        delivered=progress.delivered,
        last_delivery_at=format_timestamp(progress.delivered_at) if progress.delivered_at else None,
        last_error=progress.error or None,
        last_error_at=format_timestamp(progress.error_at) if progress.error_at else None,
        next_attempt_at=format_timestamp(progress.retry_at) if progress.retry_at > now else None,
    )
