"""Erasure and `max_retention_days` reach every copy of a camera's personal data."""

import json
import time

import pytest

from sammi.timestamps import format_timestamp
from sammi_services.api import camera_retention
from sammi_services.store import keys
from sammi_services.store.analytics.expiry import get_tracks_key
from sammi_services.store.camera_list import CameraList
from sammi_services.store.explanations import read_explanations
from sammi_services.store.feed.outbox import read_outbox, relay_events
from sammi_services.store.feed.webhooks import build_failure_write
from sammi_services.store.generations import Boundary, record_deletion
from sammi_services.store.result_archive import archive_results, iterate_results
from sammi_services.store.streams import StreamWriter, flush_writers
from testkit.api_server import ApiTestServer, make_event
from testkit.evidence import list_evidence_files
from testkit.polling import wait_until
from testkit.processor_harness import ProcessorHarness, make_drop_actors, run_due_evidence_jobs

pytestmark = pytest.mark.usefixtures("configure")

DAY_SECONDS = 86400
PATH = "/v1/cameras/yard"


def relay_outbox(api_server):
    """Relay the whole stored outbox, as the camera's next owner does."""
    durable = api_server.store.durable
    api_server.call(relay_events(durable, {"yard": api_server.call(read_outbox(durable, "yard"))}))


def backdate_creation(api_server, days):
    client = api_server.redis.client
    revision = client.hget(keys.REVISIONS, "yard").split()[0].decode()
    client.hset(keys.REVISIONS, "yard", f"{revision} {round(1000 * (time.time() - days * DAY_SECONDS))}")


def erase_all(api_server):
    body = {"since": format_timestamp(0), "until": format_timestamp(time.time() - DAY_SECONDS)}
    return api_server.admin.post(f"{PATH}/erasures", json=body).raise_for_status().json()


def enforce_limits(api_server):
    api_server.call(camera_retention.enforce_limits(CameraList(api_server.store)))


def enforce_one_day_limit(api_server):
    api_server.admin.patch(PATH, json={"max_retention_days": 1, "evidence_days": 9}).raise_for_status()
    enforce_limits(api_server)


async def list_result_ids(store):
    return [entry.id async for entries in iterate_results(store, "yard") for entry in entries]


@pytest.fixture
def harness(api_server):
    """Return a camera whose `alarm` of two days ago has ended, was marked false, and failed at `webhook_path`."""
    store, (owner, bag) = api_server.store, make_drop_actors(4, 10)
    harness = ProcessorHarness(
        api_server, epoch=int(time.time()) - 2 * DAY_SECONDS, fps=2, frames=True, abandoned_after=2
    )
    backdate_creation(api_server, 3)
    harness.process_scene([owner, lambda at: [blob._replace(appearance=bytes(48)) for blob in bag(at)]], 30)
    run_due_evidence_jobs(api_server)
    relay_outbox(api_server)
    writer = StreamWriter(keys.get_results_key("yard"), 3600, 1 << 20)
    writer.pending += harness.entries
    api_server.call(flush_writers(store.volatile, [writer]))
    api_server.call(archive_results(store.volatile, {"yard": harness.entries[20].id}))
    [harness.alarm] = [event.to_dict() for event in harness.get_start_events("object.abandoned")]
    api_server.viewer.put(f"/v1/events/{harness.alarm['id']}/review", json={"verdict": "false_alarm"})
    webhook = api_server.admin.post("/v1/webhooks", json={"url": "http://127.0.0.1:9/"}).json()
    api_server.call(store.durable.call(*build_failure_write(webhook["id"], "1-0", json.dumps(harness.alarm), "", 1, 1)))
    harness.webhook_path = f"/v1/webhooks/{webhook['id']}"
    return harness


def list_stored_kinds(harness, tmp_path):
    api_server, subject = harness.api_server, harness.alarm["subject"]
    relay_outbox(api_server)
    stored = {
        "evidence": list_evidence_files(tmp_path),
        "events": api_server.viewer.get("/v1/events?camera=yard&type=object.abandoned").json()["events"],
        "reviews": api_server.redis.client.hlen(keys.build_feed_key("reviews")),
        "suppressions": api_server.viewer.get(f"{PATH}/suppressions").json()["suppressions"],
        "explanations": api_server.call(read_explanations(api_server.store, "yard", subject)),
        "tracks": api_server.redis.client.xlen(get_tracks_key("yard")),
        "results": api_server.call(list_result_ids(api_server.store))[:-1],  # the last is the rules' position
        "failures": api_server.admin.get(f"{harness.webhook_path}/failures").json()["failures"],
    }
    return {kind for kind, value in stored.items() if value}


@pytest.mark.parametrize("erase", [erase_all, enforce_one_day_limit])
def test_old_data_of_every_kind_is_erased_and_not_relayed_again(api_server, harness, tmp_path, erase):
    retained = api_server.publish(
        make_event("yard", "line.crossed"), make_event("gate", "line.crossed", at=harness.epoch)
    )
    assert len(list_stored_kinds(harness, tmp_path)) == 8
    erase(api_server)
    assert list_stored_kinds(harness, tmp_path) == set()
    assert api_server.viewer.get("/v1/events").json()["events"] == retained


def test_limit_retains_held_incident(api_server, harness, tmp_path):
    api_server.admin.put(f"{harness.get_evidence_path()}/hold", json={}).raise_for_status()
    enforce_one_day_limit(api_server)
    assert list_stored_kinds(harness, tmp_path) == {"evidence", "events", "reviews", "suppressions", "explanations"}


def test_explanation_is_erased_after_its_events_have_expired(api_server, harness):
    api_server.redis.client.delete(*api_server.redis.client.keys("sammi:{feed}:*"))
    erase_all(api_server)
    assert api_server.call(read_explanations(api_server.store, "yard", harness.alarm["subject"])) is None


@pytest.mark.parametrize("limited_generation", [1, 2])
def test_limit_applies_after_deletion_and_not_to_other_camera_with_same_id(api_server, limited_generation):
    client, now = api_server.redis.client, time.time()
    limits = {limited_generation: {"max_retention_days": 1}}
    events = api_server.publish(*(make_event("yard", "line.crossed", at=now - days * DAY_SECONDS) for days in (5, 2)))
    api_server.add_camera("yard", **limits.get(1, {}))
    backdate_creation(api_server, 6)
    api_server.admin.delete(PATH).raise_for_status()
    api_server.call(record_deletion(api_server.store, "yard", Boundary("0-0", int(1000 * (now - 4 * DAY_SECONDS)), 0)))
    client.delete(keys.get_removed_key("events"))
    api_server.add_camera("yard", **limits.get(2, {}))
    backdate_creation(api_server, 3)
    enforce_limits(api_server)
    del events[limited_generation - 1]
    assert api_server.viewer.get("/v1/events").json()["events"] == events


def test_periodic_sweep_erases_expired_events(api_server, monkeypatch):
    api_server.add_camera("yard", max_retention_days=1)
    api_server.publish(make_event("yard", "line.crossed", at=time.time() - 2 * DAY_SECONDS))
    monkeypatch.setattr(camera_retention, "SWEEP_INTERVAL_SECONDS", 0.05)
    with ApiTestServer(api_server.redis.url):
        wait_until(lambda: not api_server.viewer.get("/v1/events").json()["events"])
