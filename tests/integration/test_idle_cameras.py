"""The services with `idle_fps`, compared with `sammi analyze`."""

import asyncio
import json

import pytest

from sammi.analysis import Analysis
from sammi.render.report import HtmlReport
from sammi_services.detector.worker import DetectorWorker
from sammi_services.events.worker import EventsWorker
from sammi_services.store import keys
from sammi_services.store.gaps import read_gaps
from testkit.polling import async_wait_until
from testkit.service_stack import read_all_events
from testkit.workers import FrameStreamWriter, expire_lease, render_scenario_frames, run_worker

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("is_graceful", [True, False])
async def test_feed_equals_analysis_across_failover_with_deferred_frames(redis_server, store, tmp_path, is_graceful):
    stream_writer, empty_frames = await FrameStreamWriter.create(store, idle_fps=1), render_scenario_frames()[:8]
    await stream_writer.write_frames(empty_frames * 12)
    async with run_worker(DetectorWorker, redis_server.url) as detector:
        state = await async_wait_until(lambda: detector.owned_cameras.get("yard"))
        await async_wait_until(lambda: state.processor.cursor.read_position == stream_writer.position)
        assert state.position < stream_writer.position
        if is_graceful:
            await detector.stop_and_wait()
    await expire_lease(store, detector)
    await stream_writer.write_frames(render_scenario_frames())
    async with (
        run_worker(DetectorWorker, redis_server.url) as detector,
        run_worker(EventsWorker, redis_server.url) as events,
    ):
        await stream_writer.wait_until_processed(events)
        await asyncio.gather(detector.stop_and_wait(), events.stop_and_wait())

    config = stream_writer.camera.config
    analysis = Analysis(config, tmp_path, HtmlReport("yard", config, has_wall_clock=True))
    expected = analysis.process_batch([(number, *frame) for number, frame in enumerate(stream_writer.frames, 1)])
    analysis.close()
    lines = [json.loads(line) for line in (tmp_path / "frames.jsonl").read_text().splitlines()]
    assert [line["frame"] for line in lines] == list(range(1, len(stream_writer.frames) + 1))
    analysed_count = sum("skipped" not in line for line in lines)
    assert redis_server.client.xlen(keys.get_results_key("yard")) == analysed_count < len(lines) - 30
    assert len(expected) >= 4
    assert await read_all_events(store) == json.loads(json.dumps([event.to_dict() for event in expected]))
    assert await read_gaps(store, "yard") == []
