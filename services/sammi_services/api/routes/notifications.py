"""/v1/notifications"""

import time
from typing import Any

from fastapi import APIRouter, Depends, HTTPException, Request
from pydantic import BaseModel, Field

from sammi.config.urls import REDACTED
from sammi.errors import ConfigError
from sammi.timestamps import format_timestamp
from sammi_services.api.auditing import AuditDep
from sammi_services.api.auth import CurrentCaller, require_admin
from sammi_services.api.authorization import require_covered_tags
from sammi_services.api.delivery_status import DeliveryStatus, DeliveryTest, read_delivery_status, run_delivery_test
from sammi_services.api.dependencies import AppContext, ContextDep, StoreDep
from sammi_services.api.errors import describe_errors, make_not_found_error, make_validation_error, validate_body
from sammi_services.integrations.apprise_client import AppriseProcessError, identify_services
from sammi_services.store.connection import Store
from sammi_services.store.feed.notifications import CHANNELS, Channel, ChannelSettings, read_channel_state
from sammi_services.store.feed.query import read_feed_head
from sammi_services.store.feed.subscribers import Declared, StateName

router = APIRouter(prefix="/v1/notifications", tags=["notifications"], dependencies=[Depends(require_admin)])


class NewChannel(ChannelSettings):
    pass


class ChannelStatus(DeliveryStatus):
    state: StateName  # type: ignore[assignment]


class ChannelView(ChannelSettings):
    id: str
    service: str = Field(description="The name of the service that the URL selects.")
    declared: Declared
    created_at: str
    status: ChannelStatus


class Channels(BaseModel):
    notifications: list[ChannelView]


@router.get("", operation_id="list_channels")
async def list_channels(context: ContextDep, caller: CurrentCaller) -> Channels:
    """Return every notification channel with its delivery status."""
    channels = [channel for channel in await CHANNELS.read_all(context.store) if caller.covers(channel.tags)]
    return Channels(notifications=[await _describe_channel(context, channel) for channel in channels])


@router.post(
    "", operation_id="add_channel", status_code=201, responses=describe_errors(conflict="There are too many channels.")
)
async def add_channel(
    context: ContextDep, caller: CurrentCaller, audit: AuditDep, request: Request, body: NewChannel
) -> ChannelView:
    """Create a channel for the events from now on."""
    require_covered_tags(caller, body.tags)
    settings = body.model_dump() | {"dashboard_url": body.dashboard_url or str(request.base_url)}
    service = await _identify_service(context, body.url)
    channel = validate_body(Channel, settings | {"service": service, "created_at": format_timestamp(time.time())})
    await CHANNELS.create(context.store, channel, await read_feed_head(context.store))
    audit.set_created(channel.id, channel)
    return await _describe_channel(context, channel)


@router.get("/{channel}", operation_id="read_channel", responses=describe_errors(404))
async def read_channel(context: ContextDep, channel: str) -> ChannelView:
    """Return the channel with its delivery status."""
    return await _describe_channel(context, await _get_channel_or_404(context.store, channel))


@router.patch(
    "/{channel}",
    operation_id="update_channel",
    responses=describe_errors(404, conflict="The channel was edited concurrently."),
)
async def update_channel(
    context: ContextDep, caller: CurrentCaller, audit: AuditDep, request: Request, channel: str, body: dict[str, Any]
) -> ChannelView:
    """Replace the settings that the body contains, and run any pending retry immediately."""
    previous = await _get_channel_or_404(context.store, channel)
    writable_fields = set(ChannelSettings.model_fields)
    read_only_fields = ChannelView.model_fields.keys() - writable_fields
    merged = previous.model_dump(include=writable_fields) | body
    values = {name: value for name, value in merged.items() if value is not None and name not in read_only_fields}
    changes = dict(validate_body(ChannelSettings, {"dashboard_url": str(request.base_url)} | values))
    require_covered_tags(caller, changes["tags"])
    if changes["url"] in (previous.url, previous.redacted_url):
        del changes["url"]
    else:
        changes["service"] = await _identify_service(context, changes["url"])
    updated = previous.model_copy(update=changes)
    await CHANNELS.replace(context.store, previous, updated)
    audit.set_values(previous, updated)
    return await _describe_channel(context, updated)


@router.delete("/{channel}", operation_id="remove_channel", status_code=204, responses=describe_errors(404))
async def remove_channel(store: StoreDep, audit: AuditDep, channel: str) -> None:
    """Delete the channel. Events that it has not sent yet are never sent."""
    audit.set_values(await CHANNELS.read(store, channel), None)
    if not await CHANNELS.delete(store, channel):
        raise make_not_found_error("notification channel")


@router.post("/{channel}/test", operation_id="test_channel", responses=describe_errors(404))
async def test_channel(store: StoreDep, caller: CurrentCaller, channel: str) -> DeliveryTest:
    """Send a test message from the jobs service, and return the outcome. The rate limit does not apply."""
    dashboard_url = (await _get_channel_or_404(store, channel)).dashboard_url
    body = f"{caller.name} sent this test. Notifications link to {dashboard_url}/"
    job_name = "notifications.tasks.send_notification"
    return await run_delivery_test(store, CHANNELS, job_name, channel, "Test from SAMMI", body, None)


async def _get_channel_or_404(store: Store, channel_id: str) -> Channel:
    if channel := await CHANNELS.read(store, channel_id):
        return channel
    raise make_not_found_error("notification channel")


async def _identify_service(context: AppContext, url: str) -> str:
    """Return the name of the URL's service. Raises RequestValidationError if it is unusable."""
    if url.partition("://")[2].startswith(REDACTED):
        raise make_validation_error("url", f"{REDACTED} is a redacted secret; enter the whole URL again")
    try:
        async with context.apprise_lock:
            [service] = await identify_services([url])
    except AppriseProcessError as error:
        raise HTTPException(503, str(error)) from None
    if isinstance(service, ConfigError):
        raise make_validation_error("url", str(service))
    return service


async def _describe_channel(context: AppContext, channel: Channel) -> ChannelView:
    state = await read_channel_state(context.store, channel)
    status = dict(await read_delivery_status(context, state.progress, channel)) | {"state": state.name}
    fields = channel.model_dump(include=set(ChannelView.model_fields)) | {"url": channel.redacted_url}
    return ChannelView(**fields, status=ChannelStatus(**status))
