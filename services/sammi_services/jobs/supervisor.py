"""Runs a dispatcher for each active webhook or notification channel whose lease this replica can acquire."""

import asyncio
from abc import ABC, abstractmethod

import structlog
from prometheus_client import Gauge

from sammi_services.jobs.notifications.dispatcher import NotificationDispatcher
from sammi_services.jobs.webhooks.dispatcher import WebhookDispatcher
from sammi_services.jobs.webhooks.http_client import create_session
from sammi_services.store.connection import RedisUnavailableError, Store
from sammi_services.store.feed.notifications import read_channel_states
from sammi_services.store.feed.subscriptions import Subscription
from sammi_services.store.feed.webhooks import read_webhook_states
from sammi_services.store.tags import TagIndex

POLL_SECONDS = 0.5  # the longest delay before a new or released subscriber gets a dispatcher

RETRYING_WEBHOOKS = Gauge("sammi_webhooks_retrying", "Webhooks that are retrying or disabled, in the whole site")
FAILED_EVENTS = Gauge("sammi_webhook_failures", "Events that webhooks have given up on, in the whole site")
FAILING_CHANNELS = Gauge("sammi_notifications_failing", "Channels whose last message failed, in the whole site")

log = structlog.get_logger()


class Supervisor(ABC):
    def __init__(self, store: Store, tags: TagIndex, lease_seconds: float) -> None:
        self._store, self._tags, self._lease_seconds = store, tags, lease_seconds
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._stop_requested = asyncio.Event()

    async def run(self) -> None:
        """Starts dispatchers until cancelled; they run until `close`. Raises RedisUnavailableError."""
        while True:
            # A leased subscriber is tried too, because `acquire_lease` corrects an expiry after a clock step.
            for subscriber_id in await self._list_active_ids():
                if subscriber_id not in self._tasks:
                    self._tasks[subscriber_id] = asyncio.create_task(self._run_with_lease(subscriber_id))
            await asyncio.sleep(POLL_SECONDS)

    async def close(self, timeout: float) -> None:
        """Waits up to `timeout` seconds for the requests in flight, and releases every lease."""
        self._stop_requested.set()
        if tasks := list(self._tasks.values()):
            await asyncio.wait(tasks, timeout=timeout)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    @abstractmethod
    async def _list_active_ids(self) -> list[str]:
        """Returns the IDs of the subscribers that are not paused, and updates the gauges."""

    @abstractmethod
    async def _run_dispatcher(self, subscription: Subscription) -> None: ...

    async def _run_with_lease(self, subscriber_id: str) -> None:
        subscription = Subscription(self._store, subscriber_id, self._lease_seconds)
        try:
            if await subscription.acquire_lease():
                async with subscription.keep_lease():
                    await self._run_dispatcher(subscription)
        except RedisUnavailableError as error:
            log.debug("a dispatcher stopped and will restart", subscriber=subscriber_id, error=str(error))
        except Exception:
            log.exception("a dispatcher failed and will restart", subscriber=subscriber_id)
        finally:
            del self._tasks[subscriber_id]


class WebhookSupervisor(Supervisor):
    async def _list_active_ids(self) -> list[str]:
        states = await read_webhook_states(self._store)
        RETRYING_WEBHOOKS.set(sum(state.is_failing for state in states))
        FAILED_EVENTS.set(sum(state.failure_count for state in states))
        return [state.webhook.id for state in states if not state.webhook.paused]

    async def _run_dispatcher(self, subscription: Subscription) -> None:
        async with create_session() as session:
            await WebhookDispatcher(subscription, session, self._tags, self._stop_requested).run()


class NotificationSupervisor(Supervisor):
    async def _list_active_ids(self) -> list[str]:
        states = await read_channel_states(self._store)
        FAILING_CHANNELS.set(sum(state.is_failing for state in states))
        return [state.channel.id for state in states if not state.channel.paused]

    async def _run_dispatcher(self, subscription: Subscription) -> None:
        await NotificationDispatcher(subscription, self._tags, self._stop_requested).run()
