import threading
import time

import pytest

from sammi_services.store.feed.query import read_feed_head
from testkit.api_server import make_event
from testkit.http_endpoint import Endpoint
from testkit.jobs_service import run_jobs_service
from testkit.polling import wait_until
from testkit.webhook_client import WebhookClient


def filter_events(events, camera):
    return [item for item in events if item["data"]["camera"] == camera]


@pytest.mark.parametrize("settings", [{}, {"concurrency": 1}])
def test_backlog_of_other_cameras_does_not_delay_an_alarm(api_server, settings):
    with Endpoint(lambda _: time.sleep(0.05) or 204) as endpoint:
        WebhookClient(api_server, endpoint.url, **settings)
        backlog = api_server.publish(*(make_event(f"noisy-{index % 3}") for index in range(1500)))
        [alarm] = api_server.publish(make_event("quiet", "object.abandoned"))
        with run_jobs_service(api_server, "webhooks"):
            wait_until(lambda: alarm in endpoint.accepted_events or len(endpoint.accepted_events) > 30)
    assert alarm in endpoint.accepted_events[:30]
    for camera in ("noisy-0", "noisy-1", "noisy-2"):
        delivered = filter_events(endpoint.accepted_events, camera)
        assert delivered == filter_events(backlog, camera)[: len(delivered)]


def test_failing_camera_blocks_only_itself_and_restart_repeats_nothing(api_server):
    with Endpoint(lambda received: 500 if received["data"]["camera"] == "hall" else 204) as endpoint:
        client = WebhookClient(api_server, endpoint.url)
        initial_cursor = client.get_status()["cursor"]
        events = api_server.publish(*(make_event(camera) for _ in range(5) for camera in ("hall", "yard")))
        assert api_server.viewer.get("/v1/jobs").json()["queues"]["webhooks"]["queued"] == 1
        with run_jobs_service(api_server, "webhooks"):
            wait_until(lambda: endpoint.accepted_events == filter_events(events, "yard"))
            status = client.get_status()
            assert (status["state"], status["cursor"]) == ("retrying", initial_cursor)
        endpoint.get_status = lambda _: 204
        with run_jobs_service(api_server, "webhooks"):
            wait_until(lambda: client.get_status()["cursor"] == api_server.call(read_feed_head(api_server.store)))
            assert client.get_status()["state"] == "ok"
    assert endpoint.accepted_events == filter_events(events, "yard") + filter_events(events, "hall")
    assert (client.get_status()["state"], api_server.viewer.get("/v1/jobs").json()["queued"]) == ("stopped", 0)


def test_requests_in_flight_are_limited_to_concurrency(api_server):
    release = threading.Event()
    with Endpoint(lambda _: release.wait(60) and 204) as endpoint, run_jobs_service(api_server, "webhooks"):
        WebhookClient(api_server, endpoint.url, concurrency=3, timeout=30)
        api_server.publish(*(make_event(f"camera-{index}") for index in range(10)))
        wait_until(lambda: len(endpoint.requests) >= 3)
        time.sleep(0.3)
        request_count = len(endpoint.requests)
        release.set()
        wait_until(lambda: len(endpoint.accepted_events) == 10)
    assert request_count == 3
