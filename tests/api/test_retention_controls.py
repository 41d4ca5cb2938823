"""Retention by camera, holds and erasure."""

import io
import json
import time
import zipfile
from types import SimpleNamespace

import pytest

from sammi.timestamps import format_timestamp
from sammi_services.evidence.retention import delete_evidence
from sammi_services.evidence.storage import DirectoryStorage
from sammi_services.jobs.evidence.orphans import reindex_orphans
from sammi_services.jobs.evidence.tasks import enforce_retention
from sammi_services.store import keys
from sammi_services.store.analytics.expiry import get_tracks_key
from sammi_services.store.camera_list import CameraList
from sammi_services.store.evidence import index
from sammi_services.store.feed.append import get_camera_index_key
from sammi_services.store.feed.query import read_feed_head
from sammi_services.store.feed.retention import trim_feed
from sammi_services.store.tags import TagIndex
from testkit.api_server import make_event
from testkit.evidence import list_evidence_files, trigger_offline_alarms
from testkit.processor_harness import run_due_evidence_jobs

pytestmark = pytest.mark.usefixtures("configure")

DAY_SECONDS = 86400


def record_alarms(api_server, camera="yard", count=1, age_days=2):
    """Returns the API paths of `count` alarms' evidence, newest first."""
    harness = trigger_offline_alarms(api_server, camera, count, epoch=int(time.time() - age_days * DAY_SECONDS))
    api_server.publish(*(event.to_dict() for event in harness.events.values()))
    run_due_evidence_jobs(api_server)
    evidence = api_server.viewer.get(f"/v1/cameras/{camera}/evidence").json()["evidence"]
    assert len(evidence) == count
    return [f"/v1/cameras/{camera}/evidence/{record['subject']}" for record in evidence]


def list_retained_subjects(api_server, tmp_path):
    api_server.call(enforce_retention(api_server.store))
    return {path.parent.name for path in list_evidence_files(tmp_path)}


def get_subject(path):
    return path.rpartition("/")[2]


def erase_period(api_server, since, until):
    body = {"since": format_timestamp(since), "until": format_timestamp(until)}
    return api_server.admin.post("/v1/cameras/yard/erasures", json=body)


def test_camera_retention_replaces_site_retention_also_after_deletion(api_server, configure, tmp_path):
    [short], [long], _ = (record_alarms(api_server, camera) for camera in ("short", "long", "default"))
    for camera, days in {"short": 1, "long": 3}.items():
        api_server.admin.patch(f"/v1/cameras/{camera}", json={"evidence_days": days}).raise_for_status()
    assert api_server.viewer.get(short).status_code == 404
    assert len(list_retained_subjects(api_server, tmp_path)) == 2
    api_server.admin.delete("/v1/cameras/long").raise_for_status()
    configure(evidence_days=1)
    assert list_retained_subjects(api_server, tmp_path) == {get_subject(long)}
    assert api_server.viewer.get(f"{long}/picture").status_code == 200


def test_new_camera_with_same_id_neither_unmasks_nor_expires_earlier_evidence(api_server, tmp_path):
    [path] = record_alarms(api_server)
    settings = {"evidence_days": 3, "privacy_masks": [[[0, 0], [0.5, 0], [0.5, 1], [0, 1]]]}
    unmasked = api_server.viewer.get(f"{path}/picture").content
    api_server.admin.patch("/v1/cameras/yard", json=settings).raise_for_status()
    masked = api_server.viewer.get(f"{path}/picture").content
    api_server.admin.delete("/v1/cameras/yard").raise_for_status()
    api_server.admin.post("/v1/cameras", json={"id": "yard", "evidence_days": 1}).raise_for_status()
    assert list_retained_subjects(api_server, tmp_path) == {get_subject(path)}
    assert api_server.viewer.get(f"{path}/picture").content == masked != unmasked


def test_held_incident_outlasts_retention_and_redis_loss_until_released(api_server, configure, tmp_path):
    _, held = record_alarms(api_server, count=2)
    assert api_server.viewer.put(f"{held}/hold", json={}).status_code == 403
    assert api_server.admin.put(f"{held}/hold", json={"reason": "case 7"}).json()["hold"]["reason"] == "case 7"
    assert api_server.admin.delete(held).status_code == 409
    configure(evidence_days=1)
    api_server.call(trim_feed(api_server.store, SimpleNamespace(events_days=-1, events_memory=0)))
    assert not api_server.redis.client.xlen(keys.FEED)
    assert list_retained_subjects(api_server, tmp_path) == {get_subject(held)}
    api_server.redis.client.flushall()
    api_server.call(reindex_orphans(api_server.store))
    assert list_retained_subjects(api_server, tmp_path) == {get_subject(held)}
    [listed] = api_server.viewer.get("/v1/cameras/yard/holds").json()["evidence"]
    assert (listed["subject"], listed["hold"]["by"]) == (get_subject(held), "admin")
    with zipfile.ZipFile(io.BytesIO(api_server.viewer.get(f"{held}/hold/export").content)) as archive:
        files = {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}
    assert [event["data"]["phase"] for event in json.loads(files["events.json"])] == ["start", "end"]
    assert "picture.jpg" in files
    api_server.admin.delete(f"{held}/hold").raise_for_status()
    assert list_retained_subjects(api_server, tmp_path) == set()


def test_held_evidence_is_neither_evicted_nor_counted_toward_size_limit(api_server):
    unheld, held = record_alarms(api_server, count=2)
    api_server.admin.put(f"{held}/hold", json={}).raise_for_status()
    candidate = api_server.call(index.find_eviction_candidate(api_server.store)).record
    assert candidate.subject == get_subject(unheld)
    assert api_server.viewer.get("/v1/evidence").json()["bytes"] == candidate.size


def test_erasure_deletes_evidence_except_held_and_other_cameras(api_server, tmp_path):
    (_, erased, held), [other] = record_alarms(api_server, count=3), record_alarms(api_server, "gate")
    api_server.admin.put(f"{held}/hold", json={}).raise_for_status()
    result = erase_period(api_server, 0, time.time()).json()
    assert (result["evidence"], result["held"], result["complete"]) == (2, 1, True)
    assert list_retained_subjects(api_server, tmp_path) == {get_subject(held), get_subject(other)}
    subjects = {event["subject"] for event in api_server.viewer.get("/v1/events?camera=yard").json()["events"]}
    assert get_subject(held) in subjects
    assert get_subject(erased) not in subjects


def test_erasure_deletes_only_events_and_tracks_in_period_and_preserves_feed_head(api_server):
    start, client = int(time.time()) - 100, api_server.redis.client
    earlier, other, still_open, erased = api_server.publish(
        make_event("yard", "line.crossed", at=start - 1),
        make_event("gate", "line.crossed", at=start + 1),
        make_event("yard", "object.abandoned", at=start + 2),
        make_event("yard", "line.crossed", at=start + 3),
    )
    api_server.admin.put(f"/v1/events/{erased['id']}/review", json={"verdict": "acknowledged"}).raise_for_status()
    for seconds in (start - 1, start):
        client.xadd(get_tracks_key("yard"), {"t": ""}, f"{seconds * 1000}-0")
    head = api_server.call(read_feed_head(api_server.store))
    assert erase_period(api_server, start, start).status_code == 422
    result = erase_period(api_server, start, start + 3600).json()
    assert (result["events"], result["tracks"], client.xlen(get_tracks_key("yard"))) == (2, 1, 1)
    assert api_server.call(read_feed_head(api_server.store)) == head
    assert '"setting":"since"' in api_server.admin.get("/v1/audit").text
    assert not client.exists(keys.build_feed_key("reviews"))
    [later] = api_server.publish(make_event("yard", "line.crossed", at=start + 4))
    for query, expected in {
        "": [earlier, other, still_open, later],
        "?camera=yard": [earlier, still_open, later],
    }.items():
        events = api_server.viewer.get(f"/v1/events{query}").json()["events"]
        assert {event["id"] for event in events} == {event["id"] for event in expected}


def test_hold_placed_after_deletion_reads_record_preserves_files(api_server, tmp_path):
    [path] = record_alarms(api_server)
    stale_record = api_server.call(index.read_record(api_server.store, f"yard/{get_subject(path)}"))
    api_server.admin.put(f"{path}/hold", json={}).raise_for_status()
    api_server.call(delete_evidence(api_server.store, DirectoryStorage(tmp_path / "evidence"), stale_record))
    assert api_server.viewer.get(f"{path}/picture").status_code == 200


def test_hold_is_refused_during_file_deletion(api_server):
    [path], statuses = record_alarms(api_server), []
    record = api_server.call(index.read_record(api_server.store, f"yard/{get_subject(path)}"))
    storage = SimpleNamespace(
        delete_files=lambda _: statuses.append(api_server.admin.put(f"{path}/hold", json={}).status_code)
    )
    api_server.call(delete_evidence(api_server.store, storage, record))
    assert statuses == [404]


def test_deleted_camera_without_events_retains_tags_only_while_it_has_evidence(api_server):
    def read_tags():
        return api_server.call(TagIndex(CameraList(api_server.store)).get_tags())

    [path] = record_alarms(api_server)
    api_server.admin.patch("/v1/cameras/yard", json={"tags": ["north"]}).raise_for_status()
    read_tags()
    api_server.admin.delete("/v1/cameras/yard").raise_for_status()
    client = api_server.redis.client
    client.delete(get_camera_index_key("yard"), *client.keys("*:removed"))  # as after trimming and cleanup
    assert [read_tags().get("yard") for _ in range(2)] == [["north"], ["north"]]
    api_server.admin.delete(path).raise_for_status()
    read_tags()
    assert "yard" not in read_tags()
