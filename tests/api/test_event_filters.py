"""Filters by review and by an event's data, the CSV export, and review events."""

import csv

import pytest

from sammi_services.api import event_export
from testkit.api_server import make_event


def list_events(api_server, **query):
    """Return the events of all the pages."""
    events, page = [], {"more": True}
    while page["more"]:
        page = api_server.viewer.get("/v1/events", params=query).raise_for_status().json()
        events += page["events"]
        query["cursor"] = page["next"]
    return events


def put_review(api_server, event, verdict, note=""):
    body = {"verdict": verdict, "note": note}
    return api_server.admin.put(f"/v1/events/{event['id']}/review", json=body).raise_for_status().json()


@pytest.mark.parametrize("order", ["oldest", "newest"])
def test_review_filter_searches_beyond_first_page(api_server, order):
    alarms = api_server.publish(*(make_event(type="object.removed") for _ in range(12)))
    for alarm in alarms[3:]:
        put_review(api_server, alarm, "false_alarm" if alarm is alarms[5] else "acknowledged")
    step = 1 if order == "oldest" else -1
    assert list_events(api_server, review="unreviewed", order=order, limit=2) == alarms[:3][::step]
    states = ["unreviewed", "false_alarm"]
    assert list_events(api_server, review=states, order=order, limit=2) == [*alarms[:3], alarms[5]][::step]
    assert api_server.viewer.get("/v1/alarms?review=unreviewed").status_code == 422


def test_data_filters_match_exact_values(api_server):
    door, yard, gate, car, walker = api_server.publish(
        make_event(type="zone.loitering", zone="door, north"),
        make_event(type="zone.occupied", zone="yard"),
        make_event(type="line.crossed", line="gate"),
        make_event(type="vehicle.stopped", zone="yard", label="vehicle"),
        make_event(type="line.crossed", line="exit", label="person"),
    )
    assert list_events(api_server, zone="door, north") == [door]
    assert list_events(api_server, zone=["yard", "door, north"], limit=1) == [door, yard, car]
    assert list_events(api_server, line="gate") == [gate]
    assert list_events(api_server, zone="yard", label="vehicle") == [car]
    assert list_events(api_server, label="person") == [walker]
    assert api_server.viewer.get("/v1/alarms?zone=yard").json()["alarms"] == [car, yard]


def test_csv_has_every_page_with_reviews_and_escapes_formulas(api_server, monkeypatch):
    monkeypatch.setattr(event_export, "PAGE_SIZE", 2)
    api_server.add_camera("lobby", name="=Main hall")
    alarms = api_server.publish(*(make_event(type="zone.loitering", zone="@door") for _ in range(5)), make_event())[:5]
    put_review(api_server, alarms[4], "false_alarm", '+1, "a bin"\nmoved')
    response = api_server.viewer.get("/v1/events?format=csv&type=zone.loitering&limit=1")
    rows = list(csv.DictReader(response.content.decode("utf-8-sig").splitlines(keepends=True)))
    assert [row["id"] for row in rows] == [alarm["id"] for alarm in alarms]
    expected_cells = {"camera_name": "'=Main hall", "zone": "'@door", "review": "false_alarm", "reviewed_by": "admin"}
    assert (expected_cells | {"note": '\'+1, "a bin"\nmoved'}).items() <= rows[4].items()
    assert rows[0]["review"] == ""


@pytest.mark.parametrize("query", [{}, {"camera": "lobby"}, {"type": "object.removed", "phase": "start"}])
def test_review_events_are_listed_only_on_request(api_server, query):
    [alarm] = api_server.publish(make_event(type="object.removed"))
    review = put_review(api_server, alarm, "acknowledged", "sent Ali")
    api_server.viewer.delete(f"/v1/events/{alarm['id']}/review").raise_for_status()
    [later_alarm] = api_server.publish(make_event(type="object.removed"))
    assert list_events(api_server, limit=1, **query) == [alarm, later_alarm]
    _, reviewed, withdrawn, _ = list_events(api_server, reviews=True, **query)
    assert (reviewed["type"], reviewed["subject"], reviewed["time"]) == ("sammi.review", alarm["subject"], review["at"])
    assert (reviewed["data"]["event"], reviewed["data"]["review"]) == (alarm["id"], review)
    assert (withdrawn["data"]["review"], withdrawn["data"]["by"]) == (None, "viewer")
    assert list_events(api_server, reviews=True, type="motion") == []
