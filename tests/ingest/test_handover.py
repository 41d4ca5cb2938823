"""Planned moves of a camera between ingest workers."""

import time
from itertools import pairwise

import pytest

from sammi.config.camera import CameraConfig
from sammi_services.ingest.handover import select_unstored
from sammi_services.ingest.reader import BufferedFrame
from sammi_services.ingest.worker import IngestWorker
from sammi_services.simulator.frame_loop import FrameLoop
from sammi_services.store import keys
from sammi_services.store.cameras import put_camera
from sammi_services.store.streams import Entry
from testkit.camera_server import CameraServer, make_test_frame
from testkit.polling import async_wait_until
from testkit.workers import run_worker

pytestmark = pytest.mark.anyio


async def test_planned_handover_stores_every_frame_once(redis_server, store):
    jpegs = [make_test_frame()[:2] + b"\xff\xfe\x00\x06%04d" % number + make_test_frame()[2:] for number in range(2000)]
    with CameraServer(FrameLoop(jpegs, 10)) as cameras:
        await put_camera(store, CameraConfig(id="yard", url=cameras.urls[0]))
        async with run_worker(IngestWorker, redis_server.url) as owner:
            await async_wait_until(lambda: redis_server.client.xlen(keys.get_frames_key("yard")) > 5)
            async with run_worker(IngestWorker, redis_server.url) as successor:
                await async_wait_until(lambda: len(owner.lease_table.active_workers) == 2)
                await owner.stop_and_wait()
                await async_wait_until(lambda: successor.owned_cameras)
                length = redis_server.client.xlen(keys.get_frames_key("yard"))
                await async_wait_until(lambda: redis_server.client.xlen(keys.get_frames_key("yard")) > length + 5)
    entries = [
        Entry.parse(reply) for reply in await store.volatile.call("XRANGE", keys.get_frames_key("yard"), "-", "+")
    ]
    numbers = [int(entry.data[6:10]) for entry in entries if entry.entry_type == "frame"]
    assert [entry.entry_type for entry in entries if entry.entry_type != "frame"] == ["config", "config"]
    assert numbers == list(range(numbers[0], numbers[-1] + 1))
    assert all(later.previous_id == earlier.id for earlier, later in pairwise(entries))


@pytest.mark.parametrize(("last_age", "expected"), [(2.5, ([b"b", b"c"], True)), (9, ([b"a", b"b", b"c"], False))])
def test_frames_that_differ_between_connections_are_joined_by_time(last_age, expected):
    frames = [BufferedFrame(time.monotonic() - age, jpeg) for age, jpeg in ((3, b"a"), (2, b"b"), (1, b"c"))]
    last_id = round((time.time() - last_age) * 1000)
    unstored, is_contiguous = select_unstored(frames, Entry(last_id, "frame", last_id - 1000, 0, False, b"other"))
    assert ([frame.jpeg for frame in unstored], is_contiguous) == expected
