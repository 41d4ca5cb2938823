import time

from sammi_services.jobs.evidence.orphans import reindex_orphans
from sammi_services.jobs.evidence.tasks import enforce_retention
from testkit.evidence import list_evidence_files, trigger_offline_alarms
from testkit.processor_harness import make_timecoded_frame, run_due_evidence_jobs


def test_orphaned_evidence_is_served_erasable_and_expires(api_server, tmp_path, configure):
    trigger_offline_alarms(api_server, "old", epoch=time.time() // 1 - 3 * 86400)
    path = trigger_offline_alarms(api_server, "new").get_evidence_path("camera.offline")
    run_due_evidence_jobs(api_server)
    expected_files, expected_usage = (
        api_server.viewer.get(path).json()["files"],
        api_server.viewer.get("/v1/evidence").json(),
    )
    api_server.redis.client.flushall()
    for _ in range(2):
        api_server.call(reindex_orphans(api_server.store))
    assert api_server.viewer.get(path).json()["files"] == expected_files
    assert api_server.viewer.get("/v1/evidence").json() == expected_usage

    configure(evidence_days=2)
    api_server.call(enforce_retention(api_server.store))
    assert [directory.name for directory in (tmp_path / "evidence").iterdir()] == ["new"]
    api_server.admin.delete(path).raise_for_status()
    assert list_evidence_files(tmp_path) == []


def test_orphaned_format_1_files_are_indexed(api_server, tmp_path):
    path = trigger_offline_alarms(api_server).get_evidence_path("camera.offline")
    run_due_evidence_jobs(api_server)
    for file in list_evidence_files(tmp_path):
        file.rename(file.with_stem(file.stem.partition("-")[0]))
    api_server.redis.client.flushall()
    api_server.call(reindex_orphans(api_server.store))
    assert api_server.viewer.get(f"{path}/picture").content == make_timecoded_frame(0)


def test_only_evidence_files_are_deleted(api_server, tmp_path, configure):
    trigger_offline_alarms(api_server, epoch=time.time() // 1 - 3 * 86400)
    run_due_evidence_jobs(api_server)
    root, subject = tmp_path / "evidence", "object-0123456789abcdef"
    foreign_files = [
        list_evidence_files(tmp_path)[0].with_name("notes.txt"),
        root / "holiday/2001-01-01/beach/picture.jpg",
        root / f"other/2001-01-01/{subject}/event.json",
        root / f"other/2001-01-01/{subject}/picture.jpg",
        tmp_path / f"outside/2001-01-01/{subject}/clip.mp4",
    ]
    interrupted_write = root / f"yard/2001-01-01/{subject}/.clip-1-0123abcd.mp4.0123abcd"
    for file in (*foreign_files, interrupted_write):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("[]")
    (root / "link").symlink_to(tmp_path / "outside")
    api_server.redis.client.flushall()
    configure(evidence_days=2)
    api_server.call(reindex_orphans(api_server.store))
    api_server.call(enforce_retention(api_server.store))
    assert list_evidence_files(tmp_path) == sorted(foreign_files[:-1])
    assert foreign_files[-1].exists()
