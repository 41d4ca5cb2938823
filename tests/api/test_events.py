import random
import time
from datetime import datetime

import pytest

from sammi.event_types import EVENT_TYPES
from sammi.timestamps import format_timestamp
from sammi_services.store.feed.alarms import read_open_alarms
from sammi_services.store.feed.retention import RetentionSettings, trim_feed
from testkit.api_server import make_event


def read_all_pages(api_server, **query):
    events = []
    while True:
        page = api_server.viewer.get("/v1/events", params=query).raise_for_status().json()
        assert len(page["events"]) <= query.get("limit", 100)
        events += page["events"]
        query["cursor"] = page["next"]
        if not page["more"]:
            return events


def test_random_filters_match_linear_search_in_both_orders(api_server):
    rng, now = random.Random(1), round(time.time())
    cameras = [f"cam{index}" for index in range(12)]
    for camera in cameras:
        api_server.add_camera(camera, tags=["north"] if camera < "cam4" else [])
    # Most timestamps are in order. Some are hours late, and some are in the future.
    times = [now - 9000 + 10 * index + rng.choice([0, 0, 0, -3, -8000, 20000]) for index in range(600)]
    phases = ["start", "update", "end"]
    events = [make_event(rng.choice(cameras), rng.choice(EVENT_TYPES), rng.choice(phases), at=at) for at in times]
    api_server.publish(*events)
    for _ in range(40):
        query = {
            "camera": rng.sample(cameras, rng.choice([0, 0, 1, 9])),
            "tag": rng.choice([[], [], ["North"]]),
            "type": rng.sample(EVENT_TYPES, rng.choice([0, 1, 7])),
            "phase": rng.sample(phases, rng.choice([0, 0, 1])),
            "order": rng.choice(["oldest", "newest"]),
            "limit": rng.choice([19, 70, 1000]),
        }
        bounds = zip(("since", "until"), sorted(rng.sample(times, 2)), strict=True)
        query |= {name: format_timestamp(at) for name, at in bounds if rng.random() < 0.5}
        expected = [
            event
            for event in events
            if event["data"]["camera"] in (query["camera"] or cameras)
            and (not query["tag"] or event["data"]["camera"] < "cam4")
            and event["type"][6:] in (query["type"] or EVENT_TYPES)
            and event["data"]["phase"] in (query["phase"] or phases)
            and query.get("since", "") <= event["time"] < query.get("until", "9")
        ]
        assert read_all_pages(api_server, **query) == expected[:: 1 if query["order"] == "oldest" else -1], query


def test_cursor_contains_event_time(api_server, monkeypatch):
    days = ("2024-02-29T23:59:59.999Z", "2024-03-01T00:00:00.001Z", "2025-01-31T12:00:00Z")
    times = [datetime.fromisoformat(day).timestamp() for day in days]
    monkeypatch.setattr(api_server.app.state.context, "retention", RetentionSettings(events_days=36500))
    events = api_server.publish(*(make_event(at=timestamp) for timestamp in times))
    for timestamp, event in zip(times, events, strict=True):
        assert api_server.viewer.get(f"/v1/events/{event['id']}").json()["cursor"] == f"{round(timestamp * 1000)}-0"


def test_polling_with_cursor_returns_each_new_event_once(api_server):
    cursor = api_server.viewer.get("/v1/events").json()["next"]
    for _ in range(3):
        _, expected = api_server.publish(make_event("hall"), make_event("lobby"))
        page = api_server.viewer.get("/v1/events", params={"camera": "lobby", "cursor": cursor}).json()
        assert (page["events"], page["more"]) == ([expected], False)
        cursor = page["next"]


def test_filters_accept_alternative_spellings_and_time_formats(api_server):
    at = datetime.now().astimezone().replace(microsecond=0).timestamp() - 100
    _, abandoned, crossing = api_server.publish(
        make_event(at=at - 1), make_event(type="object.abandoned", at=at), make_event(type="line.crossed")
    )
    local_time = format_timestamp(at + 3600)[:19]
    for query in (
        "type=sammi.object.abandoned,Line.Crossed",
        "type=object.abandoned&type=line.crossed&phase=START&camera=",
        f"since={at}",
        f"since={format_timestamp(at)[:19]}",
        f"since={local_time}+01:00",
        f"since={local_time}%2B01:00&until=9999-01-01",
    ):
        assert api_server.viewer.get(f"/v1/events?{query}").json()["events"] == [abandoned, crossing], query


@pytest.mark.parametrize("query", ["type=bag", "cursor=x", "limit=1001", "since=yesterday", "camera=a/b", "typ=motion"])
def test_invalid_parameter_returns_422_naming_it(api_server, query):
    response = api_server.viewer.get(f"/v1/events?{query}")
    assert (response.status_code, response.json()["code"]) == (422, "invalid")
    assert response.json()["faults"][0]["field"] == query.partition("=")[0]


def test_expired_cursor_returns_410_with_oldest_cursor(api_server):
    api_server.publish(*(make_event(at=time.time() - 3 * 86400) for _ in range(3)))
    expired_cursor = api_server.viewer.get("/v1/events?limit=2").json()["next"]
    head_cursor = api_server.viewer.get("/v1/events?camera=quiet").json()["next"]
    retained = api_server.publish(make_event())
    assert api_server.call(trim_feed(api_server.store, RetentionSettings(events_days=2))) == 3
    for path in ("/v1/events", "/v1/events/stream"):
        response = api_server.viewer.get(path, params={"cursor": expired_cursor})
        assert (response.status_code, response.json()["code"]) == (410, "cursor_expired")
    assert read_all_pages(api_server, cursor=response.json()["oldest"]) == retained
    assert read_all_pages(api_server, cursor=head_cursor) == retained
    assert read_all_pages(api_server, cursor=expired_cursor, order="newest") == []


def test_cursor_from_lost_feed_returns_410(api_server):
    api_server.publish(make_event(at=time.time() - 5))
    cursor = api_server.viewer.get("/v1/events").json()["next"]
    api_server.redis.client.flushall()
    assert api_server.viewer.get("/v1/events", params={"cursor": cursor}).status_code == 410
    api_server.publish(make_event())
    assert api_server.viewer.get("/v1/events", params={"cursor": cursor}).status_code == 410


def test_retention_keeps_newest_events_within_size_and_deletes_unused_keys(api_server):
    at = time.time() - 9000
    events = [
        make_event(f"cam{n % 5}", "motion", phase, f"s{n}", at - n) for n in range(400) for phase in ("start", "end")
    ]
    api_server.publish(*events)
    api_server.viewer.put(f"/v1/events/{events[0]['id']}/review", json={"verdict": "false_alarm"}).raise_for_status()
    api_server.call(trim_feed(api_server.store, RetentionSettings(events_memory=100_000)))
    retained = read_all_pages(api_server)
    assert retained == events[-len(retained) :]
    assert 100 < len(retained) < 200
    assert api_server.viewer.get(f"/v1/events/{events[0]['id']}").status_code == 404
    api_server.call(trim_feed(api_server.store, RetentionSettings(events_days=1e-9)))  # also the review event
    remaining_keys = {key.decode().rpartition("}:")[2] for key in api_server.redis.client.keys("*{feed}*")}
    assert remaining_keys <= {"events", "meta", "skew"}


def test_alarms_lists_open_events_even_past_retention(api_server):
    old = time.time() - 3 * 86400
    abandoned, *_, occupancy = api_server.publish(
        make_event(type="object.abandoned", at=old),
        make_event(subject="walk"),
        make_event(type="line.crossed"),
        make_event("hall", "zone.occupied", subject="door"),
        make_event(subject="walk", phase="end"),
        make_event("hall", "zone.occupied", "update", "door", count=2),
    )
    api_server.call(trim_feed(api_server.store, RetentionSettings(events_days=1)))
    assert api_server.viewer.get("/v1/alarms").json()["alarms"] == [occupancy, abandoned]
    assert api_server.viewer.get("/v1/alarms?type=object.abandoned").json()["alarms"] == [abandoned]
    assert api_server.call(read_open_alarms(api_server.store, "hall")) == [occupancy]
    response = api_server.viewer.put(f"/v1/events/{abandoned['id']}/review", json={"verdict": "acknowledged"})
    assert response.status_code == 200


def test_event_detail_includes_related_start_and_end(api_server):
    start, update = api_server.publish(
        *(make_event("hall", "zone.occupied", phase, "door") for phase in ("start", "update"))
    )
    detail = api_server.viewer.get(f"/v1/events/{start['id']}").json()
    assert (detail["event"], detail["related"], detail["open"]) == (start, [start, update], True)
    [end] = api_server.publish(make_event("hall", "zone.occupied", "end", "door"))
    for requested, related in ((start, [start, end]), (update, [start, update, end]), (end, [start, end])):
        detail = api_server.viewer.get(f"/v1/events/{requested['id']}").json()
        assert (detail["event"], detail["related"], detail["open"]) == (requested, related, False)


def test_review_records_token_name_and_applies_to_entire_subject(api_server):
    operator = api_server.create_client(
        api_server.admin.post("/v1/tokens", json={"name": "Night desk", "role": "viewer"}).json()["token"]
    )
    start, _ = api_server.publish(make_event(type="object.abandoned", subject="bag"), make_event())
    path = f"/v1/events/{start['id']}/review"
    review = operator.put(path, json={"verdict": "false_alarm", "note": "a bin"}).json()
    assert (review["by"], review["verdict"], review["note"]) == ("Night desk", "false_alarm", "a bin")
    assert api_server.viewer.get("/v1/alarms").json()["reviews"] == {start["id"]: review}
    [end] = api_server.publish(make_event(type="object.abandoned", subject="bag", phase="end"))
    assert api_server.viewer.get("/v1/events").json()["reviews"] == {start["id"]: review, end["id"]: review}
    assert operator.delete(path).status_code == 204
    assert api_server.viewer.get(f"/v1/events/{end['id']}").json()["review"] is None
    assert operator.put("/v1/events/nothing/review", json={"verdict": "acknowledged"}).status_code == 404


def test_event_types_route_returns_registry_in_display_order(api_server):
    event_types = api_server.viewer.get("/v1/event-types").json()["event_types"]
    assert sorted(description["type"] for description in event_types) == sorted(EVENT_TYPES)
    assert event_types[1] == {"type": "object.removed", "label": "Removed object", "alarm": True, "instant": True}
    assert event_types[-1] == {"type": "motion", "label": "Motion", "alarm": False, "instant": False}
