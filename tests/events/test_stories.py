"""An alarm's story and its export, from scripted detector results to the API."""

import hashlib
import io
import json
import zipfile

import pytest

from sammi_services.store.evidence import pinned_frames
from testkit.api_server import make_event
from testkit.evidence import list_evidence_files, make_incident_actors, read_clip_timecodes, read_image_timecode
from testkit.processor_harness import ProcessorHarness, run_due_evidence_jobs


@pytest.fixture
def harness(api_server):
    """Return a harness at 38 s, with a complete alarm. The frames of the departure were trimmed before the alarm."""
    harness = ProcessorHarness(api_server, frames=True, abandoned_after=18, name="North <yard>")
    harness.process_scene(make_incident_actors(), 21)
    harness.trim_frames()
    harness.restore_from_checkpoint()
    harness.process_scene(make_incident_actors(), 38)
    return harness


def collect_object(api_server, harness):
    run_due_evidence_jobs(api_server)
    harness.process_scene(make_incident_actors(), 52)
    harness.trim_frames()
    run_due_evidence_jobs(api_server)


def read_actions(api_server, path):
    return [step["action"] for step in api_server.viewer.get(f"{path}/story").json()["steps"]]


def export_incident(api_server, event):
    """Return the archive's files by name, after verifying them against its manifest and its SHA256SUMS."""
    response = api_server.viewer.get(f"/v1/events/{event['id']}/export").raise_for_status()
    with zipfile.ZipFile(io.BytesIO(response.content)) as archive:
        files = {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}
    digests = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    assert files.pop("SHA256SUMS").decode().splitlines() == [f"{digests[name]}  {name}" for name in files]
    listed_digests = {entry["name"]: entry["sha256"] for entry in json.loads(files["manifest.json"])["files"]}
    assert listed_digests == {name: digests[name] for name in files if name != "manifest.json"}
    return files


def test_story_is_served_at_once_and_clip_has_late_departure(api_server, harness):
    path = harness.get_evidence_path()
    assert read_actions(api_server, path) == ["appeared", "put_down", "left", "exited", "alarm"]
    run_due_evidence_jobs(api_server)
    assert read_actions(api_server, path) == ["appeared", "put_down", "left", "exited", "alarm"]
    assert read_image_timecode(api_server, f"{path}/departure") == 13
    assert {3, 4, 12, 13, 14, 15} <= set(read_clip_timecodes(api_server, path))


def test_collection_extends_completed_evidence_and_erasure_deletes_all(api_server, harness, tmp_path):
    path = harness.get_evidence_path()
    collect_object(api_server, harness)
    assert read_actions(api_server, path)[5:] == ["appeared", "taken", "left", "exited"]
    assert read_image_timecode(api_server, f"{path}/collection") in (43, 44)
    assert {42, 43, 44, 45} <= set(read_clip_timecodes(api_server, path, "collection_clip"))
    stored_files, client = list_evidence_files(tmp_path), api_server.redis.client
    assert sum(file.name.startswith("story") for file in stored_files) == 1
    assert client.keys("*:stor*") == [] and not client.exists(pinned_frames.get_pins_key("yard"))
    media_bytes = sum(file.stat().st_size for file in stored_files if file.name != "event.json")
    assert api_server.viewer.get("/v1/evidence").json()["bytes"] == media_bytes + 4096

    api_server.admin.delete(path).raise_for_status()
    assert (list_evidence_files(tmp_path), api_server.viewer.get(f"{path}/story").status_code) == ([], 404)


def test_collection_without_frames_is_reported(api_server, harness):
    run_due_evidence_jobs(api_server)
    harness.frames = False
    collect_object(api_server, harness)
    assert "taken" in read_actions(api_server, path := harness.get_evidence_path())
    assert api_server.viewer.get(path).json()["problem"].startswith("no picture of the collection")


def test_collection_after_erasure_stores_nothing(api_server, harness, tmp_path):
    api_server.admin.delete(harness.get_evidence_path()).raise_for_status()
    collect_object(api_server, harness)
    assert list_evidence_files(tmp_path) == api_server.redis.client.keys("*:stor*") == []


def test_export_has_media_events_reviews_and_reports_altered_files(api_server, harness, tmp_path):
    collect_object(api_server, harness)
    events = [event.to_dict() for event in harness.events.values() if event.type == "sammi.object.abandoned"]
    api_server.publish(*events)
    review = {"verdict": "acknowledged", "note": "<script>alert(1)</script>"}
    api_server.viewer.put(f"/v1/events/{events[0]['id']}/review", json=review).raise_for_status()

    files = export_incident(api_server, events[-1])
    pictures = {f"{name}.jpg" for name in ("before", "before_crop", "departure", "picture", "crop", "collection")}
    documents = {"index.html", "events.json", "reviews.json", "story.json", "manifest.json"}
    assert files.keys() == pictures | documents | {"clip.mp4", "collection_clip.mp4"}
    assert files["picture.jpg"] == api_server.viewer.get(f"{harness.get_evidence_path()}/picture").content
    assert (json.loads(files["events.json"]), json.loads(files["reviews.json"])[0]["note"]) == (events, review["note"])
    assert {"warnings": [], "exported_by": "viewer"}.items() <= json.loads(files["manifest.json"]).items()
    assert b"<script>" not in files["index.html"] and b"Someone took the object" in files["index.html"]

    stored_files = {file.name.partition("-")[0]: file for file in list_evidence_files(tmp_path)}
    stored_files["picture"].write_bytes(b"altered")
    stored_files["clip"].unlink()
    assert json.loads(export_incident(api_server, events[0])["manifest.json"])["warnings"] == [
        "picture.jpg differed from the file that was recorded",
        "clip.mp4 was missing from the evidence storage",
    ]


def test_export_without_evidence_has_every_update_and_says_what_is_missing(api_server):
    events = [make_event(type="zone.occupied", phase=phase, subject="zone-1") for phase in ("start", *["update"] * 3)]
    api_server.publish(*events, make_event(type="zone.occupied", phase="update", subject="zone-2"))
    files = export_incident(api_server, events[0])
    assert json.loads(files["events.json"]) == events
    open_warning, media_warning = json.loads(files["manifest.json"])["warnings"]
    assert "had not ended" in open_warning and "no pictures" in media_warning
