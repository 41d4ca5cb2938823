"""Posts one event with Standard Webhooks signatures, and classifies the failure if there is one."""

import ssl
import time
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import NamedTuple

import aiohttp
from standardwebhooks import Webhook as Signer

from sammi.net.address_filter import ForbiddenAddressError, create_filtered_socket
from sammi.net.connection import parse_credentials
from sammi.net.urls import build_request_url
from sammi_services.store.feed.query import FeedEvent
from sammi_services.store.feed.webhooks import Webhook

CLOUDEVENTS_TYPE = "application/cloudevents+json"
MAX_RETRY_AFTER_SECONDS = 3600
# These statuses concern the event. Every other failure concerns the endpoint or its configuration.
REJECTION_STATUSES = (400, 409, 413, 422)
# CloudEvents receivers return these when the content type is not CLOUDEVENTS_TYPE.
CONTENT_TYPE_STATUSES = (400, 415)


class DeliveryFailure(NamedTuple):
    message: str  # excludes the URL and the response body, which may contain secrets
    status: int | None = None  # None if there was no HTTP response
    retry_after_seconds: float = 0

    @property
    def is_rejection(self) -> bool:
        return self.status in REJECTION_STATUSES


def create_session() -> aiohttp.ClientSession:
    """Returns a session that stores no cookies and refuses to connect to forbidden addresses."""
    connector = aiohttp.TCPConnector(socket_factory=create_filtered_socket)
    return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar(), auto_decompress=False)


async def post_event(session: aiohttp.ClientSession, webhook: Webhook, event: FeedEvent) -> DeliveryFailure | None:
    """Returns None if the endpoint accepted `event`, and otherwise the failure."""
    failure = await _send_request(session, webhook, event, webhook.content_type)
    if failure and failure.status in CONTENT_TYPE_STATUSES and webhook.content_type != CLOUDEVENTS_TYPE:
        second_failure = await _send_request(session, webhook, event, CLOUDEVENTS_TYPE)
        # A JSON-only endpoint's 415 to the second request must not hide its rejection of the event.
        if not second_failure or second_failure.status != HTTPStatus.UNSUPPORTED_MEDIA_TYPE:
            return second_failure
    return failure


def parse_retry_after(header: str, now: float) -> float:
    """Returns the delay in seconds that a Retry-After header requests at Unix time `now`, or 0 if it is invalid."""
    seconds = 0.0
    with suppress(ValueError, OverflowError):
        if header.isdecimal():
            seconds = float(header)
        else:
            date = parsedate_to_datetime(header)
            seconds = date.replace(tzinfo=date.tzinfo or UTC).timestamp() - now
    return min(max(seconds, 0), MAX_RETRY_AFTER_SECONDS)


def _build_headers(webhook: Webhook, event: FeedEvent, content_type: str) -> dict[str, str]:
    now, event_id = datetime.now(UTC), event.event["id"]
    retired_secrets = (secret for secret, expiry in webhook.retired_secrets.items() if expiry > now.timestamp())
    signatures = (Signer(secret).sign(event_id, now, event.text) for secret in (webhook.secret, *retired_secrets))
    headers = {
        "Content-Type": content_type,
        "User-Agent": "SAMMI",
        "webhook-id": event_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(signatures),
    }
    if credentials := parse_credentials(webhook.url):
        headers["Authorization"] = aiohttp.encode_basic_auth(*credentials)
    custom_names = set(map(str.lower, webhook.headers))
    return {name: value for name, value in headers.items() if name.lower() not in custom_names} | webhook.headers


async def _send_request(
    session: aiohttp.ClientSession, webhook: Webhook, event: FeedEvent, content_type: str
) -> DeliveryFailure | None:
    try:
        async with session.post(
            build_request_url(webhook.url),
            data=event.text,
            headers=_build_headers(webhook, event, content_type),
            timeout=aiohttp.ClientTimeout(total=webhook.timeout),
            allow_redirects=False,
        ) as response:
            return _classify_response(response.status, response.headers.get("Retry-After", ""))
    except TimeoutError:
        return DeliveryFailure(f"the request timed out after {webhook.timeout:g} s")
    except ForbiddenAddressError as error:
        return DeliveryFailure(str(error))
    except aiohttp.ClientConnectorCertificateError:
        return DeliveryFailure("the TLS certificate is not trusted; set SSL_CERT_FILE for a private authority")
    except aiohttp.ClientSSLError, ssl.SSLError:
        return DeliveryFailure("the TLS handshake failed; the port may not use TLS")
    except aiohttp.ClientConnectorDNSError, UnicodeError:
        return DeliveryFailure("the host name could not be resolved")
    except aiohttp.ClientConnectorError as error:
        is_refused = isinstance(error.os_error, ConnectionRefusedError)
        return DeliveryFailure("the connection was refused" if is_refused else "the host is unreachable")
    except ValueError:
        return DeliveryFailure("the URL is malformed")
    except aiohttp.ClientError, OSError:
        return DeliveryFailure("the connection closed without an HTTP response")


def _classify_response(status: int, retry_after: str) -> DeliveryFailure | None:
    if 200 <= status < 300:
        return None
    message = f"the endpoint returned HTTP {status}"
    if 300 <= status < 400:
        message += "; redirects are not followed, so set url to the final URL"
    elif status == HTTPStatus.GONE:
        message += "; the webhook is disabled until it is edited"
    return DeliveryFailure(message, status, parse_retry_after(retry_after, time.time()))
