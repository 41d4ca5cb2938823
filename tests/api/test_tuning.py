"""Explanations of past alarms, suppressions and false-alarm rates, from scripted results through a real Redis."""

import time

import pytest

from sammi_services.coordination.stream_cursor import dump_processing_config
from sammi_services.store import keys
from sammi_services.store.cameras import get_camera
from testkit.api_server import make_event
from testkit.processor_harness import ProcessorHarness, make_drop_actors
from testkit.result_builders import make_object

PATH = "/v1/cameras/yard"
BUCKET, SUITCASE = bytes(range(48)), bytes(range(208, 256))
CLOCK_AREA = [[0, 0], [0.2, 0], [0.2, 0.2], [0, 0.2]]


def make_actors(appearance, at, until=1e9):
    owner, item = make_drop_actors(at, until)
    return [owner, lambda time: [blob._replace(appearance=appearance) for blob in item(time)]]


def apply_stored_config(harness):
    """Add the `config` entry that ingest writes after an edit."""
    camera = harness.api_server.call(get_camera(harness.store, "yard"))
    harness.revision = camera.revision
    harness.add_entry("config", harness.now - 0.02, dump_processing_config(camera.config))


@pytest.fixture
def harness(api_server, configure):
    """Return a camera that has had one alarm, which is at `event_path` in the API."""
    harness = ProcessorHarness(api_server, epoch=int(time.time()) + 5, abandoned_after=5, ignore=[CLOCK_AREA])
    others = [make_object((8, 8, 40, 40), 1), make_object((500, 100, 8, 8), 1), make_object((400, 120, 200, 200), 1)]
    harness.process_scene([*make_actors(BUCKET, 5, 15), *others], 14)
    (alarm,) = api_server.publish(*(event.to_dict() for event in harness.get_start_events("object.abandoned")))
    harness.event_path = f"/v1/events/{alarm['id']}"
    harness.process_scene([], 40)
    return harness


def mark_false(harness, **body):
    harness.api_server.viewer.put(
        f"{harness.event_path}/review", json={"verdict": "false_alarm"} | body
    ).raise_for_status()


def list_suppressions(api_server):
    return api_server.viewer.get(f"{PATH}/suppressions").json()["suppressions"]


def test_past_alarm_explains_every_stationary_thing_under_settings_of_its_time(api_server, harness):
    api_server.admin.patch(PATH, json={"abandoned_after": 99, "ignore": None})
    explanations = api_server.viewer.get(f"{harness.event_path}/explanations").json()["explanations"]
    assert [(entry["reason"], entry["setting"]) for entry in explanations] == [
        ("reported", "abandoned_after"),
        ("size", "max_object_size"),
        ("ignored", "ignore"),
        ("size", "min_size"),
    ]
    assert explanations[0]["summary"].startswith("Reported: it was unattended for 5 s")
    assert explanations[1]["summary"] == "Not reported: it covers more than 8% of the frame."


def test_false_alarm_suppresses_same_object_from_its_stream_position_also_in_replay(api_server, harness):
    mark_false(harness)
    harness.process_scene(make_actors(BUCKET, 45, 55), 80, commit=False)  # before the config entry
    apply_stored_config(harness)
    harness.process_scene([*make_actors(BUCKET, 85, 100), *make_actors(SUITCASE, 125)], 140, commit=False)
    expected = list(harness.processor.events)
    starts = [event for event in expected if (event.type, event.phase) == ("sammi.object.abandoned", "start")]
    assert [round(event.since - harness.epoch) for event in starts] == [45, 125]
    harness.restore_from_checkpoint()
    assert harness.processor.events == expected


def test_deleted_suppression_lets_object_in_view_alarm(api_server, harness):
    mark_false(harness)
    (suppression,) = list_suppressions(api_server)
    assert (suppression["by"], suppression["type"]) == ("viewer", "sammi.object.abandoned")
    apply_stored_config(harness)
    harness.process_scene(make_actors(BUCKET, 45), 60)
    assert len(harness.get_start_events("object.abandoned")) == 1
    statuses = [api_server.viewer.delete(f"{PATH}/suppressions/{suppression['id']}").status_code for _ in range(2)]
    assert statuses == [204, 404]
    apply_stored_config(harness)
    harness.process_scene(make_actors(BUCKET, 45), 61)
    assert len(harness.get_start_events("object.abandoned")) == 2


@pytest.mark.parametrize("body", [None, {"verdict": "acknowledged"}, {"verdict": "false_alarm", "suppress": False}])
def test_later_review_deletes_suppression(api_server, harness, body):
    mark_false(harness)
    api_server.viewer.request("PUT" if body else "DELETE", f"{harness.event_path}/review", json=body)
    assert list_suppressions(api_server) == []


def test_repeated_verdict_restores_deleted_suppression_only_on_request(api_server, harness):
    mark_false(harness)
    api_server.viewer.delete(f"{PATH}/suppressions/{list_suppressions(api_server)[0]['id']}")
    mark_false(harness, note="the cleaner's bucket")
    assert list_suppressions(api_server) == []
    mark_false(harness, suppress=True)
    assert len(list_suppressions(api_server)) == 1


def test_suppression_survives_edits_and_is_neither_a_setting_nor_a_change(api_server, harness):
    mark_false(harness)
    camera = api_server.admin.put(PATH, json={"name": "Yard", "suppressions": []}).json()
    assert len(list_suppressions(api_server)) == len(api_server.admin.get(f"{PATH}/history").json()["changes"]) == 1
    assert "suppressions" not in camera and "suppressions" not in api_server.admin.get("/v1/config").text


@pytest.mark.parametrize("suppress_for", [0, 1e-6])
def test_expired_or_switched_off_suppression_is_not_listed(api_server, harness, suppress_for):
    api_server.admin.patch(PATH, json={"suppress_for": suppress_for})
    mark_false(harness)
    assert list_suppressions(api_server) == []


def test_false_alarm_rate_counts_reviewed_alarms_of_one_camera(api_server):
    api_server.add_camera("yard")
    assert api_server.viewer.get(f"{PATH}/false-alarm-rate").json()["rate"] is None
    types = ["object.abandoned"] * 3 + ["camera.tampered"] * 2 + ["motion"]
    events = api_server.publish(*(make_event("yard", name) for name in types), make_event("other", "object.abandoned"))
    for index, verdict in {
        0: "false_alarm",
        1: "acknowledged",
        3: "acknowledged",
        4: "acknowledged",
        5: "false_alarm",
        6: "false_alarm",
    }.items():
        api_server.viewer.put(f"/v1/events/{events[index]['id']}/review", json={"verdict": verdict})
    rate = api_server.viewer.get(f"{PATH}/false-alarm-rate").json()
    assert (rate["alarms"], rate["reviewed"], rate["false_alarms"], rate["rate"]) == (5, 4, 1, 0.25)
    assert rate["types"]["sammi.object.abandoned"]["rate"] == 0.5


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({"absorb_after": 99}, 422, "only the rules'"),
        ({"abandoned_after": -1}, 422, "abandoned_after"),
        ({}, 503, "jobs"),
    ],
)
def test_trial_that_cannot_run_names_cause(api_server, body, status, cause):
    api_server.add_camera("yard")
    assert api_server.admin.post(f"{PATH}/trials", json={}).json()["frames"] == 0
    api_server.redis.client.xadd(keys.get_results_key("yard"), {"h": "", "d": ""})
    response = api_server.admin.post(f"{PATH}/trials", json=body)
    assert (response.status_code, cause in response.json()["detail"]) == (status, True)
