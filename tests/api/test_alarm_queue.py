"""The queue of unreviewed alarms, and conditional reviews."""

import time

from sammi_services.store.feed.append import META, QUEUE
from sammi_services.store.feed.retention import RetentionSettings, trim_feed
from testkit.api_server import make_event


def get_queued_ids(api_server):
    queue = api_server.viewer.get("/v1/alarms/queue").raise_for_status().json()
    assert queue["total"] == len(queue["alarms"])
    return [alarm["id"] for alarm in queue["alarms"]]


def put_review(client, event, headers=None, **body):
    return client.put(f"/v1/events/{event['id']}/review", json={"verdict": "acknowledged", **body}, headers=headers)


def test_alarm_stays_queued_after_its_end_until_reviewed_and_returns_on_withdrawal(api_server):
    assert get_queued_ids(api_server) == []
    start, _, removal, end = api_server.publish(
        make_event(type="object.abandoned", subject="bag"),
        make_event(type="motion"),
        make_event(type="object.removed"),
        make_event(type="object.abandoned", phase="end", subject="bag"),
    )
    assert get_queued_ids(api_server) == [removal["id"], start["id"]]
    put_review(api_server.viewer, end).raise_for_status()
    assert get_queued_ids(api_server) == [removal["id"]]
    api_server.viewer.delete(f"/v1/events/{end['id']}/review").raise_for_status()
    assert get_queued_ids(api_server) == [removal["id"], start["id"]]


def test_queue_limit_returns_newest_alarms_and_full_total(api_server):
    now = time.time()
    alarms = api_server.publish(*(make_event(type="object.removed", at=now) for _ in range(30)))
    queue = api_server.viewer.get("/v1/alarms/queue?limit=25").json()
    assert (queue["alarms"], queue["total"]) == (alarms[:4:-1], 30)
    assert api_server.viewer.get("/v1/alarms/queue?camera=hall").status_code == 422


def test_feed_without_queue_is_indexed_on_first_read(api_server):
    reviewed, unreviewed = api_server.publish(make_event(type="object.removed"), make_event(type="camera.moved"))
    put_review(api_server.viewer, reviewed).raise_for_status()
    api_server.call(api_server.store.durable.run([("DEL", QUEUE), ("HDEL", META, "queue_version")]))
    assert get_queued_ids(api_server) == [unreviewed["id"]]


def test_retention_removes_expired_alarms_from_queue(api_server):
    _, recent = api_server.publish(
        make_event(type="object.removed", at=time.time() - 9000), make_event(type="object.removed")
    )
    assert len(get_queued_ids(api_server)) == 2
    api_server.call(trim_feed(api_server.store, RetentionSettings(events_days=0.01)))
    assert get_queued_ids(api_server) == [recent["id"]]


def test_conditional_review_of_reviewed_alarm_is_rejected_and_retains_note(api_server):
    [alarm] = api_server.publish(make_event(type="object.abandoned"))
    assert put_review(api_server.admin, alarm, {"If-None-Match": "*"}, note="sent Ali").status_code == 200
    assert put_review(api_server.viewer, alarm, {"If-None-Match": "*"}).json()["code"] == "stale_edit"
    detail = api_server.viewer.get(f"/v1/events/{alarm['id']}").json()
    assert detail["review"]["note"] == "sent Ali" and len(detail["review_history"]) == 1
