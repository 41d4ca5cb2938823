"""/v1/webhooks"""

import json
import re
import time
from typing import Annotated, Any
from urllib.parse import urlsplit

from fastapi import APIRouter, Depends
from pydantic import BaseModel, ConfigDict, Field

from sammi.config.urls import REDACTED, get_origin, redact_url
from sammi.timestamps import format_timestamp
from sammi_services.api.auditing import AuditDep
from sammi_services.api.auth import CurrentCaller, require_admin
from sammi_services.api.authorization import CameraScope, ScopeDep, require_covered_tags
from sammi_services.api.delivery_status import DeliveryStatus, DeliveryTest, read_delivery_status, run_delivery_test
from sammi_services.api.dependencies import AppContext, ContextDep, StoreDep
from sammi_services.api.errors import describe_errors, make_not_found_error, make_validation_error, validate_body
from sammi_services.api.openapi import CloudEvent, publish_as
from sammi_services.api.url_validation import validate_outbound_url
from sammi_services.store.connection import Store
from sammi_services.store.feed import webhooks
from sammi_services.store.feed.query import CURSOR_PATTERN, read_feed_head, read_page
from sammi_services.store.feed.subscribers import Declared, StateName, get_state_name
from sammi_services.store.feed.webhooks import WEBHOOKS, DeliveryState, Webhook, WebhookSettings

router = APIRouter(prefix="/v1/webhooks", tags=["webhooks"], dependencies=[Depends(require_admin)])

CursorText = Annotated[str, Field(pattern=CURSOR_PATTERN)]

# Slack, Discord and Home Assistant put the secret in the path.
_PATH_SECRET = re.compile(r"(?<=/)(?=[^/]*[0-9A-Z])[\w@:=-]{20,}(?=/|$)")
_EDIT_ERRORS = describe_errors(404, conflict="The webhook was edited concurrently.")


class NewWebhook(WebhookSettings):
    cursor: CursorText | None = Field(None, description="Delivery starts after this cursor. By default, from now.")


class WebhookStatus(DeliveryStatus):
    state: StateName  # type: ignore[assignment]
    failures: int = Field(description="Events whose delivery failed permanently.")
    replaying: int = Field(description="Failed events that are queued for replay.")


class WebhookView(WebhookSettings):
    id: str
    declared: Declared
    created_at: str
    status: WebhookStatus


class WebhookWithSecret(WebhookView):
    secret: str = Field(description="Verifies the signatures. No other response contains it.")


class Webhooks(BaseModel):
    webhooks: list[WebhookView]


class Failure(BaseModel):
    cursor: str
    event: CloudEvent | None = Field(description="Null if retention deleted undelivered events up to the cursor.")
    error: str
    attempts: int
    at: str


class Failures(BaseModel):
    failures: list[Failure]


@publish_as("Replay")
class ReplayRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    cursors: list[CursorText] | None = Field(None, max_length=webhooks.MAX_FAILURES, description="By default, all.")


@publish_as("Replaying")
class ReplayResult(BaseModel):
    replaying: int


class SecretRotation(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    overlap: float = Field(
        86400, ge=0, le=30 * 86400, description="Seconds for which earlier secrets also sign. 0 revokes them now."
    )


@router.get("", operation_id="list_webhooks_v1_webhooks_get")
async def list_webhooks(context: ContextDep, caller: CurrentCaller) -> Webhooks:
    """Return every webhook with its delivery status."""
    states = [state for state in await webhooks.read_webhook_states(context.store) if caller.covers(state.webhook.tags)]
    return Webhooks(webhooks=[await _describe_webhook(context, state) for state in states])


@router.post(
    "",
    operation_id="add_webhook_v1_webhooks_post",
    status_code=201,
    responses=describe_errors(410, conflict="There are too many webhooks."),
)
async def add_webhook(
    context: ContextDep, caller: CurrentCaller, audit: AuditDep, body: NewWebhook
) -> WebhookWithSecret:
    """Create a webhook, and return it with its signing secret."""
    require_covered_tags(caller, body.tags)
    settings = body.model_dump(exclude={"cursor"}) | _restore_secrets(body, None)
    webhook = Webhook(**settings, secret=webhooks.generate_secret(), created_at=format_timestamp(time.time()))
    if body.cursor:
        await read_page(context.store, cursor=body.cursor, limit=1)  # raises if the cursor has expired
    await WEBHOOKS.create(context.store, webhook, body.cursor or await read_feed_head(context.store))
    audit.set_created(webhook.id, webhook)
    return await _describe_with_secret(context, webhook)


@router.get("/{webhook}", operation_id="read_webhook_v1_webhooks__webhook__get", responses=describe_errors(404))
async def read_webhook(context: ContextDep, webhook: str) -> WebhookView:
    """Return the webhook with its delivery status."""
    return await _describe_webhook(context, await _get_state_or_404(context.store, webhook))


@router.patch("/{webhook}", operation_id="change_webhook_v1_webhooks__webhook__patch", responses=_EDIT_ERRORS)
async def update_webhook(
    context: ContextDep, caller: CurrentCaller, audit: AuditDep, webhook: str, body: dict[str, Any]
) -> WebhookView:
    """Replace the settings that the body contains, and run any pending retry immediately. The cursor is unchanged."""
    previous = (await _get_state_or_404(context.store, webhook)).webhook
    writable_fields = set(WebhookSettings.model_fields)
    read_only_fields = WebhookView.model_fields.keys() - writable_fields
    changes = {name: value for name, value in body.items() if name not in read_only_fields}
    merged = previous.model_dump(include=writable_fields) | _redact_secrets(previous) | changes
    settings = validate_body(WebhookSettings, {name: value for name, value in merged.items() if value is not None})
    require_covered_tags(caller, settings.tags)
    updated = previous.model_copy(update=dict(settings) | _restore_secrets(settings, previous))
    await WEBHOOKS.replace(context.store, previous, updated)
    audit.set_values(previous, updated)
    return await read_webhook(context, webhook)


@router.delete(
    "/{webhook}",
    operation_id="remove_webhook_v1_webhooks__webhook__delete",
    status_code=204,
    responses=describe_errors(404),
)
async def remove_webhook(store: StoreDep, audit: AuditDep, webhook: str) -> None:
    """Delete the webhook."""
    audit.set_values(await WEBHOOKS.read(store, webhook), None)
    if not await WEBHOOKS.delete(store, webhook):
        raise make_not_found_error("webhook")


@router.post(
    "/{webhook}/secret", operation_id="replace_secret_v1_webhooks__webhook__secret_post", responses=_EDIT_ERRORS
)
async def rotate_secret(context: ContextDep, webhook: str, rotation: SecretRotation | None = None) -> WebhookWithSecret:
    """Issue a new secret. During the overlap, each request is signed with both the previous and the new secret."""
    previous = (await _get_state_or_404(context.store, webhook)).webhook
    updated = webhooks.rotate_secret(previous, time.time(), (rotation or SecretRotation()).overlap)
    await WEBHOOKS.replace(context.store, previous, updated)
    return await _describe_with_secret(context, updated)


@router.post("/{webhook}/test", operation_id="test_webhook", responses=describe_errors(404))
async def test_webhook(store: StoreDep, webhook: str) -> DeliveryTest:
    """Post a signed event of the type `sammi.test` from the jobs service, and return the outcome."""
    await _get_state_or_404(store, webhook)
    return await run_delivery_test(store, WEBHOOKS, "webhooks.tasks.send_test_event", webhook)


@router.get(
    "/{webhook}/failures",
    operation_id="list_failures_v1_webhooks__webhook__failures_get",
    responses=describe_errors(404),
)
async def list_failures(store: StoreDep, scope: ScopeDep, webhook: str) -> Failures:
    """Return the events whose delivery failed permanently, oldest first."""
    await _get_state_or_404(store, webhook)
    return Failures(
        failures=[
            Failure(**record | {"event": json.loads(record["text"] or "null"), "at": format_timestamp(record["at"])})
            for record in await _read_failures(store, scope, webhook)
        ]
    )


@router.delete(
    "/{webhook}/failures",
    operation_id="discard_failures_v1_webhooks__webhook__failures_delete",
    status_code=204,
    responses=describe_errors(404),
)
async def discard_failures(store: StoreDep, webhook: str) -> None:
    """Delete the webhook's failure records."""
    await _get_state_or_404(store, webhook)
    await webhooks.discard_failures(store, webhook)


@router.post(
    "/{webhook}/replay",
    operation_id="replay_v1_webhooks__webhook__replay_post",
    status_code=202,
    responses=describe_errors(404),
)
async def replay_failures(
    store: StoreDep, scope: ScopeDep, webhook: str, body: ReplayRequest | None = None
) -> ReplayResult:
    """Send failed events again, oldest first. A failure record is deleted once its event is delivered."""
    await _get_state_or_404(store, webhook)
    cursors = [record["cursor"] for record in await _read_failures(store, scope, webhook)]
    if body and body.cursors is not None:
        cursors = list(set(body.cursors).intersection(cursors))
    return ReplayResult(replaying=await webhooks.request_replay(store, webhook, cursors))


async def _read_failures(store: Store, scope: CameraScope, webhook_id: str) -> list[dict[str, Any]]:
    """Return the failure records, except those of cameras that are not in `scope`."""
    return [
        record
        for record in await webhooks.read_failures(store, webhook_id)
        if not record["text"] or scope.includes(json.loads(record["text"])["data"]["camera"])
    ]


async def _get_state_or_404(store: Store, webhook_id: str) -> DeliveryState:
    if state := await webhooks.read_webhook_state(store, webhook_id):
        return state
    raise make_not_found_error("webhook")


async def _describe_webhook(context: AppContext, state: DeliveryState) -> WebhookView:
    webhook = state.webhook
    status = dict(await read_delivery_status(context, state.progress, webhook))
    state_name = get_state_name(webhook.paused, state.progress, state.is_leased)
    status |= {"state": state_name, "failures": state.failure_count, "replaying": state.replay_count}
    fields = webhook.model_dump(include=set(WebhookView.model_fields)) | _redact_secrets(webhook)
    return WebhookView(**fields, status=WebhookStatus(**status))


async def _describe_with_secret(context: AppContext, webhook: Webhook) -> WebhookWithSecret:
    return WebhookWithSecret(**dict(await read_webhook(context, webhook.id)), secret=webhook.secret)


def _redact_secrets(webhook: Webhook) -> dict[str, Any]:
    return {"url": _redact_webhook_url(webhook.url), "headers": dict.fromkeys(webhook.headers, REDACTED)}


def _restore_secrets(settings: WebhookSettings, previous: Webhook | None) -> dict[str, Any]:
    """Return the `url` and `headers` to store. Raises RequestValidationError.

    A redacted header is restored only for the same origin, so that an edit cannot send it to another server.
    """
    url, headers, stored_headers = _validate_webhook_url(settings.url, previous.url if previous else None), {}, {}
    if previous and get_origin(previous.url) == get_origin(url):
        stored_headers = {name.lower(): value for name, value in previous.headers.items()}
    for name, value in settings.headers.items():
        if value == REDACTED and name.lower() not in stored_headers:
            raise make_validation_error("headers", f"enter the value of {name} again for this address")
        headers[name] = stored_headers[name.lower()] if value == REDACTED else value
    return {"url": url, "headers": headers}


def _redact_webhook_url(url: str) -> str:
    parts = urlsplit(redact_url(url))
    return parts._replace(path=_PATH_SECRET.sub(REDACTED, parts.path)).geturl()


def _validate_webhook_url(url: str, previous_url: str | None) -> str:
    """Return the URL to store, with redacted secrets restored from `previous_url`. Raises RequestValidationError."""
    if previous_url and url == _redact_webhook_url(previous_url):
        return previous_url
    if REDACTED in urlsplit(url).path.split("/"):
        raise make_validation_error("url", f"{REDACTED} is a redacted secret; enter the secret again for this address")
    return validate_outbound_url(url, previous_url)
