"""Evidence in an S3-compatible bucket: SeaweedFS, on loopback."""

import time

from sammi_services.jobs.evidence.orphans import reindex_orphans
from testkit.evidence import trigger_offline_alarms
from testkit.fixtures.bucket import BUCKET_CREDENTIALS
from testkit.processor_harness import make_timecoded_frame, run_due_evidence_jobs


def test_versioned_bucket_keeps_no_version_of_deleted_evidence(api_server, bucket, configure):
    client, _ = bucket

    def list_version_keys():
        page = client.list_object_versions(Bucket="alarms")
        return sorted(entry["Key"] for entry in page.get("Versions", []) + page.get("DeleteMarkers", []))

    before_versioning = trigger_offline_alarms(api_server, "hall")
    run_due_evidence_jobs(api_server)
    client.put_bucket_versioning(Bucket="alarms", VersioningConfiguration={"Status": "Enabled"})
    after_versioning = trigger_offline_alarms(api_server, "yard")
    trigger_offline_alarms(api_server, "dock", epoch=time.time() // 1 - 5 * 86400)
    run_due_evidence_jobs(api_server)
    client.put_object(Bucket="alarms", Key="site 1/notes.txt", Body=b"not evidence")
    for harness in (before_versioning, after_versioning):
        api_server.admin.delete(harness.get_evidence_path("camera.offline")).raise_for_status()
    *dock_keys, notes_key = list_version_keys()
    assert ([key.split("/")[1] for key in dock_keys], notes_key) == (["dock"] * 3, "site 1/notes.txt")

    for key in dock_keys:  # as 0.2.0 deleted evidence: it added delete markers and removed the record
        client.delete_object(Bucket="alarms", Key=key)
    api_server.redis.client.flushall()
    configure(evidence_days=2)
    assert api_server.call(reindex_orphans(api_server.store)) is None
    assert list_version_keys() == [notes_key]


def test_evidence_is_stored_served_and_deleted(api_server, bucket):
    client, server = bucket

    def list_keys():
        return [entry["Key"] for entry in client.list_objects_v2(Bucket="alarms").get("Contents", [])]

    harness = trigger_offline_alarms(api_server, count=2)
    path, other_path = (harness.get_evidence_path("camera.offline", index) for index in (0, 1))
    run_due_evidence_jobs(api_server)
    evidence = api_server.viewer.get(path).json()
    key_prefix = f"site 1/yard/{evidence['time'][:10]}/{evidence['subject']}"
    clip_key, event_key, snapshot_key = sorted(key for key in list_keys() if key.startswith(key_prefix))
    assert (clip_key[-4:], event_key, snapshot_key[-4:]) == (".mp4", f"{key_prefix}/event.json", ".jpg")
    assert api_server.viewer.get(f"{path}/picture").content == make_timecoded_frame(0)
    assert api_server.viewer.get(f"{path}/clip", headers={"Range": "bytes=4-7"}).content == b"ftyp"
    client.delete_object(Bucket="alarms", Key=clip_key)
    assert api_server.viewer.get(f"{path}/clip").status_code == 404
    api_server.admin.delete(path).raise_for_status()
    assert len(list_keys()) == 3

    server.kill()
    server.wait()
    reply = api_server.viewer.get(f"{other_path}/picture")
    assert (reply.status_code, BUCKET_CREDENTIALS["secretKey"] in reply.text) == (503, False)


def test_bucket_that_denies_version_listing_deletes_only_unversioned_evidence(api_server, bucket):
    client, _ = bucket

    def deny_request(**_):
        raise client.exceptions.ClientError({"ResponseMetadata": {"HTTPStatusCode": 403}}, "ListObjectVersions")

    def list_keys(camera):
        objects = client.list_objects_v2(Bucket="alarms").get("Contents", [])
        return [entry["Key"] for entry in objects if f"/{camera}/" in entry["Key"] and entry["Size"]]

    def create_and_delete_evidence(camera):
        path = trigger_offline_alarms(api_server, camera).get_evidence_path("camera.offline")
        run_due_evidence_jobs(api_server)
        created_keys = list_keys(camera)
        assert created_keys
        return api_server.admin.delete(path), created_keys, list_keys(camera)

    client.meta.events.register("before-call.s3.ListObjectVersions", deny_request)
    try:
        response, _, remaining_keys = create_and_delete_evidence("hall")
        assert (response.status_code, remaining_keys) == (204, [])
        client.put_bucket_versioning(Bucket="alarms", VersioningConfiguration={"Status": "Enabled"})
        response, created_keys, remaining_keys = create_and_delete_evidence("yard")
        assert (response.status_code, "s3:ListBucketVersions" in response.text) == (503, True)
        assert remaining_keys == created_keys
    finally:
        client.meta.events.unregister("before-call.s3.ListObjectVersions", deny_request)
