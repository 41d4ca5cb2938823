"""Publishes events and retained camera states to an MQTT broker, from the replica that holds the lease."""

import asyncio
import time
from collections import defaultdict
from typing import Annotated, Any

import structlog
from prometheus_client import Counter, Gauge
from pydantic import BeforeValidator, Field, SecretStr, field_validator
from pydantic_settings import NoDecode

from sammi.config.camera import CameraConfig, CameraId, Tag
from sammi.config.rules import EventTypeName
from sammi.config.urls import check_url
from sammi.event_types import EVENT_TYPES, PREFIXED_INSTANT_TYPES
from sammi_services.jobs.mqtt.client import DEFAULT_PORTS, Message, MqttClient, MqttError
from sammi_services.jobs.mqtt.home_assistant import Topics
from sammi_services.runtime.settings import EnvironmentSettings
from sammi_services.store.camera_list import CameraList
from sammi_services.store.connection import Store
from sammi_services.store.feed import mqtt_topics
from sammi_services.store.feed.alarms import read_open_events
from sammi_services.store.feed.event_filter import REVIEW_TYPE, Selection, SubscriptionFilter
from sammi_services.store.feed.query import CursorExpiredError, FeedEvent, read_feed_head, read_page, wait_for_events
from sammi_services.store.feed.subscriptions import EXPIRED_MESSAGE, MQTT, Subscription
from sammi_services.store.tags import TagIndex

MAX_BACKOFF_SECONDS = 15  # between connection attempts
CLOUDEVENTS_TYPE = "application/cloudevents+json"  # marks structured mode in the CloudEvents MQTT 5 binding
_TOPIC_PATTERN = r"^[A-Za-z0-9_.-]+(/[A-Za-z0-9_.-]+)*$"
_SPLIT_COMMAS = BeforeValidator(
    lambda text: [*filter(None, map(str.strip, text.split(",")))] if isinstance(text, str) else text
)

PUBLISHED_EVENTS = Counter("sammi_mqtt_events", "Events that the MQTT broker has acknowledged")
FEED_GAPS = Counter("sammi_mqtt_gaps", "Times that events expired from the feed before they were published")
FAILING = Gauge("sammi_mqtt_failing", "1 while this replica cannot publish to the MQTT broker")

log = structlog.get_logger()


class MqttSettings(EnvironmentSettings):
    mqtt_url: SecretStr | None = None
    mqtt_prefix: str = Field("sammi", pattern=_TOPIC_PATTERN, max_length=100)
    mqtt_discovery: bool = True
    mqtt_discovery_prefix: str = Field("homeassistant", pattern=_TOPIC_PATTERN, max_length=100)
    mqtt_cameras: Annotated[list[CameraId], NoDecode, _SPLIT_COMMAS] = Field([], max_length=1000)
    mqtt_tags: Annotated[list[Tag], NoDecode, _SPLIT_COMMAS] = Field([], max_length=100)
    mqtt_types: Annotated[list[EventTypeName], NoDecode, _SPLIT_COMMAS] = Field([], max_length=100)
    mqtt_reviews: bool = False

    @field_validator("mqtt_url")
    @classmethod
    def _validate_url(cls, url: SecretStr | None) -> SecretStr | None:
        return url and SecretStr(check_url(url.get_secret_value(), DEFAULT_PORTS))


class MqttPublisher:
    def __init__(self, store: Store, settings: MqttSettings, lease_seconds: float) -> None:
        assert settings.mqtt_url
        self._store, self._tags, self._url = store, TagIndex(CameraList(store)), settings.mqtt_url.get_secret_value()
        self._filter = SubscriptionFilter(
            cameras=settings.mqtt_cameras,
            tags=settings.mqtt_tags,
            types=settings.mqtt_types,
            reviews=settings.mqtt_reviews,
        )
        discovery_prefix = settings.mqtt_discovery_prefix if settings.mqtt_discovery else None
        self._topics = Topics(settings.mqtt_prefix, discovery_prefix, settings.mqtt_types or EVENT_TYPES)
        self._subscription = Subscription(store, MQTT, lease_seconds)
        self._cameras: dict[str, CameraConfig] = {}
        self._open_events: dict[str, dict[tuple[str, str], Any]] = {}  # camera -> (type, subject) -> latest event
        self._retained_payloads: dict[str, str] = {}  # topic -> payload published on this connection
        self._failure_count = 0

    async def run(self) -> None:
        """Returns if another replica holds the lease, or after an MQTT failure. Raises RedisUnavailableError."""
        await self._subscription.create_if_missing(await read_feed_head(self._store))
        if not await self._subscription.acquire_lease():
            FAILING.set(0)
            return
        async with self._subscription.keep_lease():
            try:
                last_will = Message(self._topics.status_topic, "offline", retain=True)
                async with MqttClient(self._url, f"sammi-{self._topics.prefix}", last_will) as client:
                    await self._publish_feed(client)
            except MqttError as error:
                if not self._failure_count:
                    log.warning("MQTT publication failed and will be retried", error=str(error))
                self._failure_count += 1
                FAILING.set(1)
                await self._subscription.commit(tries=self._failure_count, error=str(error), error_at=time.time())
                await asyncio.sleep(min(self._failure_count - 1, MAX_BACKOFF_SECONDS))

    async def _publish_feed(self, client: MqttClient) -> None:
        self._retained_payloads = {}
        revision = cursor = None
        while True:
            progress = await self._subscription.read_progress()
            selection = self._filter.build_selection(await self._tags.get_tags())
            # The stored cursor differs from the local one after a feed gap, and after a failover that lost writes.
            if (revision, cursor) != (self._tags.cameras.revision, progress.cursor):
                revision, cursor = self._tags.cameras.revision, progress.cursor
                await self._sync_retained_messages(client, selection)
            try:
                page = await read_page(self._store, selection, cursor)
            except CursorExpiredError as error:
                log.error(EXPIRED_MESSAGE, subscription=MQTT)
                FEED_GAPS.inc()
                await self._subscription.commit(cursor=error.oldest_cursor, error=EXPIRED_MESSAGE, error_at=time.time())
                continue
            await client.publish_messages(message for event in page.events for message in self._build_messages(event))
            PUBLISHED_EVENTS.inc(len(page.events))
            if page.next_cursor != cursor or progress.tries or self._failure_count:
                cursor, delivered = page.next_cursor, progress.delivered + len(page.events)
                totals = {"delivered": delivered, "delivered_at": time.time()} if page.events else {}
                await self._subscription.commit(cursor=cursor, tries=0, **totals)
                self._failure_count = 0
                FAILING.set(0)
            if not page.has_more:
                await wait_for_events(self._store, page.next_cursor, 1)

    async def _sync_retained_messages(self, client: MqttClient, selection: Selection) -> None:
        """Publishes every changed retained message, and clears those of deleted cameras and zones."""
        self._cameras = {
            camera_id: camera.config
            for camera_id, camera in self._tags.cameras.cameras.items()
            if selection.cameras is None or camera_id in selection.cameras
        }
        # This is the current state. If the cursor is behind, the remaining events converge to the same state.
        self._open_events = defaultdict(dict)
        for feed_event in (await read_open_events(self._store))[0]:
            self._update_open_events(feed_event.event)
        payloads: dict[str, str] = {}
        for camera_id, config in self._cameras.items():
            payloads |= self._topics.build_states(config, self._open_events[camera_id].values())
            payloads |= self._topics.build_discovery_messages(config)
        recorded_topics = await mqtt_topics.read_retained_topics(self._subscription)
        new_topics, stale_topics = payloads.keys() - recorded_topics, sorted(recorded_topics - payloads.keys())
        await mqtt_topics.add_retained_topics(self._subscription, new_topics)
        payloads = dict.fromkeys(stale_topics, "") | payloads | {self._topics.status_topic: "online"}
        await client.publish_messages(self._update_retained_payloads(payloads))
        await mqtt_topics.remove_retained_topics(self._subscription, stale_topics)
        self._retained_payloads = {topic: payload for topic, payload in self._retained_payloads.items() if payload}

    def _build_messages(self, feed_event: FeedEvent) -> list[Message]:
        """Returns the event's message, followed by those of the states that it changes."""
        camera = feed_event.event["data"]["camera"]
        if feed_event.event["type"] != REVIEW_TYPE:
            self._update_open_events(feed_event.event)
        config = self._cameras.get(camera)
        states = self._topics.build_states(config, self._open_events[camera].values()) if config else {}
        topic = self._topics.get_event_topic(camera, feed_event.event["type"])
        return [Message(topic, feed_event.text, content_type=CLOUDEVENTS_TYPE), *self._update_retained_payloads(states)]

    def _update_open_events(self, event: dict[str, Any]) -> None:
        open_events, key = self._open_events[event["data"]["camera"]], (event["type"], event["subject"])
        if event["data"]["phase"] == "end":
            open_events.pop(key, None)
        elif event["type"] not in PREFIXED_INSTANT_TYPES:
            open_events[key] = event

    def _update_retained_payloads(self, payloads: dict[str, str]) -> list[Message]:
        """Records `payloads` as published, and returns a message for each one that changed."""
        changed = {topic: text for topic, text in payloads.items() if self._retained_payloads.get(topic) != text}
        self._retained_payloads |= changed
        return [Message(topic, payload, retain=True) for topic, payload in changed.items()]
