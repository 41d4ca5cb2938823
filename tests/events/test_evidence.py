"""Evidence, from scripted detector results to the files that the API serves."""

import io
import json
import re
import time
from datetime import datetime

import numpy as np
import pytest
from PIL import Image

from sammi.errors import ConfigError
from sammi.render.overlay import encode_image
from sammi.result import ViewStatus
from sammi_services.events import evidence_recorder
from sammi_services.evidence.storage import DirectoryStorage
from sammi_services.jobs.evidence import tasks
from sammi_services.jobs.evidence.media import build_snapshots
from sammi_services.store import keys
from sammi_services.store.evidence import index, pinned_frames
from sammi_services.store.evidence.record import RECORD_BYTES, EvidenceRecord
from sammi_services.store.evidence.settings import get_evidence_settings
from sammi_services.store.streams import Entry, StreamWriter, flush_writers
from testkit.evidence import (
    list_evidence_files,
    read_clip_timecodes,
    read_image_timecode,
    trigger_abandoned_alarm,
    trigger_offline_alarms,
)
from testkit.processor_harness import (
    BAG,
    ProcessorHarness,
    make_drop_actors,
    make_timecoded_frame,
    run_due_evidence_jobs,
)
from testkit.result_builders import make_object

ALL_FILES = [
    "before.jpg",
    "before_crop.jpg",
    "clip.mp4",
    "crop.jpg",
    "departure.jpg",
    "event.json",
    "picture.jpg",
    "story.json",
]


def list_file_names(tmp_path):
    """Returns the names of the stored files, without their frame IDs and digests."""
    return [re.sub(r"-\d+-[0-9a-f]{8}", "", path.name) for path in list_evidence_files(tmp_path)]


def read_pins(api_server, camera="yard"):
    return api_server.redis.client.hgetall(pinned_frames.get_pins_key(camera))


def test_evidence_includes_the_drop_after_its_frames_are_trimmed(api_server, tmp_path):
    harness = trigger_abandoned_alarm(api_server, until=15, abandoned_after=20, fps=5)
    assert not harness.get_start_events("object.abandoned")
    harness.trim_frames()
    harness.process_scene(make_drop_actors(4), 40)
    [event], path = harness.get_start_events("object.abandoned"), harness.get_evidence_path()
    assert api_server.viewer.get(path).json() | {"time": ""} == {
        **{"camera": "yard", "subject": event.subject, "type": event.type, "time": "", "box": list(BAG)},
        **{"state": "pending", "problem": None, "files": {}, "hold": None},
    }
    assert api_server.viewer.get(f"{path}/clip").json()["detail"] == "there is no clip yet"

    run_due_evidence_jobs(api_server)
    evidence, alarm_second = api_server.viewer.get(path).json(), int(event.timestamp - harness.epoch)
    assert (evidence["state"], evidence["problem"]) == ("ready", None)
    assert api_server.viewer.get(evidence["files"]["picture"]["url"]).content == make_timecoded_frame(alarm_second)
    timecodes = [read_image_timecode(api_server, f"{path}/{name}") for name in ("crop", "before", "before_crop")]
    assert timecodes == [alarm_second, 4, 4]
    assert datetime.fromisoformat(evidence["files"]["before"]["time"]).timestamp() == pytest.approx(
        event.since, abs=0.2
    )
    assert read_clip_timecodes(api_server, path) == [*range(1, 10), *range(alarm_second - 5, alarm_second + 6)]
    assert list_file_names(tmp_path) == ALL_FILES
    assert json.loads(list_evidence_files(tmp_path)[5].read_text()) == event.to_dict()
    assert not read_pins(api_server)

    assert Image.open(io.BytesIO(api_server.viewer.get(f"{path}/picture?width=160").content)).size == (160, 120)
    range_response = api_server.viewer.get(f"{path}/clip", headers={"Range": "bytes=4-7"})
    assert (range_response.status_code, range_response.content, range_response.headers["content-type"]) == (
        206,
        b"ftyp",
        "video/mp4",
    )


def test_delayed_job_builds_evidence_from_pinned_frames(api_server):
    harness = trigger_abandoned_alarm(api_server, until=16)
    harness.trim_frames()
    run_due_evidence_jobs(api_server)
    alarm_second = int(harness.get_start_events("object.abandoned")[0].timestamp - harness.epoch)
    assert read_image_timecode(api_server, f"{harness.get_evidence_path()}/picture") == alarm_second
    assert read_clip_timecodes(api_server, harness.get_evidence_path()) == list(range(1, alarm_second + 6))


def test_tampered_and_offline_evidence_shows_the_last_frame(api_server):
    harness = ProcessorHarness(api_server, frames=True, fps=2, tampered_after=3)
    harness.process_scene([], 14, view=lambda time: ViewStatus("covered" if time >= 6 else None))
    harness.interrupt(30, "offline")
    run_due_evidence_jobs(api_server)
    assert read_image_timecode(api_server, harness.get_evidence_path("camera.tampered") + "/before") == 5
    assert read_image_timecode(api_server, harness.get_evidence_path("camera.offline") + "/picture") == 13
    assert set(api_server.viewer.get(harness.get_evidence_path("camera.offline")).json()["files"]) == {
        "picture",
        "clip",
    }


@pytest.mark.parametrize("occluded_seconds", [0, 3, 5])
def test_before_snapshot_shows_removed_object_despite_occlusion(api_server, occluded_seconds):
    def make_frame(colour):
        image = Image.new("RGB", (64, 64), "gray")
        image.paste(colour, (16, 16, 32, 32))
        return encode_image(image)

    async def check_before_snapshot():
        since, writer = 100_000, StreamWriter(keys.get_frames_key("yard"), 3600, 1 << 30)
        rng, occlusion_start = np.random.default_rng(0), since - 1000 * occluded_seconds
        for frame_id in range(since - 10_000, since + 5000, 250):
            is_occluded = frame_id == since - 8000 or occlusion_start <= frame_id < since
            colour = tuple(rng.integers(0, 200, 3).tolist()) if is_occluded else "red" if frame_id < since else "gray"
            writer.pending.append(Entry(frame_id, "frame", 0, 0, False, make_frame(colour)))
        await flush_writers(api_server.store.volatile, [writer])
        before = evidence_recorder.compute_cause_range("object.removed", since / 1000)
        await pinned_frames.pin_frames(api_server.store, "yard", [("object", before)], ["object"], frame_id, 1 << 20)
        fields = {
            "camera": "yard",
            "subject": "object",
            "type": "sammi.object.removed",
            "time": frame_id,
            "day": "",
            "event": {},
        }
        record = EvidenceRecord(**fields, box=(16, 16, 16, 16), alarm=(frame_id, frame_id, frame_id), before=before)
        assert (await build_snapshots(api_server.store, record, ()))["before"] == (
            make_frame("red"),
            occlusion_start - 250,
        )

    api_server.call(check_before_snapshot())


def test_record_fails_if_its_frames_are_lost(api_server):
    harness = trigger_abandoned_alarm(api_server)
    harness.trim_frames()
    api_server.redis.client.delete(pinned_frames.get_pins_key("yard"))
    run_due_evidence_jobs(api_server)
    evidence = api_server.viewer.get(harness.get_evidence_path()).json()
    assert evidence["state"] == "failed"
    assert evidence["problem"] == "no picture or clip or before: the frames were no longer retained"


def test_only_configured_types_have_evidence(api_server, configure):
    assert api_server.viewer.get(trigger_abandoned_alarm(api_server).get_evidence_path("motion")).status_code == 404
    configure(evidence_types="Sammi.Motion, line.crossed")
    hall_harness = trigger_abandoned_alarm(api_server, "hall")
    assert api_server.viewer.get(hall_harness.get_evidence_path("motion")).status_code == 200
    assert api_server.viewer.get(hall_harness.get_evidence_path()).status_code == 404
    assert all(field.startswith(b"motion-") for field in read_pins(api_server, "hall"))


@pytest.mark.parametrize(("name", "value"), [("types", "bags"), ("url", "ftp://a/b"), ("size", "lots"), ("days", 0)])
def test_invalid_setting_error_names_the_variable(configure, name, value):
    configure(**{f"evidence_{name}": value})
    with pytest.raises(ConfigError, match=f"SAMMI_EVIDENCE_{name.upper()}"):
        get_evidence_settings()


def test_pins_stay_within_budget_and_are_deleted_with_their_candidates(api_server, monkeypatch):
    budget = 12 * len(make_timecoded_frame(5))
    monkeypatch.setattr(evidence_recorder, "MAX_PIN_BYTES", budget)
    harness = ProcessorHarness(api_server, frames=True, abandoned_after=600)
    objects = [make_object((20 + 100 * object_index, 360, 40, 40), 3 + object_index, 16) for object_index in range(6)]
    harness.process_scene(objects, 15)
    pins = read_pins(api_server)
    assert budget * 0.8 < sum(map(len, pins.values())) <= budget
    snapshot_subjects = {field.split()[0].decode() for field in pins if field.endswith(b" 0")}
    assert len(snapshot_subjects) == 6
    assert snapshot_subjects == {candidate.subject for candidate in harness.processor.rules.candidates}
    harness.process_scene(objects, 30)
    assert not read_pins(api_server)


@pytest.mark.parametrize("crash_point", ["before the commit", "after the commit", "after indexing"])
def test_events_worker_crash_leaves_one_complete_record(api_server, tmp_path, crash_point):
    harness = trigger_abandoned_alarm(api_server, until=3)
    harness.process_scene(make_drop_actors(4), 12, commit=False)
    if crash_point != "before the commit":
        harness.commit(notify=False)
        assert api_server.viewer.get(harness.get_evidence_path()).json()["state"] == "pending"
    if crash_point == "after indexing":
        key = "sammi:{@yard}:evidence:opened"
        staged_records = api_server.redis.client.hgetall(key)
        harness.notify_observers()
        run_due_evidence_jobs(api_server)
        api_server.redis.client.hset(key, mapping=staged_records)
    harness.restore_from_checkpoint()
    harness.process_scene(make_drop_actors(4), 13)
    run_due_evidence_jobs(api_server)
    assert list_file_names(tmp_path) == ALL_FILES
    usage = api_server.viewer.get("/v1/evidence").json()
    sizes = [file.stat().st_size for file in list_evidence_files(tmp_path)]
    assert (usage["cases"], usage["pending"], usage["bytes"]) == (
        1,
        0,
        sum(sizes) - sizes[ALL_FILES.index("event.json")] + RECORD_BYTES,
    )


def test_failed_job_is_rescheduled_and_repeated_job_is_idempotent(api_server, tmp_path, monkeypatch):
    harness = trigger_abandoned_alarm(api_server)
    [(record_id, stage)] = [task] = api_server.call(index.list_due_tasks(api_server.store))
    assert [api_server.call(index.claim_task(api_server.store, task)) for _ in range(2)] == [True, False]
    due_at = api_server.redis.client.zscore(index.DUE[stage], record_id) / 1000
    assert time.time() < due_at <= time.time() + index.RETRY_SECONDS
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(index, "update_record", lambda *_: 1 / 0)
        run_due_evidence_jobs(api_server)
    stale = api_server.call(index.read_record(api_server.store, record_id))
    run_due_evidence_jobs(api_server)
    expected = api_server.viewer.get("/v1/evidence").json(), api_server.viewer.get(harness.get_evidence_path()).json()
    api_server.call(tasks.run_stage(api_server.store, DirectoryStorage(tmp_path / "evidence"), stale, "pictures"))
    api_server.call(tasks.create_evidence(api_server.store, record_id, "clip"))
    assert expected == (
        api_server.viewer.get("/v1/evidence").json(),
        api_server.viewer.get(harness.get_evidence_path()).json(),
    )
    assert list_file_names(tmp_path) == ALL_FILES


def test_storage_error_is_reported_and_retried(api_server, tmp_path):
    (tmp_path / "evidence").write_text("a file blocks the directory's path")
    harness = trigger_offline_alarms(api_server)
    run_due_evidence_jobs(api_server)
    evidence = api_server.viewer.get(harness.get_evidence_path("camera.offline")).json()
    assert (evidence["state"], evidence["problem"]) == ("pending", "the evidence directory cannot be used: File exists")
    (tmp_path / "evidence").unlink()
    harness.trim_frames()
    run_due_evidence_jobs(api_server)
    evidence = api_server.viewer.get(harness.get_evidence_path("camera.offline")).json()
    assert (evidence["state"], evidence["problem"]) == ("ready", None)


def test_pending_records_are_bounded_without_a_jobs_worker(api_server):
    ProcessorHarness(api_server).interrupt(1, "offline")  # it has never had a frame
    assert api_server.viewer.get("/v1/evidence").json()["cases"] == 0
    harness = ProcessorHarness(api_server, "flapping", fps=1)
    for second in range(index.MAX_PENDING + 10):
        harness.process_scene([], second + 1, commit=False)
        harness.add_entry("offline", second + 0.5, "no answer")
    harness.commit()
    assert api_server.viewer.get("/v1/evidence").json()["pending"] == index.MAX_PENDING


def test_expired_evidence_is_deleted(api_server, tmp_path, configure):
    old = trigger_offline_alarms(api_server, "old", epoch=time.time() // 1 - 3 * 86400)
    new = trigger_offline_alarms(api_server, "new")
    run_due_evidence_jobs(api_server)
    configure(evidence_days=2)
    assert api_server.viewer.get(old.get_evidence_path("camera.offline") + "/picture").status_code == 404
    api_server.call(tasks.enforce_retention(api_server.store))
    assert [path.name for path in (tmp_path / "evidence").iterdir()] == ["new"]
    assert api_server.viewer.get(new.get_evidence_path("camera.offline") + "/picture").status_code == 200
    assert api_server.viewer.get("/v1/evidence").json()["cases"] == 1


def test_quota_evicts_from_the_camera_with_the_highest_usage(api_server, tmp_path, configure, monkeypatch):
    monkeypatch.setattr("sammi_services.store.evidence.record.RECORD_BYTES", 200_000)
    configure(evidence_size="1MiB")
    quiet = trigger_offline_alarms(api_server, "quiet", epoch=time.time() // 1 - 86400)
    run_due_evidence_jobs(api_server)
    noisy = trigger_offline_alarms(api_server, "noisy", count=7)
    run_due_evidence_jobs(api_server)
    assert api_server.viewer.get("/v1/evidence").json()["bytes"] <= 1 << 20
    assert api_server.viewer.get(quiet.get_evidence_path("camera.offline")).json()["state"] == "ready"
    first = api_server.viewer.get("/v1/cameras/noisy/evidence?limit=3").json()
    second = api_server.viewer.get(f"/v1/cameras/noisy/evidence?limit=3&cursor={first['next']}").json()
    retained_subjects = [item["subject"] for item in first["evidence"] + second["evidence"]]
    assert (retained_subjects, second["next"]) == (
        [event.subject for event in noisy.get_start_events("camera.offline")][:2:-1],
        None,
    )
    assert {path.name for path in tmp_path.glob("evidence/noisy/*/*")} == set(retained_subjects)


def test_full_disk_evicts_only_enough_for_new_files(api_server, monkeypatch):
    trigger_offline_alarms(api_server, count=4)
    run_due_evidence_jobs(api_server)
    monkeypatch.setattr(DirectoryStorage, "get_free_bytes", lambda _: -(1 << 30))
    hall_harness = trigger_offline_alarms(api_server, "hall")
    run_due_evidence_jobs(api_server)
    assert api_server.viewer.get(hall_harness.get_evidence_path("camera.offline")).json()["state"] == "ready"
    assert (
        len(api_server.viewer.get("/v1/cameras/yard/evidence").json()["evidence"]) == 2
    )  # one for each of its two jobs


def test_only_an_admin_can_delete_evidence(api_server, tmp_path):
    path = trigger_offline_alarms(api_server).get_evidence_path("camera.offline")
    run_due_evidence_jobs(api_server)
    assert [client.delete(path).status_code for client in (api_server.viewer, api_server.admin, api_server.admin)] == [
        403,
        204,
        404,
    ]
    assert (list_evidence_files(tmp_path), api_server.redis.client.keys("sammi:{evidence}:*")) == (
        [],
        [index.TOTAL.encode()],
    )


def test_invalid_requests_are_rejected(api_server):
    path = trigger_offline_alarms(api_server).get_evidence_path("camera.offline")
    run_due_evidence_jobs(api_server)
    statuses = {"/event.json": 422, "/crop": 404, "/picture?width=0": 422, "x/picture": 404, "%00": 422}
    assert {
        suffix: api_server.viewer.get(path + suffix, follow_redirects=True).status_code for suffix in statuses
    } == statuses
    assert api_server.viewer.get(f"{path}/clip", headers={"Range": "bytes=99999999-"}).status_code == 416
    assert api_server.anonymous.get(f"{path}/picture").status_code == 401


def test_clip_range_covers_both_margins_from_before_the_alarm(api_server):
    harness = trigger_abandoned_alarm(api_server, until=15, abandoned_after=20, fps=5)
    counters = harness.processor.counters
    assert counters.clip_range == (0, 0)
    harness.process_scene(make_drop_actors(4), 22)
    first_id = counters.clip_range[0]
    assert not harness.get_start_events("object.abandoned")
    harness.process_scene(make_drop_actors(4), 40)
    alarm_id = round(harness.get_start_events("object.abandoned")[0].timestamp * 1000)
    assert 0 < first_id <= alarm_id - evidence_recorder.CLIP_MARGIN_MS
    assert counters.clip_range == (first_id, alarm_id + evidence_recorder.CLIP_MARGIN_MS)
