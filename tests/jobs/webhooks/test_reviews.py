"""Delivery of review events."""

import pytest

from testkit.api_server import make_event
from testkit.http_endpoint import Endpoint
from testkit.polling import wait_until
from testkit.webhook_client import WebhookClient


@pytest.mark.usefixtures("webhook_replicas")
def test_review_is_delivered_in_order_only_to_webhook_that_requests_reviews(api_server):
    types_by_choice = {True: [], False: []}

    def create_endpoint(types):
        return Endpoint(lambda event: types.append(event["type"]) or 204)

    with create_endpoint(types_by_choice[True]) as requesting, create_endpoint(types_by_choice[False]) as default:
        WebhookClient(api_server, requesting.url, reviews=True, types=["object.removed"])
        WebhookClient(api_server, default.url)
        [alarm] = api_server.publish(make_event(type="object.removed"))
        api_server.viewer.put(f"/v1/events/{alarm['id']}/review", json={"verdict": "acknowledged"}).raise_for_status()
        api_server.publish(make_event(type="object.removed"))
        wait_until(lambda: all(types.count(alarm["type"]) == 2 for types in types_by_choice.values()))
    assert types_by_choice == {True: [alarm["type"], "sammi.review", alarm["type"]], False: [alarm["type"]] * 2}
