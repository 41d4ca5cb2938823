import threading
import time
from email.utils import formatdate

import pytest
from standardwebhooks import Webhook

from sammi.timestamps import format_timestamp
from sammi_services.store.feed import webhooks
from sammi_services.store.feed.retention import RetentionSettings, trim_feed
from sammi_services.store.feed.subscriptions import LeaseLostError, Subscription, get_lease_key
from testkit.api_server import make_event
from testkit.http_endpoint import Endpoint
from testkit.polling import wait_until
from testkit.redis_servers import allocate_port
from testkit.webhook_client import WebhookClient

pytestmark = pytest.mark.usefixtures("webhook_replicas")


def test_events_are_signed_filtered_ordered_and_delivered_once(api_server):
    api_server.publish(make_event())
    with Endpoint() as endpoint:
        webhook_client = WebhookClient(
            api_server, endpoint.url.replace("//", "//me:pass%20word@"), cameras=["lobby"], types=["sammi.motion"]
        )
        expected = [
            api_server.publish(make_event("hall"), make_event(type="line.crossed"), make_event())[2] for _ in range(40)
        ]
        wait_until(lambda: webhook_client.get_status()["delivered"] == 40)
        assert [
            Webhook(webhook_client.secret).verify(request.body, request.headers) for request in endpoint.requests
        ] == expected
        assert [request.headers["webhook-id"] for request in endpoint.requests] == [item["id"] for item in expected]
        assert endpoint.requests[0].headers["Authorization"] == "Basic bWU6cGFzcyB3b3Jk"


def test_tag_filter_matches_final_events_of_deleted_camera(api_server):
    with Endpoint() as endpoint:
        api_server.add_camera("dock", tags=["outside"])
        WebhookClient(api_server, endpoint.url, tags=["Outside"])
        start, _ = api_server.publish(make_event("dock", subject="van"), make_event("hall"))
        wait_until(lambda: endpoint.accepted_events)
        api_server.admin.delete("/v1/cameras/dock")
        [end] = api_server.publish(make_event("dock", subject="van", phase="end"))
        wait_until(lambda: endpoint.accepted_events == [start, end])
    assert api_server.viewer.get("/v1/events?tag=outside").json()["events"] == [start, end]


@pytest.mark.parametrize("http_status", [401, 404, 500, 503, 522])
def test_outage_is_retried_and_backlog_is_delivered_in_order(api_server, http_status):
    with Endpoint(lambda _: http_status) as endpoint:
        webhook_client = WebhookClient(api_server, endpoint.url, attempts=1)
        events = api_server.publish(*(make_event(at=time.time() - 1) for _ in range(5)))
        wait_until(lambda: len(endpoint.requests) >= 3)
        status = webhook_client.get_status()
        assert (status["state"], status["last_error"], status["lag"] > 0) == (
            "retrying",
            f"the endpoint returned HTTP {http_status}",
            True,
        )
        assert api_server.viewer.get("/v1/jobs").json()["webhooks"] == {"total": 1, "retrying": 1, "failures": 0}
        endpoint.get_status = lambda _: 200
        wait_until(lambda: webhook_client.get_status()["delivered"] == 5)
    assert (endpoint.accepted_events, webhook_client.get_status()["state"], webhook_client.get_status()["lag"]) == (
        events,
        "ok",
        0,
    )


@pytest.mark.parametrize("form", ["seconds", "date"])
def test_retry_after_delays_all_cameras_until_webhook_is_edited(api_server, form):
    retry_after = "900" if form == "seconds" else formatdate(time.time() + 900, usegmt=True)
    with Endpoint(lambda _: 429, {"Retry-After": retry_after}) as busy, Endpoint() as other:
        webhook_client = WebhookClient(api_server, busy.url)
        events = api_server.publish(make_event())
        wait_until(lambda: (webhook_client.get_status()["next_attempt_at"] or "") > format_timestamp(time.time() + 800))
        api_server.publish(make_event("hall"))
        wait_until(lambda: len(api_server.call(webhooks.read_camera_cursors(api_server.store, webhook_client.id))) == 2)
        webhook_client.update_settings(url=other.url)
        wait_until(lambda: len(other.accepted_events) == 2 and events[0] in other.accepted_events)
    assert len(busy.requests) == 1


def test_rejected_event_is_listed_and_can_be_replayed(api_server):
    first, first_rejected, second_rejected, last = events = [make_event() for _ in range(4)]
    with Endpoint(lambda received: 422 if received in (first_rejected, second_rejected) else 200) as endpoint:
        webhook_client = WebhookClient(api_server, endpoint.url, attempts=2)
        api_server.publish(*events)
        wait_until(lambda: endpoint.accepted_events == [first, last])
        failures = webhook_client.list_failures()
        assert [(failure["event"], failure["attempts"]) for failure in failures] == [
            (first_rejected, 2),
            (second_rejected, 2),
        ]
        endpoint.get_status = lambda received: 400 if received == second_rejected else 200
        assert api_server.admin.post(f"{webhook_client.path}/replay").json() == {"replaying": 2}
        wait_until(
            lambda: (
                [(failure["error"], failure["attempts"]) for failure in webhook_client.list_failures()]
                == [("the endpoint returned HTTP 400", 3)]
            )
        )
        endpoint.get_status = lambda _: 200
        api_server.admin.post(f"{webhook_client.path}/replay", json={"cursors": [failures[1]["cursor"], "1-1"]})
        wait_until(lambda: not webhook_client.list_failures())
    assert endpoint.accepted_events == [first, last, first_rejected, second_rejected]


def test_full_failure_list_makes_webhook_retry_without_dropping_events(api_server, monkeypatch):
    monkeypatch.setattr(webhooks, "MAX_FAILURES", 2)
    webhook_client = WebhookClient(api_server, f"http://127.0.0.1:{allocate_port()}/", retry_for=0)
    events = api_server.publish(*(make_event() for _ in range(4)))
    wait_until(lambda: len(webhook_client.list_failures()) == 2 and webhook_client.get_status()["state"] == "retrying")
    assert [failure["error"] for failure in webhook_client.list_failures()] == ["the connection was refused"] * 2
    with Endpoint() as endpoint:
        webhook_client.update_settings(paused=True)
        api_server.admin.post(f"{webhook_client.path}/replay")
        webhook_client.update_settings(url=endpoint.url, paused=False)
        wait_until(lambda: endpoint.accepted_events == events)


def test_blocked_endpoints_do_not_delay_other_webhooks(api_server):
    release = threading.Event()
    with Endpoint(lambda _: release.wait(60) and 503) as hanging, Endpoint() as healthy:
        for _ in range(20):
            WebhookClient(api_server, hanging.url, timeout=30)
        WebhookClient(api_server, healthy.url)
        events = api_server.publish(make_event())
        wait_until(lambda: len(hanging.requests) == 20)
        events += api_server.publish(make_event())
        wait_until(lambda: healthy.accepted_events == events)
        assert len(hanging.requests) == 20  # none has timed out yet
        release.set()


def test_events_expired_during_pause_are_reported(api_server):
    with Endpoint() as endpoint:
        webhook_client = WebhookClient(api_server, endpoint.url, paused=True)
        api_server.publish(make_event())
        wait_until(lambda: api_server.call(trim_feed(api_server.store, RetentionSettings(events_days=1e-9))))
        later = api_server.publish(make_event())
        assert webhook_client.get_status()["state"] == "paused"
        webhook_client.update_settings(paused=False)
        wait_until(lambda: endpoint.accepted_events == later)
    [notice] = webhook_client.list_failures()
    assert (notice["event"], "retention" in notice["error"]) == (None, True)
    assert api_server.admin.post(f"{webhook_client.path}/replay").json() == {"replaying": 0}
    api_server.admin.delete(f"{webhook_client.path}/failures")
    assert not webhook_client.list_failures()


def test_commit_fails_after_lease_is_lost(api_server):
    name = WebhookClient(api_server, "http://127.0.0.1:9/", paused=True).id
    old, new = (Subscription(api_server.store, name, 60) for _ in range(2))
    assert (api_server.call(old.acquire_lease()), api_server.call(new.acquire_lease())) == (True, False)
    api_server.call(api_server.store.durable.call("DEL", get_lease_key(name)))
    assert api_server.call(new.acquire_lease())
    with pytest.raises(LeaseLostError):
        api_server.call(old.commit(cursor="9-9"))
    api_server.admin.delete(f"/v1/webhooks/{name}")
    assert not api_server.call(new.acquire_lease())
    assert not api_server.call(api_server.store.durable.call("KEYS", f"*{name}*"))


def test_forbidden_address_is_unreachable_by_host_name_or_redirect(api_server, forbidden_port):
    forbidden_url = f"http://forbidden.test:{forbidden_port}/"
    with Endpoint(lambda _: 307, {"Location": forbidden_url}) as redirecting:
        by_name, by_redirect = WebhookClient(api_server, forbidden_url), WebhookClient(api_server, redirecting.url)
        api_server.publish(make_event())
        assert "never contacts" in wait_until(lambda: by_name.get_status()["last_error"])
        assert "redirects are not followed" in wait_until(lambda: by_redirect.get_status()["last_error"])
        by_name.update_settings(paused=True)
    assert "never contacts" in api_server.admin.post("/v1/camera-tests", json={"url": forbidden_url}).json()["error"]
    literal = {"url": forbidden_url.replace("forbidden.test", "127.0.0.2")}
    for path, body in (("webhooks", literal), ("camera-tests", literal), ("cameras", literal | {"id": "x"})):
        assert "never contacts" in api_server.admin.post(f"/v1/{path}", json=body).json()["detail"]
    for webhook in (by_name, by_redirect):  # while the resolver is still stubbed
        api_server.admin.delete(webhook.path)
