"""Privacy masks in live images, evidence and exports."""

import base64
import io
import zipfile

import av
import numpy as np
import pytest
from PIL import Image

from sammi_services.jobs.notifications import tasks as notification_tasks
from sammi_services.store import keys
from sammi_services.store.feed.notifications import CHANNELS, Channel
from testkit.api_server import make_event
from testkit.camera_server import CameraServer, StaticFrameLoop
from testkit.evidence import list_evidence_files, trigger_abandoned_alarm
from testkit.processor_harness import run_due_evidence_jobs
from testkit.workers import FrameStreamWriter

pytestmark = pytest.mark.usefixtures("configure")

CAMERA_PATH = "/v1/cameras/yard"
LOWER_PART = [[0, 0.25], [1, 0.25], [1, 1], [0, 1]]
MAX_BLACK_LEVEL = 12  # allows for compression


def add_mask(api_server):
    api_server.admin.patch(CAMERA_PATH, json={"privacy_masks": [LOWER_PART]}).raise_for_status()


def is_blanked(data):
    """Returns whether most of the lower part is black in an image, or in every frame of a clip."""
    if data[4:8] == b"ftyp":
        with av.open(io.BytesIO(data)) as clip:
            images = [frame.to_image() for frame in clip.decode(video=0)]
    else:
        images = [Image.open(io.BytesIO(data))]
    # The percentile excludes the boxes and the caption that are drawn over a mask.
    levels = [np.percentile(np.array(image.convert("L"))[image.height // 2 :], 90) for image in images]
    return max(levels) <= MAX_BLACK_LEVEL


def make_white_jpeg():
    Image.new("RGB", (128, 96), "white").save(buffer := io.BytesIO(), "JPEG")
    return buffer.getvalue()


def test_live_images_are_blanked_once_mask_is_added_and_after_camera_deletion(api_server):
    stream_writer = api_server.call(FrameStreamWriter.create(api_server.store))
    api_server.call(stream_writer.write_frames([make_white_jpeg()]))
    unmasked = api_server.viewer.get(f"{CAMERA_PATH}/picture")
    assert unmasked.content == make_white_jpeg()
    add_mask(api_server)
    masked = api_server.viewer.get(f"{CAMERA_PATH}/picture", headers={"If-None-Match": unmasked.headers["etag"]})
    assert is_blanked(masked.content)
    assert Image.open(io.BytesIO(masked.content)).getpixel((64, 4)) == (255, 255, 255)
    for path in (f"{CAMERA_PATH}/picture?width=30", "/v1/analytics/heatmap?camera=yard&over=picture"):
        assert is_blanked(api_server.viewer.get(path).raise_for_status().content)
    api_server.admin.delete(CAMERA_PATH).raise_for_status()
    assert api_server.redis.client.exists(keys.get_frames_key("yard"))
    assert is_blanked(api_server.viewer.get(f"{CAMERA_PATH}/picture").content)


@pytest.mark.parametrize("is_mask_older", [True, False])
def test_evidence_and_export_are_blanked(api_server, tmp_path, is_mask_older):
    harness = trigger_abandoned_alarm(api_server, until=16)
    path = harness.get_evidence_path()
    if is_mask_older:
        add_mask(api_server)
    run_due_evidence_jobs(api_server)
    stored = [file.read_bytes() for file in list_evidence_files(tmp_path) if file.suffix != ".json"]
    assert set(map(is_blanked, stored)) == {is_mask_older}
    add_mask(api_server)
    files = api_server.viewer.get(path).json()["files"]
    assert files.keys() >= {"picture", "crop", "before", "before_crop", "clip"}
    served = [api_server.viewer.get(file["url"]).raise_for_status().content for file in files.values()]
    assert all(map(is_blanked, served))
    assert (sorted(served) == sorted(stored)) == is_mask_older
    [event] = api_server.publish(harness.get_start_events("object.abandoned")[0].to_dict())
    with zipfile.ZipFile(io.BytesIO(api_server.viewer.get(f"/v1/events/{event['id']}/export").content)) as archive:
        exported = [archive.read(name) for name in archive.namelist() if name.endswith((".jpg", ".mp4"))]
    assert sorted(exported) == sorted(served)


def test_corrupt_evidence_is_withheld_if_it_needs_blanking(api_server, tmp_path):
    path = trigger_abandoned_alarm(api_server, until=16).get_evidence_path()
    run_due_evidence_jobs(api_server)
    add_mask(api_server)
    for file in list_evidence_files(tmp_path):
        file.write_bytes(b"corrupt")
    assert {api_server.viewer.get(f"{path}/{name}").status_code for name in ("picture", "crop", "clip")} == {404}


def test_camera_test_of_stored_camera_is_blanked(api_server):
    api_server.add_camera("yard", privacy_masks=[LOWER_PART])
    with CameraServer(StaticFrameLoop()) as cameras:
        for camera, expected in ((None, False), ("yard", True)):
            result = api_server.admin.post("/v1/camera-tests", json={"url": cameras.urls[0], "camera": camera}).json()
            assert is_blanked(base64.b64decode(result["preview"].partition(",")[2])) == expected


def test_notification_picture_is_blanked(api_server, monkeypatch):
    pictures = []

    async def capture_message(_url, _title, _body, picture):
        pictures.append(picture)

    monkeypatch.setattr(notification_tasks, "send_message", capture_message)
    channel = Channel(url="json://127.0.0.1:9", service="JSON", created_at="2027")
    api_server.call(CHANNELS.create(api_server.store, channel, "0-0"))
    stream_writer = api_server.call(FrameStreamWriter.create(api_server.store, privacy_masks=[LOWER_PART]))
    api_server.call(stream_writer.write_frames([make_white_jpeg()]))
    event = make_event("yard", at=int(api_server.viewer.get(f"{CAMERA_PATH}/picture").headers["x-frame"]) / 1000)
    event["data"]["box"] = None
    api_server.call(notification_tasks.send_notification(api_server.store, channel.id, "title", "body", event))
    assert list(map(is_blanked, pictures)) == [True]
