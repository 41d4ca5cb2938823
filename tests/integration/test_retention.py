"""Replay and evidence after frames have been thinned and results archived."""

import asyncio
import random
import time
from collections import Counter

import pytest
from structlog.testing import capture_logs

from sammi.config.camera import CameraConfig
from sammi_services.detector.worker import DetectorWorker
from sammi_services.events import result_archiver
from sammi_services.events.worker import EventsWorker
from sammi_services.ingest.flow_control import HISTORY_MS, FlowController
from sammi_services.ingest.frame_writer import FrameWriter
from sammi_services.ingest.worker import IngestWorker
from sammi_services.runtime.settings import ServiceSettings
from sammi_services.store import keys
from sammi_services.store.cameras import put_camera
from sammi_services.store.checkpoints import Checkpoint
from sammi_services.store.gaps import read_gaps
from sammi_services.store.interim_checkpoints import build_interim_write, claim_interim_checkpoint, get_interim_key
from sammi_services.store.live import iterate_frames, read_nearest_frame
from sammi_services.store.result_archive import archive_results, get_archive_key, iterate_results
from sammi_services.store.streams import Entry
from sammi_services.store.worker_stats import write_worker_stats
from testkit.camera_server import CameraServer, StaticFrameLoop
from testkit.polling import async_wait_until
from testkit.service_stack import read_all_events
from testkit.worker_stats import make_camera_stats, make_worker_stats
from testkit.workers import FrameStreamWriter, expire_lease, render_scenario_frames, run_worker

pytestmark = pytest.mark.anyio

FRAMES_KEY, RESULTS_KEY = keys.get_frames_key("yard"), keys.get_results_key("yard")


async def crash_detector_after_interim_checkpoint(redis_server, store, stream_writer):
    """Process 90 frames, of which the durable checkpoint covers 10. Return the interim checkpoint's position."""
    async with run_worker(DetectorWorker, redis_server.url) as detector:
        await stream_writer.write_frames(render_scenario_frames()[:10])
        await stream_writer.wait_until_processed(detector)
        state = detector.owned_cameras["yard"]
        await async_wait_until(lambda: state.committed_position == stream_writer.position)
        state.interval_factor = 1e6  # prevents a periodic checkpoint
        await stream_writer.write_frames(render_scenario_frames()[10:90])
        await stream_writer.wait_until_processed(detector)
        await async_wait_until(lambda: state.counters.interim_position > state.committed_position)
    await expire_lease(store, detector)
    return state.counters.interim_position


async def assert_feed_is_exact(redis_server, store, stream_writer):
    async with (
        run_worker(DetectorWorker, redis_server.url) as detector,
        run_worker(EventsWorker, redis_server.url) as events,
    ):
        await stream_writer.wait_until_processed(events)
        await asyncio.gather(detector.stop_and_wait(), events.stop_and_wait())
    assert await read_all_events(store) == stream_writer.compute_expected_events()
    assert await read_gaps(store, "yard") == []


async def test_successor_replays_from_interim_checkpoint_without_earlier_frames(redis_server, store):
    stream_writer = await FrameStreamWriter.create(store)
    position = await crash_detector_after_interim_checkpoint(redis_server, store, stream_writer)
    redis_server.client.xtrim(FRAMES_KEY, minid=position + 1, approximate=False)
    await stream_writer.write_frames(render_scenario_frames()[90:])
    with capture_logs() as logs:
        await assert_feed_is_exact(redis_server, store, stream_writer)
    assert [log for log in logs if log["log_level"] != "info"] == []


async def test_corrupt_interim_checkpoint_falls_back_to_durable_one(redis_server, store):
    stream_writer = await FrameStreamWriter.create(store)
    await crash_detector_after_interim_checkpoint(redis_server, store, stream_writer)
    redis_server.client.hset(get_interim_key("yard"), "state", b"not a checkpoint")
    await stream_writer.write_frames(render_scenario_frames()[90:])
    await assert_feed_is_exact(redis_server, store, stream_writer)


async def test_interim_checkpoint_of_earlier_owner_is_rejected(store):
    first, second = Checkpoint(1, b"position 1", b"state 1"), Checkpoint(1, b"position 2", b"state 2")
    assert await claim_interim_checkpoint(store.volatile, "yard", 5) is None
    assert await store.volatile.call(*build_interim_write("yard", 5, first)) == 1
    assert await claim_interim_checkpoint(store.volatile, "yard", 6) == first
    assert await store.volatile.call(*build_interim_write("yard", 5, second)) is None
    assert await claim_interim_checkpoint(store.volatile, "yard", 7) == first


async def test_rollback_of_events_checkpoint_replays_archived_results(redis_server, store, monkeypatch):
    monkeypatch.setattr(result_archiver, "MIN_CHUNK_ENTRY_COUNT", 20)
    client, stream_writer = redis_server.client, await FrameStreamWriter.create(store)
    camera_keys = keys.get_checkpoint_key("yard", "events"), keys.get_outbox_key("yard")
    async with (
        run_worker(DetectorWorker, redis_server.url),
        run_worker(EventsWorker, redis_server.url, checkpoint_seconds=0.1) as events,
    ):
        await async_wait_until(lambda: "yard" in events.owned_cameras)
        snapshot = client.dump(camera_keys[0])
        await stream_writer.write_frames(render_scenario_frames()[:90])
        await async_wait_until(lambda: client.exists(get_archive_key("yard")) and client.xlen(RESULTS_KEY) <= 21)
    await expire_lease(store, events)
    client.delete(*camera_keys)
    client.restore(camera_keys[0], 0, snapshot)
    await stream_writer.write_frames(render_scenario_frames()[90:])
    await assert_feed_is_exact(redis_server, store, stream_writer)


async def test_iterate_results_returns_archived_and_later_entries_once(redis_server, store):
    stream_writer = await FrameStreamWriter.create(store)
    stream_writer.writer.key = RESULTS_KEY
    for index in range(30):
        await stream_writer.add_entry("result", [index, 0.1 * index, b"\x00"])
    expected = [Entry.parse(row) for row in await store.volatile.call("XRANGE", RESULTS_KEY, "-", "+")]
    for index in (10, 10, 20, 5):
        await archive_results(store.volatile, {"yard": expected[index].id})
    assert redis_server.client.xlen(RESULTS_KEY) == 10
    for start in (0, 7, 10, 25, 30):
        after_id = expected[start - 1].id if start else 0
        assert [entry async for page in iterate_results(store, "yard", after_id) for entry in page] == expected[start:]


async def test_pipeline_thins_checkpointed_frames_and_serves_nearest_one(redis_server, store):
    with CameraServer(StaticFrameLoop(fps=20)) as cameras:
        await put_camera(store, CameraConfig(id="yard", url=cameras.urls[0]))
        async with (
            run_worker(DetectorWorker, redis_server.url),
            run_worker(EventsWorker, redis_server.url),
            run_worker(IngestWorker, redis_server.url),
        ):

            async def find_deleted_ids():
                await asyncio.sleep(0.3)
                frame_ids = {frame.id async for frame in iterate_frames(store, "yard", 0, int(time.time() * 1000))}
                results = [entry async for page in iterate_results(store, "yard") for entry in page]
                return [
                    entry.id
                    for entry in results
                    if entry.entry_type == "result"
                    and entry.id < max(frame_ids, default=0)
                    and entry.id not in frame_ids
                ]

            deleted_id = (await async_wait_until(find_deleted_ids, 60))[0]
            assert 0 < abs((await read_nearest_frame(store, "yard", deleted_id)).id - deleted_id) <= 2000
            assert await read_nearest_frame(store, "yard", deleted_id - 3_600_000) is None


@pytest.mark.parametrize(("result_bytes", "min_seconds", "max_seconds"), [(10, 900, 1000), (5000, 180, 290)])
async def test_archive_retains_15_minutes_or_at_least_3_of_large_results(store, result_bytes, min_seconds, max_seconds):
    stream_writer, rng = await FrameStreamWriter.create(store), random.Random(0)
    stream_writer.writer.key = RESULTS_KEY
    for index in range(1, 1101):
        await stream_writer.add_entry("result", rng.randbytes(result_bytes), step_ms=1000)
        if index % 100 == 0:
            await archive_results(store.volatile, {"yard": stream_writer.position})
    first_page = await anext(iterate_results(store, "yard"))
    assert min_seconds <= (stream_writer.position - first_page[0].id) / 1000 <= max_seconds + 1


async def test_history_is_retained_before_position_of_lagging_rules(store):
    writer = FrameWriter(await put_camera(store, CameraConfig(id="yard")), 1, None, 1 << 30, Counter())
    writer.receive_frame(render_scenario_frames()[0])
    rules_position = writer.position - 70_000
    for service, position in {"ingest": writer.position, "detector": writer.position, "events": rules_position}.items():
        camera_stats = make_camera_stats(position=position, checkpoint_position=position)
        await write_worker_stats(store.volatile, make_worker_stats(service, {"yard": camera_stats}))
    await FlowController(store, ServiceSettings(), "ingest-1").update_limits({"yard": writer}, 1, time.monotonic())
    assert writer.stream_writer.min_required_id == rules_position - HISTORY_MS
