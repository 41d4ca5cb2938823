"""A camera whose video is reduced in ingest, and its full-size stills in the API and in evidence."""

import time

import pytest

from sammi import Detector
from sammi.config.camera import CameraConfig
from sammi.jpeg.markers import read_frame_size
from sammi_services.api.media import read_frame_jpeg
from sammi_services.coordination.status import read_camera_statuses
from sammi_services.ingest import still_server
from sammi_services.ingest.worker import IngestWorker
from sammi_services.jobs.evidence.media import build_snapshots
from sammi_services.store import stills
from sammi_services.store.cameras import put_camera
from sammi_services.store.evidence import pinned_frames
from sammi_services.store.evidence.record import EvidenceRecord, FrameRange
from sammi_services.store.live import iterate_frames
from testkit.polling import async_wait_until
from testkit.rtsp_camera import packetize_h264, run_rtsp_camera
from testkit.video_files import encode_numbered_frames, read_frame_number
from testkit.workers import run_worker

pytestmark = pytest.mark.anyio

SIZE, REDUCED_SIZE = (320, 240), (160, 120)


@pytest.fixture
async def camera(store):
    frames = [packetize_h264(packet) for packet in encode_numbered_frames(250, size=SIZE, g="10")]
    with run_rtsp_camera(frames) as url:
        yield await put_camera(store, CameraConfig(id="yard", url=url, analysis_width=REDUCED_SIZE[0]))


async def wait_for_frames(store, frame_count):
    async def read_frames():
        frames = [frame async for frame in iterate_frames(store, "yard", 0, 2**53)]
        return len(frames) >= frame_count and frames

    return await async_wait_until(read_frames)


def is_decoded_still(jpeg, frame):
    """Return whether `jpeg` is `frame` at full size, from the video and not by enlargement."""
    assert (read_frame_size(jpeg), read_frame_number(jpeg)) == (SIZE, read_frame_number(frame.jpeg))
    return b"SAMMI transcoded" in jpeg


async def test_stream_has_reduced_frames_and_api_gets_full_size_on_demand(redis_server, store, camera, monkeypatch):
    monkeypatch.setattr("sammi_services.api.media.STILL_TIMEOUT_SECONDS", 20)
    async with run_worker(IngestWorker, redis_server.url):
        frame = (await wait_for_frames(store, 4))[2]
        assert await read_frame_jpeg(store, "yard", frame, REDUCED_SIZE[0], ()) == frame.jpeg
        assert is_decoded_still(await read_frame_jpeg(store, "yard", frame, None, ()), frame)

        async def read_status_size():
            status = (await read_camera_statuses(store, {"yard": camera}))["yard"]
            return status.width and (status.width, status.height)

        assert await async_wait_until(read_status_size) == SIZE
    result = Detector(camera.config).process(frame.jpeg, 0)
    assert (read_frame_size(frame.jpeg), (result.width, result.height)) == (REDUCED_SIZE, SIZE)
    assert not is_decoded_still(await stills.read_full_size_jpeg(store, "yard", frame, 0.1), frame)


async def test_evidence_has_full_size_snapshots_after_their_packets_expire(redis_server, store, camera):
    async with run_worker(IngestWorker, redis_server.url) as worker:
        cause, *_ = await wait_for_frames(store, 3)
        cause_range = FrameRange(cause.id, cause.id - 1000, cause.id + 1000)
        await pinned_frames.pin_frames(store, "yard", [("bag", cause_range)], ["bag"], cause.id, 1 << 20)
        await worker.stills.replace_pins(time.monotonic() + still_server.PIN_DELAY_SECONDS)
        worker.stills._cameras["yard"].expire_frames(time.monotonic() + still_server.HISTORY_SECONDS)
        alarm = (await wait_for_frames(store, len(await wait_for_frames(store, 1)) + 4))[-1]
        record = EvidenceRecord(
            **{
                "camera": "yard",
                "subject": "bag",
                "type": "sammi.object.abandoned",
                "time": alarm.id,
                "day": "2027-01-04",
            },
            box=(280, 200, 40, 40),
            alarm=FrameRange(alarm.id, alarm.id - 1000, alarm.id),
            before=cause_range,
            event=None,
        )
        files = await build_snapshots(store, record, ())
    assert is_decoded_still(files["picture"].data, alarm)
    assert is_decoded_still(files["before"].data, cause)
    assert read_frame_size(files["crop"].data) == (80, 60)
