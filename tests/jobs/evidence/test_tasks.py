import json
import time

import pytest

from sammi_services.evidence.storage import DirectoryStorage
from sammi_services.jobs.evidence import tasks
from sammi_services.jobs.evidence.scheduler import EvidenceScheduler
from sammi_services.store import keys
from sammi_services.store.connection import Store
from sammi_services.store.evidence import index, pinned_frames
from testkit.evidence import (
    list_evidence_files,
    read_clip_timecodes,
    read_image_timecode,
    trigger_abandoned_alarm,
    trigger_offline_alarms,
)
from testkit.processor_harness import make_drop_actors, make_timecoded_frame, run_due_evidence_jobs
from testkit.redis_servers import RedisServer


def read_files(tmp_path):
    return {path.name: path.read_bytes() for path in list_evidence_files(tmp_path)}


def run_snapshot_stage(api_server):
    """Completes the only record's snapshots, and returns the record as a clip job would read it."""
    [task] = api_server.call(index.list_due_tasks(api_server.store))
    api_server.call(tasks.create_evidence(api_server.store, *task))
    return api_server.call(index.read_record(api_server.store, task.record_id))


@pytest.mark.parametrize("cause", ["paused job", "lost record update"])
def test_repeated_clip_job_leaves_finished_evidence_unchanged(api_server, tmp_path, monkeypatch, cause):
    harness = trigger_abandoned_alarm(api_server, until=16)
    stale_record = run_snapshot_stage(api_server)
    run_due_evidence_jobs(api_server)
    expected_files, expected_record = read_files(tmp_path), api_server.viewer.get(harness.get_evidence_path()).json()
    # Only the end of the clip is left in the stream.
    api_server.redis.client.xtrim(
        keys.get_frames_key("yard"), minid=stale_record.record.alarm.last_id - 2000, approximate=False
    )
    storage = DirectoryStorage(tmp_path / "evidence")
    if cause == "paused job":  # it listed the directory before the other job wrote the clip
        listings = [{}]
        monkeypatch.setattr(
            storage,
            "list_files",
            lambda path: listings.pop() if listings else DirectoryStorage.list_files(storage, path),
        )
    else:
        api_server.redis.client.hset(index.RECORDS, stale_record.record.id, stale_record.encoded)
    api_server.call(tasks.run_stage(api_server.store, storage, stale_record, "clip"))
    assert (read_files(tmp_path), api_server.viewer.get(harness.get_evidence_path()).json()) == (
        expected_files,
        expected_record,
    )
    assert (
        len(api_server.viewer.get(f"{harness.get_evidence_path()}/clip").content)
        == expected_record["files"]["clip"]["bytes"]
    )


def test_format_1_record_is_completed_and_keeps_its_files(api_server, tmp_path):
    path = trigger_offline_alarms(api_server).get_evidence_path("camera.offline")
    versioned = run_snapshot_stage(api_server)
    record = json.loads(versioned.encoded) | {"version": 1}
    directory = tmp_path / "evidence" / versioned.record.directory
    (directory / record["files"]["picture"].pop("stored_name")).rename(directory / "picture.jpg")
    api_server.redis.client.hset(index.RECORDS, versioned.record.id, json.dumps(record))
    run_due_evidence_jobs(api_server)
    assert (api_server.viewer.get(f"{path}/picture").content, read_clip_timecodes(api_server, path)) == (
        make_timecoded_frame(0),
        [0],
    )


def test_backlog_of_one_camera_does_not_delay_another(api_server):
    trigger_offline_alarms(api_server, "noisy", count=10)
    trigger_offline_alarms(api_server, "quiet")
    scheduler, claimed = EvidenceScheduler(api_server.store), []
    for _ in range(4):
        claimed.append(task := api_server.call(scheduler.claim_next_task()))
        api_server.call(tasks.create_evidence(api_server.store, *task))
    assert [task.stage for task in claimed if task.camera == "quiet"] == ["pictures", "clip"]


def test_task_is_due_after_a_backward_clock_step(api_server):
    trigger_offline_alarms(api_server)
    scheduler = EvidenceScheduler(api_server.store)
    task = api_server.call(scheduler.claim_next_task())
    assert api_server.call(scheduler.claim_next_task()) is None
    api_server.redis.client.zadd(index.DUE[task.stage], {task.record_id: (time.time() + 86400) * 1000})
    assert api_server.call(scheduler.claim_next_task()) == task


def test_frames_before_an_alarm_survive_loss_of_the_volatile_redis(api_server, tmp_path, monkeypatch):
    with RedisServer(tmp_path / "volatile") as volatile:
        store = Store(api_server.store.durable.url, volatile.url)
        monkeypatch.setattr(api_server, "store", store)
        harness = trigger_abandoned_alarm(api_server, until=15, abandoned_after=20, fps=5)
        assert not harness.get_start_events("object.abandoned")
        volatile.client.flushall()
        harness.process_scene(make_drop_actors(4), 40)
        run_due_evidence_jobs(api_server)
        api_server.call(store.__aexit__())
    assert api_server.viewer.get(harness.get_evidence_path()).json()["problem"] is None
    assert read_image_timecode(api_server, f"{harness.get_evidence_path()}/before") == 4
    assert {2, 4, 5} <= set(read_clip_timecodes(api_server, harness.get_evidence_path()))
    assert not api_server.redis.client.exists(pinned_frames.get_backup_key("yard"))
