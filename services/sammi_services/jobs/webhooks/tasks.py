"""The RQ job that tests a webhook, with the network and the certificate authorities of its real deliveries."""

import json
import time

from sammi.rules.event import Event
from sammi_services.jobs.webhooks.http_client import create_session, post_event
from sammi_services.store.connection import Store
from sammi_services.store.feed.query import START_CURSOR, FeedEvent
from sammi_services.store.feed.webhooks import WEBHOOKS


async def send_test_event(store: Store, webhook_id: str) -> str | None:
    """Posts a signed event of the type `sammi.test`. Returns None if it was accepted, and otherwise the cause."""
    if not (webhook := await WEBHOOKS.read(store, webhook_id)):
        return "the webhook was deleted"
    now = time.time()
    event = Event("sammi.test", "start", "test", f"test-{time.time_ns():016x}", 1, now, now, 1, 0, 0).to_dict()
    async with create_session() as session:
        failure = await post_event(session, webhook, FeedEvent(START_CURSOR, json.dumps(event).encode(), event))
    return failure.message if failure else None
