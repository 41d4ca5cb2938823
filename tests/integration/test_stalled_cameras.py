"""A camera whose alarms cannot fire is not `online`, and raises an event."""

import math

import pytest
from prometheus_client import REGISTRY

from sammi.config.camera import CameraConfig
from sammi_services.coordination.status import read_camera_statuses
from sammi_services.detector.worker import DetectorWorker
from sammi_services.events import watchdog
from sammi_services.events.worker import EventsWorker
from sammi_services.ingest.worker import IngestWorker
from sammi_services.store.cameras import put_camera
from sammi_services.store.connection import Store
from sammi_services.store.gaps import read_gaps
from testkit.camera_server import CameraServer, StaticFrameLoop
from testkit.polling import async_wait_until
from testkit.redis_servers import RedisServer
from testkit.service_stack import read_all_events, wait_for_event
from testkit.workers import FrameStreamWriter, render_scenario_frames, run_worker

pytestmark = pytest.mark.anyio


@pytest.fixture
def short_grace(monkeypatch):
    monkeypatch.setattr(watchdog, "GRACE_SECONDS", 0)


async def wait_for_state(store, state):
    async def find_status():
        status = (await read_camera_statuses(store, ["yard"]))["yard"]
        return status.state == state and status

    return await async_wait_until(find_status)


async def test_missing_detector_raises_offline_and_the_replay_loses_nothing(redis_server, store, short_grace):
    stream_writer = await FrameStreamWriter.create(store, frame_timeout=1)
    async with run_worker(EventsWorker, redis_server.url) as events_worker:
        async with run_worker(DetectorWorker, redis_server.url) as detector:
            await stream_writer.write_frames(render_scenario_frames()[:24])  # a pedestrian is about to cross the line
            await stream_writer.wait_until_processed(events_worker)
            await detector.stop_and_wait()
        await stream_writer.write_frames(render_scenario_frames()[24:])
        await async_wait_until(lambda: events_worker.owned_cameras["yard"].processor.is_stalled)
        await async_wait_until(lambda: REGISTRY.get_sample_value("sammi_cameras_failing", {"service": "events"}) == 1)
        async with run_worker(DetectorWorker, redis_server.url):
            await stream_writer.wait_until_processed(events_worker)
            end = await wait_for_event(store, "camera.offline", "end")
    assert end["data"]["reason"] == "recovered"
    assert end["data"]["cause"].startswith("its frames are not reaching the rules")
    other_events = [event for event in await read_all_events(store) if event["type"] != "sammi.camera.offline"]
    assert [(event["type"], event["time"]) for event in other_events] == [
        (event["type"], event["time"]) for event in stream_writer.compute_expected_events()
    ]
    assert await read_gaps(store, "yard") == []


async def test_lost_volatile_redis_raises_offline(redis_server, store, tmp_path, short_grace):
    await put_camera(store, CameraConfig(id="yard", frame_timeout=1))
    with RedisServer(tmp_path) as volatile:
        async with run_worker(EventsWorker, redis_server.url, volatile.url) as worker:
            await async_wait_until(lambda: worker.owned_cameras)
            volatile.kill()
            event = await wait_for_event(store, "camera.offline", "start")
    assert event["data"]["cause"].startswith("its frames are not reaching the rules: ")


async def test_camera_is_failing_while_live_detector_writes_no_results(redis_server, store, short_grace):
    url = redis_server.url
    with CameraServer(StaticFrameLoop()) as cameras:
        await put_camera(store, CameraConfig(id="yard", url=cameras.urls[0], frame_timeout=2))
        async with (
            run_worker(IngestWorker, url),
            run_worker(DetectorWorker, url) as detector,
            run_worker(EventsWorker, url),
        ):
            await wait_for_state(store, "online")
            read_state = detector.owned_cameras["yard"].read_state
            read_state.next_read_at = math.inf
            assert (await wait_for_state(store, "failing")).error == "its frames are not reaching the rules"
            await wait_for_event(store, "camera.offline", "start")
            read_state.next_read_at = 0
            await wait_for_event(store, "camera.offline", "end")
            await wait_for_state(store, "online")


async def test_frozen_camera_is_failing(redis_server, store):
    url = redis_server.url
    with CameraServer(StaticFrameLoop()) as cameras:
        await put_camera(store, CameraConfig(id="yard", url=cameras.urls[0], frozen_after=0.5))
        async with run_worker(IngestWorker, url), run_worker(DetectorWorker, url), run_worker(EventsWorker, url):
            await wait_for_event(store, "camera.frozen", "start")
            assert (await wait_for_state(store, "failing")).error == "the picture is frozen"


async def test_camera_is_unserved_while_durable_redis_rejects_writes(redis_server, tmp_path):
    with RedisServer(tmp_path) as durable, CameraServer(StaticFrameLoop()) as cameras:
        urls = durable.url, redis_server.url
        async with (
            Store(*urls) as store,
            run_worker(IngestWorker, *urls),
            run_worker(DetectorWorker, *urls),
            run_worker(EventsWorker, *urls),
        ):
            await put_camera(store, CameraConfig(id="yard", url=cameras.urls[0]))
            await wait_for_state(store, "online")
            durable.client.config_set("min-replicas-to-write", 1)
            assert "lease" in (await wait_for_state(store, "unserved")).error
            await async_wait_until(lambda: REGISTRY.get_sample_value("sammi_cameras_failing", {"service": "events"}))
            durable.client.config_set("min-replicas-to-write", 0)
            await wait_for_state(store, "online")
