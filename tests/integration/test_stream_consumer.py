"""Detector and events workers across config edits, lost frames and corrupt checkpoints."""

import asyncio
import time
from contextlib import aclosing

import pytest
from structlog.testing import capture_logs

from sammi.config.camera import CameraConfig
from sammi.detector import Detector
from sammi.serialization import serialize_state
from sammi_services.coordination import read_scheduler
from sammi_services.coordination.status import read_camera_statuses
from sammi_services.coordination.stream_consumer import StreamConsumer
from sammi_services.coordination.stream_cursor import dump_processing_config
from sammi_services.detector.worker import DetectorWorker
from sammi_services.events.worker import EventsWorker
from sammi_services.store import keys, live
from sammi_services.store.cameras import delete_camera, put_camera
from sammi_services.store.checkpoints import read_state
from sammi_services.store.connection import Store
from sammi_services.store.gaps import read_gaps
from testkit.camera_server import SIZE, make_test_frame
from testkit.polling import async_wait_until
from testkit.redis_servers import RedisServer
from testkit.service_stack import read_all_events
from testkit.workers import FrameStreamWriter, render_scenario_frames, run_worker

pytestmark = pytest.mark.anyio

EMPTY, BOX = make_test_frame(), make_test_frame(box=True)


async def process_streams(redis_server, *stream_writers):
    """Run both workers until they have processed all `stream_writers`, then shut them down."""
    async with (
        run_worker(DetectorWorker, redis_server.url) as detector,
        run_worker(EventsWorker, redis_server.url) as events,
    ):
        for stream_writer in stream_writers:
            await stream_writer.wait_until_processed(events)
        await asyncio.gather(detector.stop_and_wait(), events.stop_and_wait())


async def read_alarms(store, camera="yard"):
    feed = await read_all_events(store)
    return [
        event["data"]
        for event in feed
        if event["type"] == "sammi.object.abandoned" and event["data"]["camera"] == camera
    ]


async def test_handover_skips_no_frame_and_needs_no_replay(redis_server, store):
    stream_writer = await FrameStreamWriter.create(store)
    for start in range(0, 120, 40):
        await stream_writer.write_frames(render_scenario_frames()[start : start + 40])
        await process_streams(redis_server, stream_writer)
        await store.volatile.call("DEL", keys.get_frames_key("yard"), keys.get_results_key("yard"))
    assert await read_all_events(store) == stream_writer.compute_expected_events()
    assert await read_gaps(store, "yard") == []


async def test_handover_during_overlapping_batches_changes_no_event(redis_server, store, monkeypatch):
    monkeypatch.setattr(read_scheduler, "STEP_BYTES", 1)  # one camera per step, read while another is processed
    stream_writers = [await FrameStreamWriter.create(store, name) for name in ("east", "north", "west")]
    for stream_writer in stream_writers:
        await stream_writer.write_frames(render_scenario_frames())
    overlaps, read_batch = [], StreamConsumer.read_batch

    async def read_and_stop(consumer):
        batch, worker = await read_batch(consumer), consumer._worker
        if batch and any(state.is_processing for state in worker.owned_cameras.values()):
            overlaps.append(batch)
            if len(overlaps) == 3:
                worker.stop()
        return batch

    monkeypatch.setattr(StreamConsumer, "read_batch", read_and_stop)
    async with run_worker(DetectorWorker, redis_server.url) as detector:
        await async_wait_until(lambda: detector.is_leaving)
        await detector.stop_and_wait()
    await process_streams(redis_server, *stream_writers)
    feed = await read_all_events(store)
    for stream_writer in stream_writers:
        camera = stream_writer.camera.config.id
        assert [event for event in feed if event["data"]["camera"] == camera] == stream_writer.compute_expected_events()
        assert await read_gaps(store, camera) == []


async def test_lost_frames_record_gap_and_delay_alarm_without_repeating_it(redis_server, store):
    stream_writer = await FrameStreamWriter.create(store, abandoned_after=5)
    await stream_writer.write_frames([EMPTY] * 30 + [BOX] * 30)
    stream_writer.skip_frames(600)
    await stream_writer.write_frames([BOX] * 5)
    await process_streams(redis_server, stream_writer)
    assert await read_alarms(store) == []

    await stream_writer.write_frames([BOX] * 50)
    await stream_writer.add_entry("gap", "the camera was unplugged")
    await stream_writer.write_frames([BOX] * 80)
    await process_streams(redis_server, stream_writer)
    assert [alarm["phase"] for alarm in await read_alarms(store)] == ["start"]
    reasons = [gap.reason for gap in await read_gaps(store, "yard")]
    assert reasons == ["the camera was unplugged", "frames were lost before the rules processed them"]


async def test_loss_of_first_frames_records_gap(redis_server, store):
    stream_writer = await FrameStreamWriter.create(store)
    stream_writer.skip_frames(50)
    await stream_writer.write_frames([EMPTY] * 5)
    await process_streams(redis_server, stream_writer)
    [gap] = await read_gaps(store, "yard")
    assert gap.reason == "frames were lost before the rules processed them"


@pytest.mark.parametrize("replayable_count", [0, 5])
async def test_incomplete_replay_records_no_gap_and_repeats_no_alarm(redis_server, store, replayable_count):
    stream_writer, key = await FrameStreamWriter.create(store), keys.get_checkpoint_key("yard", "detector")
    await stream_writer.write_frames([EMPTY] * 30)
    await process_streams(redis_server, stream_writer)
    committed_position, old_checkpoint = stream_writer.position, redis_server.client.hgetall(key)
    await stream_writer.write_frames([BOX] * 60)
    await process_streams(redis_server, stream_writer)
    redis_server.client.hset(key, mapping=old_checkpoint)  # simulates a crash before the next commit
    await store.volatile.call(
        "XDEL",
        keys.get_frames_key("yard"),
        *(committed_position + 100 * index for index in range(replayable_count + 1, 61)),
    )
    if not replayable_count:
        await store.volatile.call("DEL", keys.get_results_key("yard"))
    await stream_writer.write_frames([BOX] * 60)
    await process_streams(redis_server, stream_writer)
    assert [alarm["phase"] for alarm in await read_alarms(store)] == ["start"]
    assert await read_gaps(store, "yard") == []


async def test_detector_commits_while_volatile_redis_is_down(redis_server, tmp_path):
    with RedisServer(tmp_path) as volatile:
        urls = redis_server.url, volatile.url
        async with Store(*urls) as store, run_worker(DetectorWorker, *urls, checkpoint_seconds=5) as detector:
            stream_writer = await FrameStreamWriter.create(store)
            await stream_writer.write_frames([EMPTY] * 20)
            await async_wait_until(
                lambda: (
                    (state := detector.owned_cameras.get("yard")) and state.committed_position == stream_writer.position
                )
            )
            state = detector.owned_cameras["yard"]
            state.interval_factor = 1e6  # prevents a periodic checkpoint
            await stream_writer.write_frames([BOX] * 20)
            await stream_writer.wait_until_processed(detector)
            volatile.kill()
            await async_wait_until(lambda: state.committed_position == stream_writer.position)


async def test_slow_camera_poll_delay_is_at_most_one_second(redis_server, store):
    stream_writer = await FrameStreamWriter.create(store)
    async with run_worker(DetectorWorker, redis_server.url) as detector:
        for step in (60_000, 60_000, 60_000, 100, 100):
            await stream_writer.add_entry("frame", False, EMPTY, step)
            await stream_writer.wait_until_processed(detector)
            assert (detector.owned_cameras["yard"].read_state.next_read_at - time.monotonic()) <= 1
        assert detector.owned_cameras["yard"].read_state.next_read_at, "it was polled at every tick"


@pytest.mark.parametrize("has_config_entry", [True, False])
async def test_config_edit_applies_at_its_stream_position(redis_server, store, has_config_entry):
    stream_writer = await FrameStreamWriter.create(store, abandoned_after=1000)
    await stream_writer.add_entry("config", dump_processing_config(stream_writer.camera.config))
    await stream_writer.write_frames([EMPTY] * 30 + [BOX] * 60)
    stream_writer.camera = await put_camera(store, CameraConfig(id="yard", abandoned_after=1))
    if has_config_entry:
        await stream_writer.add_entry("config", dump_processing_config(stream_writer.camera.config))
    await stream_writer.write_frames([BOX] * 30)
    await process_streams(redis_server, stream_writer)
    [alarm] = await read_alarms(store)
    assert alarm["frame"] > 90


async def test_camera_deletion_ends_alarms_and_reused_id_starts_with_new_state(redis_server, store):
    stream_writer = await FrameStreamWriter.create(store)
    await stream_writer.write_frames([EMPTY] * 30 + [BOX] * 50)
    await process_streams(redis_server, stream_writer)
    await delete_camera(store, "yard")  # while no worker runs
    await store.volatile.call("DEL", keys.get_frames_key("yard"))
    async with (
        run_worker(DetectorWorker, redis_server.url) as detector,
        run_worker(EventsWorker, redis_server.url) as events,
    ):
        await async_wait_until(
            lambda: not redis_server.client.exists(keys.get_removed_key("detector"), keys.get_removed_key("events"))
        )
        await asyncio.gather(detector.stop_and_wait(), events.stop_and_wait())
    assert [(alarm["phase"], alarm.get("reason")) for alarm in await read_alarms(store)] == [
        ("start", None),
        ("end", "camera_deleted"),
    ]
    assert await read_state(store.durable, "yard", "detector") is None
    assert not redis_server.client.exists(keys.get_results_key("yard"))

    new_writer = await FrameStreamWriter.create(store)
    new_writer.position = stream_writer.position + 1000  # the first stream's IDs are ahead of the clock
    await new_writer.write_frames([EMPTY] * 30 + [BOX] * 50)
    await process_streams(redis_server, new_writer)
    assert [alarm["phase"] for alarm in await read_alarms(store)] == ["start", "end", "start"]
    sequences = [event["data"]["sequence"] for event in await read_all_events(store)]
    assert sequences == list(range(1, len(sequences) + 1))


@pytest.mark.parametrize("service", ["detector", "events"])
@pytest.mark.parametrize("field", ["state", "place"])
async def test_corrupt_checkpoint_is_logged_and_processing_continues(redis_server, store, service, field):
    stream_writer = await FrameStreamWriter.create(store)
    await stream_writer.write_frames(render_scenario_frames()[:70])
    await process_streams(redis_server, stream_writer)
    first_feed = await read_all_events(store)
    key = keys.get_checkpoint_key("yard", service)
    redis_server.client.hset(key, field, redis_server.client.hget(key, field)[:-9])

    await stream_writer.write_frames([EMPTY] * 60 + [BOX] * 60)
    with capture_logs() as logs:
        await process_streams(redis_server, stream_writer)

    assert [log["camera"] for log in logs if "corrupt" in log["event"]] == ["yard"]
    feed = await read_all_events(store)
    assert feed[: len(first_feed)] == first_feed
    assert [event["data"]["sequence"] for event in feed] == list(range(1, len(feed) + 1))
    assert [alarm["phase"] for alarm in await read_alarms(store)] == ["start", "end", "start"]
    assert (await read_alarms(store))[1]["reason"] == {"detector": "view_changed", "events": "state_lost"}[service]
    assert sum(event["type"] == "sammi.line.crossed" for event in feed) == 1


@pytest.mark.parametrize("service", ["detector", "events"])
async def test_newer_checkpoint_is_preserved_and_affects_no_other_camera(redis_server, store, service):
    newer_state, key = serialize_state(service, 99, {}), keys.get_checkpoint_key("future", service)
    newer_writer, stream_writer = await FrameStreamWriter.create(store, "future"), await FrameStreamWriter.create(store)
    redis_server.client.hset(key, "state", newer_state)
    await newer_writer.write_frames(render_scenario_frames())
    await stream_writer.write_frames(render_scenario_frames())

    async def has_upgrade_error():
        return "upgrade SAMMI" in ((await read_camera_statuses(store, ["future"]))["future"].error or "")

    async with (
        run_worker(DetectorWorker, redis_server.url) as detector,
        run_worker(EventsWorker, redis_server.url) as events,
    ):
        await stream_writer.wait_until_processed(events)
        await async_wait_until(has_upgrade_error)
        await asyncio.gather(detector.stop_and_wait(), events.stop_and_wait())
    assert redis_server.client.hget(key, "state") == newer_state
    assert await read_all_events(store) == stream_writer.compute_expected_events()


async def test_invalid_frames_resize_and_exception_affect_no_other_camera(redis_server, store, monkeypatch):
    process_many, poison = Detector.process_many, EMPTY + b"poison"

    def process_with_bug(detector, frames):
        results = process_many(detector, frames)
        assert all(jpeg != poison for jpeg, _ in frames)
        return results

    monkeypatch.setattr(Detector, "process_many", process_with_bug)
    invalid_writer, stream_writer = await FrameStreamWriter.create(store, "bad"), await FrameStreamWriter.create(store)
    await invalid_writer.write_frames(
        [EMPTY, b"", b"\xff\xd8\xff invalid", EMPTY[:999], make_test_frame(size=(640, 360)), EMPTY] * 5
    )
    await invalid_writer.write_frames([EMPTY] * 20 + [poison] + [EMPTY] * 30 + [BOX] * 50)
    await stream_writer.write_frames(render_scenario_frames())
    await process_streams(redis_server, invalid_writer, stream_writer)
    assert [
        event for event in await read_all_events(store) if event["data"]["camera"] == "yard"
    ] == stream_writer.compute_expected_events()
    assert len(await read_alarms(store, "bad")) == 1


async def test_unusable_frames_emit_one_offline_event_across_handovers(redis_server, store):
    async def read_offline_events():
        return [event["data"] for event in await read_all_events(store) if event["type"] == "sammi.camera.offline"]

    stream_writer, truncated = await FrameStreamWriter.create(store), [EMPTY[:999]]
    await stream_writer.write_frames([EMPTY] * 10 + truncated * 90 + [EMPTY] + truncated * 60)
    await process_streams(redis_server, stream_writer)
    assert await read_offline_events() == []

    await stream_writer.write_frames(truncated * 60)
    await process_streams(redis_server, stream_writer)
    await stream_writer.write_frames(truncated * 20 + [EMPTY] * 10)
    await process_streams(redis_server, stream_writer)
    start, end = await read_offline_events()
    assert (start["phase"], end["phase"]) == ("start", "end")
    assert start["cause"].startswith("its frames cannot be used: ")
    assert [gap.reason for gap in await read_gaps(store, "yard")] == [start["cause"]]


async def test_live_results_are_written_only_while_camera_is_watched(redis_server, store):
    stream_writer = await FrameStreamWriter.create(store)
    async with (
        run_worker(DetectorWorker, redis_server.url) as detector,
        run_worker(EventsWorker, redis_server.url) as events,
    ):
        await stream_writer.write_frames(render_scenario_frames()[:10])
        await stream_writer.wait_until_processed(events)
        assert not redis_server.client.exists(keys.get_live_key("yard"))

        async with aclosing(live.iterate_live_results(store, "yard")) as live_results:
            await anext(live_results)
            await async_wait_until(lambda: detector.consumer.watched_cameras and events.consumer.watched_cameras)
            await stream_writer.write_frames(render_scenario_frames()[10:35])
            received = []
            while not received or received[-1].id < stream_writer.position:
                received += filter(None, [await anext(live_results)])
        await detector.stop_and_wait()

    assert len(received) == 25
    assert [live_result.ages.shape for live_result in received if live_result.ages is not None] == [
        (SIZE[1] // 8, SIZE[0] // 8)
    ] * 3
    assert received[-1].scene["tracks"]
    assert received[-1].result.blobs
    assert (await live.read_frame(store, "yard", received[3].id)).jpeg == render_scenario_frames()[13]
    assert (await live.read_latest_frame(store, "yard")).id == stream_writer.position
    stored_jpegs = [frame.jpeg async for frame in live.iterate_frames(store, "yard", 0, received[-2].id)]
    assert stored_jpegs == render_scenario_frames()[:34]
    assert Detector.restore(await read_state(store.durable, "yard", "detector")).background().shape[2] == 3
