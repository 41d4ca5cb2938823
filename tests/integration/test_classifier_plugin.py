"""A classifier plug-in that blocks delays only the cameras that use it."""

import threading

import pytest

from sammi.classification import ClassScores, register_classifier
from sammi_services.detector.worker import DetectorWorker
from sammi_services.events.worker import EventsWorker
from testkit.polling import async_wait_until
from testkit.service_stack import read_all_events
from testkit.workers import FrameStreamWriter, render_scenario_frames, run_worker

pytestmark = pytest.mark.anyio


class BlockingClassifier:
    crop_size = 16

    def __init__(self):
        self.is_called, self.is_released = threading.Event(), threading.Event()

    def classify(self, crop):
        self.is_called.set()
        self.is_released.wait(120)
        return ClassScores(1, 0, 0, 0, 0)


async def test_blocked_plugin_delays_no_other_camera_and_changes_no_event(redis_server, store):
    register_classifier("blocking", classifier := BlockingClassifier())
    blocked = await FrameStreamWriter.create(store, "yard", classifier="blocking", frame_timeout=300)
    other = await FrameStreamWriter.create(store, "hall")
    async with run_worker(EventsWorker, redis_server.url) as events, run_worker(DetectorWorker, redis_server.url):
        try:
            await blocked.write_frames(render_scenario_frames())
            await async_wait_until(classifier.is_called.is_set)
            await other.write_frames(render_scenario_frames())
            await other.wait_until_processed(events)
            assert events.owned_cameras["yard"].position < blocked.position
        finally:
            classifier.is_released.set()
        await blocked.wait_until_processed(events)
    actual = [event for event in await read_all_events(store) if event["data"]["camera"] == "yard"]
    assert actual == blocked.compute_expected_events()
    assert any(event["type"] == "sammi.object.abandoned" for event in actual)
