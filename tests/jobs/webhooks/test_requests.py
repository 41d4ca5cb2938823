import time

import pytest
from cloudevents.core.bindings.http import HTTPMessage, from_http_event
from standardwebhooks import Webhook, WebhookVerificationError

from sammi_services.jobs.webhooks.http_client import MAX_RETRY_AFTER_SECONDS, parse_retry_after
from testkit.api_server import make_event
from testkit.http_endpoint import Endpoint
from testkit.polling import wait_until
from testkit.webhook_client import WebhookClient

JSON_TYPE, CLOUDEVENTS_TYPE = "application/json", "application/cloudevents+json"


def deliver_event(api_server, endpoint):
    """Publishes an event, and returns the request that the endpoint accepted."""
    [published] = api_server.publish(make_event())
    wait_until(lambda: published in endpoint.accepted_events)
    return endpoint.requests[-1]


def is_signed_with(request, secret):
    try:
        return bool(Webhook(secret).verify(request.body, request.headers))
    except WebhookVerificationError:
        return False


@pytest.mark.parametrize(
    ("required_type", "settings", "expected_types"),
    [
        (JSON_TYPE, {}, [JSON_TYPE]),
        (CLOUDEVENTS_TYPE, {}, [JSON_TYPE, CLOUDEVENTS_TYPE]),
        (CLOUDEVENTS_TYPE, {"content_type": CLOUDEVENTS_TYPE}, [CLOUDEVENTS_TYPE]),
    ],
)
@pytest.mark.usefixtures("webhook_replicas")
def test_json_and_cloudevents_receivers_accept_the_request(api_server, required_type, settings, expected_types):
    with Endpoint(content_type=required_type) as endpoint:
        WebhookClient(api_server, endpoint.url, **settings)
        request = deliver_event(api_server, endpoint)
    assert [request.headers["Content-Type"] for request in endpoint.requests] == expected_types
    parsed, [expected] = from_http_event(HTTPMessage(request.headers, request.body)), endpoint.accepted_events
    assert (parsed.get_id(), parsed.get_type(), parsed.get_data()) == (expected["id"], "sammi.motion", expected["data"])


@pytest.mark.usefixtures("webhook_replicas")
def test_url_percent_encoding_is_preserved(api_server):
    with Endpoint() as endpoint:
        WebhookClient(api_server, f"{endpoint.url}/a%2Fb?sig=a%2Fb%3Ac")
        assert deliver_event(api_server, endpoint).target == "/hook/a%2Fb?sig=a%2Fb%3Ac"


@pytest.mark.usefixtures("webhook_replicas")
def test_rotated_secrets_sign_until_the_overlap_ends(api_server):
    with Endpoint() as endpoint:
        client = WebhookClient(api_server, endpoint.url)
        secrets = [client.secret, *(api_server.admin.post(f"{client.path}/secret").json()["secret"] for _ in range(2))]
        request = deliver_event(api_server, endpoint)
        assert [is_signed_with(request, secret) for secret in secrets] == [True] * 3
        assert "whsec_" not in api_server.admin.get(client.path).text

        for overlap_seconds in (0.1, 0):
            reply = api_server.admin.post(f"{client.path}/secret", json={"overlap": overlap_seconds})
            secrets.append(reply.json()["secret"])
            time.sleep(overlap_seconds)
            request = deliver_event(api_server, endpoint)
            assert [secret for secret in secrets if is_signed_with(request, secret)] == secrets[-1:]


@pytest.mark.parametrize(
    ("header", "expected_seconds"),
    [
        ("120", 120),
        ("Sun, 06 Nov 1994 08:50:37 GMT", 60),
        ("Sunday, 06-Nov-94 08:50:37 GMT", 60),
        ("Sun Nov  6 08:50:37 1994", 60),
        ("Sun, 06 Nov 1994 08:00:00 GMT", 0),
        ("9" * 400, MAX_RETRY_AFTER_SECONDS),
        ("-5", 0),
        ("", 0),
    ],
)
def test_retry_after_is_parsed_in_each_rfc_9110_form(header, expected_seconds):
    assert parse_retry_after(header, now=784111777) == expected_seconds
