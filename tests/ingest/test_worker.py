import asyncio
import time
from itertools import pairwise

import pytest

from sammi import Detector
from sammi.config.camera import CameraConfig
from sammi_services.coordination.status import read_camera_statuses, read_worker_statuses
from sammi_services.detector.worker import DetectorWorker
from sammi_services.events.worker import EventsWorker
from sammi_services.ingest.worker import IngestWorker
from sammi_services.simulator.server import Simulator
from sammi_services.store import keys
from sammi_services.store.cameras import apply_cameras, delete_camera, put_camera
from sammi_services.store.connection import Store
from sammi_services.store.streams import Entry
from testkit.camera_server import SIZE, CameraServer, StaticFrameLoop, make_test_frame
from testkit.polling import async_wait_until
from testkit.redis_servers import RedisServer, allocate_port
from testkit.service_stack import read_all_events
from testkit.tcp_proxy import TcpProxy
from testkit.workers import FrameStreamWriter, run_worker

pytestmark = pytest.mark.anyio


async def read_entries(store, camera="yard"):
    return [Entry.parse(reply) for reply in await store.volatile.call("XRANGE", keys.get_frames_key(camera), "-", "+")]


async def wait_for_frames_after(store, entry_type, camera="yard"):
    """Return the stream's entries once at least three entries, the last a frame, follow one of `entry_type`."""

    async def read_complete_stream():
        stream = await read_entries(store, camera)
        return entry_type in [entry.entry_type for entry in stream[:-3]] and stream[-1].entry_type == "frame" and stream

    return await async_wait_until(read_complete_stream)


async def test_takeover_records_gap_and_ids_increase_despite_clock_skew(redis_server, store):
    with CameraServer(StaticFrameLoop(fps=20)) as cameras:
        stream_writer = await FrameStreamWriter.create(store, url=cameras.urls[0].replace("//", "//user:s3cret@"))
        stream_writer.skip_frames(36_000)  # the previous owner's clock was an hour ahead
        await stream_writer.write_frames([make_test_frame()])
        async with run_worker(IngestWorker, redis_server.url) as worker:
            await wait_for_frames_after(store, "gap")
            await worker.stop_and_wait()
    stream = await read_entries(store)
    assert [entry.entry_type for entry in stream[:4]] == ["frame", "config", "gap", "frame"]
    assert all(later.previous_id == earlier.id for earlier, later in pairwise(stream))
    assert stream[-1].id - stream[3].id >= 50
    assert "s3cret" not in str(stream[1])


async def test_running_worker_applies_camera_creation_edit_and_deletion(redis_server, store):
    with CameraServer(StaticFrameLoop(), StaticFrameLoop(make_test_frame(box=True))) as cameras:
        async with run_worker(IngestWorker, redis_server.url) as worker:
            await put_camera(store, CameraConfig(id="yard", url=cameras.urls[0]))
            await wait_for_frames_after(store, "config")
            await put_camera(store, CameraConfig(id="yard", url=cameras.urls[0], abandoned_after=7))
            await put_camera(store, CameraConfig(id="other", url=cameras.urls[0]))
            await wait_for_frames_after(store, "config", "other")
            stream = await read_entries(store)
            assert [entry.detail for entry in stream if entry.entry_type != "frame"] == [
                {"id": "yard"},
                {"id": "yard", "abandoned_after": 7},
            ]

            await put_camera(store, CameraConfig(id="yard", url=cameras.urls[1]))
            assert (await wait_for_frames_after(store, "gap"))[-1].data == make_test_frame(box=True)

            await delete_camera(store, "yard")
            await async_wait_until(lambda: list(worker.lease_table.assignments) == ["other"])
            assert await read_entries(store) == []


async def test_unreachable_camera_emits_offline_event_and_reconnects(redis_server, store):
    url, port = redis_server.url, allocate_port()
    await put_camera(store, CameraConfig(id="yard", url=f"http://u:s3cret@127.0.0.1:{port}/1.mjpg", frame_timeout=1))

    async def read_status_if(state):
        status = (await read_camera_statuses(store, ["yard"]))["yard"]
        return status.state == state and status

    async def read_outage_events(phase):
        return [event for event in await read_all_events(store) if event["data"]["phase"] == phase]

    async with run_worker(IngestWorker, url), run_worker(DetectorWorker, url), run_worker(EventsWorker, url):
        offline_status = await async_wait_until(lambda: read_status_if("offline"))
        [event] = await async_wait_until(lambda: read_outage_events("start"))
        assert (event["type"], event["data"]["cause"]) == ("sammi.camera.offline", offline_status.error)
        assert "refused the connection" in offline_status.error
        assert "s3cret" not in offline_status.error

        async with Simulator([StaticFrameLoop()], port=port):
            await async_wait_until(lambda: read_outage_events("end"))
            online_status = await async_wait_until(lambda: read_status_if("online"))
            assert (online_status.error, online_status.last_error, (online_status.width, online_status.height)) == (
                None,
                offline_status.error,
                SIZE,
            )
            assert [
                (worker_status.service, worker_status.cameras) for worker_status in await read_worker_statuses(store)
            ] == [(service, ["yard"]) for service in keys.SERVICES]


async def test_overload_drops_frames_only_at_ingest_with_equal_rates(redis_server, store, monkeypatch):
    process_many = Detector.process_many

    def process_slowly(detector, frames):
        time.sleep(0.025 * len(frames))  # a capacity of 40 frames per second
        return process_many(detector, frames)

    monkeypatch.setattr(Detector, "process_many", process_slowly)
    with CameraServer(
        StaticFrameLoop(fps=20), StaticFrameLoop(fps=20), StaticFrameLoop(fps=20), StaticFrameLoop(fps=100)
    ) as cameras:
        names = ["a", "b", "c", "flood"]
        await apply_cameras(
            store, [CameraConfig(id=name, url=url) for name, url in zip(names, cameras.urls, strict=True)]
        )

        async def are_limits_equal():
            await asyncio.sleep(0.3)
            statuses = (await read_camera_statuses(store, names)).values()
            rates = [status.fps for status in statuses]
            is_even = 0 < max(rates) < 1.6 * min(rates) and sum(rates) < 50
            return is_even and all(status.dropped and status.lag < 2 for status in statuses)

        async with run_worker(DetectorWorker, redis_server.url) as detector:
            await async_wait_until(lambda: len(detector.owned_cameras) == 4)
            async with run_worker(IngestWorker, redis_server.url):
                await async_wait_until(are_limits_equal)
            for name in names:
                frames = await read_entries(store, name)
                await async_wait_until(
                    lambda name=name, frames=frames: redis_server.client.xlen(keys.get_results_key(name)) == len(frames)
                )


async def test_slow_redis_link_limits_frame_rates_without_gaps(redis_server, store):
    padded, names = make_test_frame()[:-2] + bytes(50_000) + make_test_frame()[-2:], ["a", "b", "c"]
    proxy = await TcpProxy(redis_server.port, bytes_per_second=1e6).start()  # a quarter of the cameras' data rate
    with CameraServer(StaticFrameLoop(padded, fps=25), camera_count=3) as cameras:
        await apply_cameras(
            store, [CameraConfig(id=name, url=url) for name, url in zip(names, cameras.urls, strict=True)]
        )

        async def is_current(name):
            stream = await read_entries(store, name)
            recent = [entry for entry in stream if entry.timestamp > time.time() - 4]
            is_contiguous = all(later.previous_id == earlier.id for earlier, later in pairwise(recent))
            return len(stream) > len(recent) >= 5 and is_contiguous and time.time() - recent[-1].timestamp < 1

        async with run_worker(IngestWorker, redis_server.url, proxy.url):
            for name in names:
                await async_wait_until(lambda name=name: is_current(name))
        await proxy.close()


async def test_frames_fit_redis_maxmemory_without_detector(tmp_path):
    padded = make_test_frame()[:-2] + bytes(200_000) + make_test_frame()[-2:]
    with (
        RedisServer(tmp_path, "--maxmemory", "16mb") as server,
        CameraServer(StaticFrameLoop(padded, fps=100), camera_count=2) as cameras,
    ):
        async with Store(server.url) as store, run_worker(IngestWorker, server.url):
            await apply_cameras(
                store, [CameraConfig(id=f"c{index}", url=url) for index, url in enumerate(cameras.urls)]
            )
            await async_wait_until(lambda: server.client.info("stats")["total_net_input_bytes"] > 60e6)
            assert "errorstat_OOM" not in server.client.info("errorstats")
