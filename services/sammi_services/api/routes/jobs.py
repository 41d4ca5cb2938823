"""/v1/jobs: the backlog of the jobs service."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from sammi_services.api.delivery_status import DeliveryStatus, read_delivery_status
from sammi_services.api.dependencies import ContextDep
from sammi_services.store.feed.event_filter import EventFilter
from sammi_services.store.feed.notifications import read_channel_states
from sammi_services.store.feed.subscriptions import MQTT, read_subscription
from sammi_services.store.feed.webhooks import read_webhook_states
from sammi_services.store.queues import count_replicas, read_queue_counts

router = APIRouter(prefix="/v1", tags=["system"])


class QueueCounts(BaseModel):
    queued: int
    running: int
    scheduled: int = Field(description="Jobs that are waiting for their start time or for a retry.")
    failed: int = Field(description="Jobs that failed in the last day.")


class WebhookCounts(BaseModel):
    total: int
    retrying: int
    failures: int


class ChannelCounts(BaseModel):
    total: int
    failing: int


class Jobs(BaseModel):
    queued: int = Field(description="Jobs that are waiting for a worker, in all queues. Use it for autoscaling.")
    workers: int = Field(description="Replicas of the jobs service.")
    queues: dict[str, QueueCounts]
    webhooks: WebhookCounts
    notifications: ChannelCounts
    mqtt: DeliveryStatus | None = Field(description="Null if MQTT has never been configured.")


@router.get("/jobs", operation_id="jobs_v1_jobs_get")
async def get_job_status(context: ContextDep) -> Jobs:
    """Return the queue lengths, and the delivery status of webhooks, notifications and MQTT."""
    store = context.store
    webhook_states = await read_webhook_states(store)
    channel_states = await read_channel_states(store)
    queues = await read_queue_counts(store, webhook_states)
    mqtt_progress, is_leased = await read_subscription(store, MQTT)
    mqtt_status = await read_delivery_status(context, mqtt_progress, EventFilter()) if mqtt_progress else None
    if mqtt_status and not is_leased and mqtt_status.state == "ok":
        mqtt_status.state = "stopped"
    return Jobs(
        queued=sum(counts.queued for counts in queues.values()),
        workers=await count_replicas(store),
        queues={name: QueueCounts(**counts._asdict()) for name, counts in queues.items()},
        webhooks=WebhookCounts(
            total=len(webhook_states),
            retrying=sum(state.is_failing for state in webhook_states),
            failures=sum(state.failure_count for state in webhook_states),
        ),
        notifications=ChannelCounts(
            total=len(channel_states), failing=sum(state.is_failing for state in channel_states)
        ),
        mqtt=mqtt_status,
    )
