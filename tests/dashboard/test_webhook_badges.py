"""The webhook states in the System view."""

from playwright.sync_api import expect

from testkit.api_server import make_event
from testkit.http_endpoint import Endpoint
from testkit.jobs_service import run_jobs_service
from testkit.polling import wait_until
from testkit.webhook_client import WebhookClient


def test_badge_is_working_only_for_webhook_with_no_undelivered_event(api_server, open_dashboard):
    statuses = {"healthy": 204, "unauthorized": 401, "rejecting": 422, "gone": 410, "recovered": 422}
    expected_badges = {
        "idle": "Untried",
        "healthy": "Working",
        "unauthorized": "Retrying",
        "rejecting": "Failing",
        "gone": "Disabled",
        "recovered": "Events undelivered",
    }
    with (
        Endpoint(lambda received: statuses[received["data"]["camera"]]) as endpoint,
        run_jobs_service(api_server, "webhooks"),
    ):
        clients = {
            name: WebhookClient(api_server, endpoint.url, name=name, cameras=[name], attempts=1)
            for name in expected_badges
        }
        api_server.publish(*map(make_event, statuses))
        wait_until(clients["recovered"].list_failures)
        statuses["recovered"] = 204
        api_server.publish(make_event("recovered"))
        webhook_list = open_dashboard("/system/webhooks").locator(".integration-list")
        expect(webhook_list.get_by_role("listitem")).to_have_count(len(expected_badges))
        for name, label in expected_badges.items():
            expect(webhook_list.get_by_role("listitem", name=name).locator(".badge")).to_have_text(label)
