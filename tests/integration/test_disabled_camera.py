"""`enabled: false`, through ingest, detector and events workers."""

import asyncio

import pytest

from sammi.config.camera import CameraConfig
from sammi_services.detector.worker import DetectorWorker
from sammi_services.events import watchdog
from sammi_services.events.worker import EventsWorker
from sammi_services.ingest.worker import IngestWorker
from sammi_services.store import keys
from sammi_services.store.cameras import put_camera
from sammi_services.store.gaps import read_gaps
from testkit.camera_server import CameraServer, StaticFrameLoop
from testkit.polling import async_wait_until
from testkit.redis_servers import allocate_port
from testkit.service_stack import make_bearer_headers, read_all_events, wait_for_event
from testkit.workers import run_worker


@pytest.mark.anyio
async def test_disabled_camera_ends_its_alarm_is_not_read_and_resumes_with_gap(redis_server, store, monkeypatch):
    async def configure(**settings):
        await put_camera(store, CameraConfig(id="yard", frame_timeout=1, **settings))

    with CameraServer(StaticFrameLoop()) as server:
        await configure(url=server.urls[0])
        async with (
            run_worker(IngestWorker, redis_server.url),
            run_worker(DetectorWorker, redis_server.url),
            run_worker(EventsWorker, redis_server.url) as worker,
        ):
            state = await async_wait_until(lambda: worker.owned_cameras.get("yard"))
            await async_wait_until(lambda: state.processor.last_frame_id)
            await configure(url=f"http://127.0.0.1:{allocate_port()}/")
            await wait_for_event(store, "camera.offline", "start")

            await configure(url=server.urls[0], enabled=False)
            await async_wait_until(lambda: not state.processor.cursor.config.enabled)
            assert (await wait_for_event(store, "camera.offline", "end"))["data"]["reason"] == "camera_disabled"
            last_entry = redis_server.client.xrevrange(keys.get_frames_key("yard"), count=1)
            with monkeypatch.context() as patch:
                patch.setattr(watchdog, "GRACE_SECONDS", 0)
                await asyncio.sleep(2.5)  # longer than both timeouts
            assert redis_server.client.xrevrange(keys.get_frames_key("yard"), count=1) == last_entry
            assert (len(await read_all_events(store)), state.counters.error) == (2, None)

            await configure(url=server.urls[0])
            await async_wait_until(lambda: read_gaps(store, "yard"))


def test_disabled_camera_has_own_state_and_refuses_pushes(api_server):
    assert api_server.add_camera("door", enabled=False)["status"]["state"] == "disabled"
    headers = make_bearer_headers(api_server.admin.post("/v1/cameras/door/push-token").json()["token"])
    response = api_server.anonymous.post("/v1/cameras/door/frames", content=b"", headers=headers)
    assert (response.status_code, "disabled" in response.text) == (409, True)
