import json

import pytest
from prometheus_client import REGISTRY

from sammi_services.store import keys
from sammi_services.store.feed.query import read_feed_head
from sammi_services.store.feed.subscriptions import get_lease_key, get_progress_key
from testkit.api_server import make_event
from testkit.http_endpoint import Endpoint
from testkit.polling import wait_until
from testkit.webhook_client import WebhookClient

pytestmark = pytest.mark.usefixtures("webhook_replicas")


def wait_for_state(client, state):
    wait_until(lambda: client.get_status()["state"] == state)


def test_state_is_ok_only_after_a_delivery_to_the_current_url(api_server):
    with Endpoint(lambda _: 422) as endpoint:
        client = WebhookClient(api_server, endpoint.url, attempts=1)
        assert client.get_status()["state"] == "untried"
        api_server.publish(make_event())
        wait_until(client.list_failures)
        assert client.get_status()["state"] == "failing"
        wait_until(lambda: REGISTRY.get_sample_value("sammi_webhook_failures") == 1)
        endpoint.get_status = lambda _: 204
        api_server.publish(make_event())
        wait_for_state(client, "ok")
    assert client.update_settings(name="renamed")["status"]["state"] == "ok"
    assert client.update_settings(url=f"{endpoint.url}/other")["status"]["state"] == "untried"


def test_410_disables_webhook_until_it_is_edited(api_server):
    with Endpoint(lambda _: 410) as endpoint:
        client = WebhookClient(api_server, endpoint.url, attempts=1, retry_for=0)
        events = api_server.publish(make_event())
        wait_for_state(client, "disabled")
        events += api_server.publish(make_event())
        wait_until(lambda: REGISTRY.get_sample_value("sammi_webhooks_retrying") == 1)
        assert (len(endpoint.requests), client.list_failures()) == (1, [])
        endpoint.get_status = lambda _: 204
        client.update_settings()
        wait_until(lambda: endpoint.accepted_events == events)
        wait_for_state(client, "ok")


def test_format_1_webhook_resumes_from_its_cursor(api_server):
    api_server.publish(make_event())
    cursor, expected = (
        api_server.call(read_feed_head(api_server.store)),
        api_server.publish(make_event(), make_event("hall")),
    )
    with Endpoint() as endpoint:
        record = {"version": 1, "id": "wh_1", "url": endpoint.url, "secret": "whsec_c2VjcmV0", "created_at": "2027"}
        progress = ("version", 1, "cursor", cursor, "delivered", 7, "delivered_at", 1, "tries", 3, "refusals", 2)
        writes = [
            ("HSET", get_progress_key("wh_1"), *progress),
            ("HSET", keys.build_feed_key("webhooks"), "wh_1", json.dumps(record)),
        ]
        api_server.call(api_server.store.durable.run(writes))
        wait_until(lambda: api_server.admin.get("/v1/webhooks/wh_1").json()["status"]["delivered"] == 9)
    webhook = api_server.admin.get("/v1/webhooks/wh_1").json()
    assert (endpoint.accepted_events, webhook["concurrency"], webhook["status"]["state"]) == (expected, 1, "ok")


def test_delivery_resumes_from_stored_progress_after_redis_loses_writes(api_server):
    def call_redis(*command):
        return api_server.call(api_server.store.durable.call(*command))

    with Endpoint() as endpoint:
        client = WebhookClient(api_server, endpoint.url)
        snapshot = call_redis("DUMP", get_progress_key(client.id))
        [published] = api_server.publish(make_event())
        wait_until(lambda: client.get_status()["cursor"] == api_server.call(read_feed_head(api_server.store)))
        call_redis("RESTORE", get_progress_key(client.id), 0, snapshot, "REPLACE")
        wait_until(lambda: endpoint.accepted_events == [published, published])


def test_lease_of_dead_replica_expires_after_backward_clock_step(api_server):
    with Endpoint(lambda _: 204) as endpoint:
        client = WebhookClient(api_server, endpoint.url, paused=True)
        # Expiry times are absolute, so this is a lease from before Redis's clock stepped back by a day.
        api_server.redis.client.set(get_lease_key(client.id), "dead", ex=86400)
        client.update_settings(paused=False)
        events = api_server.publish(make_event())
        wait_until(lambda: endpoint.accepted_events == events, 30)


def test_webhook_stops_retrying_when_an_edit_excludes_its_pending_events(api_server):
    with Endpoint(lambda _: 500) as endpoint:
        client = WebhookClient(api_server, endpoint.url)
        api_server.publish(make_event())
        wait_for_state(client, "retrying")
        client.update_settings(paused=True)
        wait_until(lambda: not api_server.redis.client.exists(get_lease_key(client.id)))
        client.update_settings(paused=False, cameras=["another"])
        wait_until(lambda: client.get_status()["state"] != "retrying", 20)
