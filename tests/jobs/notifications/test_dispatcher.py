"""Filters, the rate limit, retries and escalation, on a real feed. The RQ job is replaced by a recorder."""

import asyncio
import time
from types import SimpleNamespace

import pytest

from sammi_services.jobs.notifications.dispatcher import NotificationDispatcher
from sammi_services.store import keys, queues
from sammi_services.store.camera_list import CameraList
from sammi_services.store.feed.notifications import CHANNELS, Channel
from sammi_services.store.feed.query import START_CURSOR
from sammi_services.store.feed.subscriptions import Subscription, get_progress_key
from sammi_services.store.tags import TagIndex
from testkit.api_server import make_event


class ChannelHarness:
    def __init__(self, api_server, **settings):
        self._api, store = api_server, api_server.store
        defaults = {"url": "json://127.0.0.1:9", "dashboard_url": "https://site.test", "service": "JSON"}
        self.channel = Channel(**defaults, **settings, created_at="")
        self.messages, self.error = [], None
        api_server.call(CHANNELS.create(store, self.channel, START_CURSOR))
        subscription = Subscription(store, self.channel.id, 600)
        api_server.call(subscription.acquire_lease())
        self._dispatcher = NotificationDispatcher(subscription, TagIndex(CameraList(store)), asyncio.Event())

    async def run_job(self, _store, queue, _function, _channel_id, title, body, event):
        self.messages.append(SimpleNamespace(queue=queue, title=title, body=body, event=event))
        return self.error

    def dispatch(self):
        """Return the messages that are attempted until none is due."""
        self.messages = []
        while self._api.call(self._dispatcher.send_next_message(self.channel)):
            pass
        return self.messages

    def set_progress(self, **fields):
        self._api.redis.client.hset(get_progress_key(self.channel.id), mapping=fields)

    def get_status(self):
        return self._api.admin.get(f"/v1/notifications/{self.channel.id}").json()["status"]


@pytest.fixture
def create_harness(api_server, monkeypatch):
    def create_harness(**settings):
        harness = ChannelHarness(api_server, **settings)
        monkeypatch.setattr(queues, "run_delivery_job", harness.run_job)
        return harness

    return create_harness


def make_alarm(camera="lobby", **fields):
    return make_event(camera, "object.abandoned", **fields)


def test_default_filter_sends_alarm_starts_with_name_local_time_and_link(api_server, create_harness):
    api_server.add_camera("lobby", name="Main lobby", timezone="Asia/Tokyo")
    alarm = make_alarm(at=1_700_000_000, zone="door")
    api_server.publish(alarm, make_event(), make_alarm(phase="end", subject=alarm["subject"]))
    harness = create_harness()
    assert harness.get_status()["state"] == "untried"
    [message] = harness.dispatch()
    assert (message.title, message.event) == ("Abandoned object on Main lobby", alarm)
    assert message.body.splitlines() == [
        "Abandoned object on Main lobby, 2023-11-15 07:13:20 JST",
        "Zone: door",
        f"https://site.test/#/events/{alarm['id']}",
    ]
    assert {"state": "ok", "delivered": 1, "lag": 0}.items() <= harness.get_status().items()


def test_tag_and_type_filters_select_events(api_server, create_harness):
    api_server.add_camera("yard", tags=["outside"])
    api_server.publish(make_alarm("yard"), make_event("lobby", "line.crossed"), make_event("yard", "line.crossed"))
    messages = create_harness(tags=["outside"], types=["line.crossed"]).dispatch()
    assert [message.title for message in messages] == ["Line crossed on yard"]


def test_rate_limit_summarises_every_waiting_event_with_rarest_first(api_server, create_harness):
    harness = create_harness(burst=2, interval=600)
    api_server.publish(make_alarm(), make_alarm())
    assert [message.title for message in harness.dispatch()] == ["Abandoned object on lobby"] * 2
    rare_alarm = make_event("vault", "object.removed")
    api_server.publish(*(make_alarm(f"camera-{index % 20}") for index in range(1200)), rare_alarm)
    assert harness.dispatch() == []

    harness.set_progress(bucket_full_at=time.time() + 599)  # one interval later
    [summary] = harness.dispatch()
    lines = summary.body.splitlines()
    assert (summary.title, summary.event) == ("1,201 events on 21 cameras", rare_alarm)
    assert lines[0].startswith("Removed object on vault") and lines[1].endswith(rare_alarm["id"])
    assert (summary.body.count("60 times"), lines[-2]) == (9, "Abandoned object: 660 more on other cameras")
    assert len(summary.body) < 2000 and harness.get_status()["delivered"] == 1203


def test_failed_message_is_retried_with_later_events_and_state_is_not_ok(api_server, create_harness):
    harness = create_harness(burst=1)
    harness.error = "the connection was refused"
    api_server.publish(make_alarm())
    assert [message.queue for message in harness.dispatch()] == [queues.NOTIFICATION_QUEUE]
    assert {"state": "retrying", "delivered": 0, "last_error": harness.error}.items() <= harness.get_status().items()
    assert api_server.viewer.get("/v1/jobs").json()["notifications"] == {"total": 1, "failing": 1}

    harness.error = None
    api_server.publish(make_alarm())
    api_server.admin.patch(f"/v1/notifications/{harness.channel.id}", json={}).raise_for_status()
    assert [(message.queue, message.title) for message in harness.dispatch()] == [("retries", "2 events on lobby")]
    assert harness.get_status()["state"] == "ok"


def test_escalation_sends_only_overdue_alarms_without_review(api_server, create_harness):
    now = time.time()
    ignored, reviewed, withdrawn = (make_alarm(name, at=now - 400) for name in ("ignored", "reviewed", "withdrawn"))
    api_server.publish(ignored, reviewed, withdrawn, make_alarm("recent"))
    for alarm in (reviewed, withdrawn):
        api_server.viewer.put(f"/v1/events/{alarm['id']}/review", json={"verdict": "acknowledged"}).raise_for_status()
    api_server.viewer.delete(f"/v1/events/{withdrawn['id']}/review").raise_for_status()
    harness = create_harness(escalate_after=300)
    messages = harness.dispatch()
    assert [message.event for message in messages] == [ignored, withdrawn]
    assert messages[0].title == "Not acknowledged: Abandoned object on ignored"
    harness.channel.escalate_after = 0.001
    assert [message.event["data"]["camera"] for message in harness.dispatch()] == ["recent"]


def test_events_deleted_by_retention_are_reported(api_server, create_harness):
    harness = create_harness()
    api_server.publish(make_event())
    [(cursor, _)] = api_server.redis.client.xrange(keys.FEED)
    api_server.redis.client.hset(keys.build_feed_key("meta"), "trimmed", cursor)
    assert [message.title for message in harness.dispatch()] == ["Notifications were lost"]
