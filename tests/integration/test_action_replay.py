"""Dismissals and stall alarms, which no stream entry causes, when Redis loses or rejects their commit."""

import asyncio
import time

import pytest

from sammi_services.detector.worker import DetectorWorker
from sammi_services.events import rollback, watchdog
from sammi_services.events.worker import DISMISSAL_POLL_SECONDS, EventsWorker
from sammi_services.store import keys
from sammi_services.store.dismissals import Dismissal, request_dismissal
from testkit.polling import async_wait_until
from testkit.service_stack import read_all_events, wait_for_event
from testkit.workers import FrameStreamWriter, render_scenario_frames, run_worker

pytestmark = pytest.mark.anyio

ALARM_OPEN_FRAME = 60  # an index into `render_scenario_frames()`


async def dismiss_alarm(store):
    alarm = await wait_for_event(store, "object.abandoned", "start")
    await request_dismissal(store, Dismissal("yard", alarm["subject"], time.time()))


@pytest.mark.parametrize("action", ["dismissal", "stall"])
async def test_rollback_of_camera_keys_repeats_no_event(redis_server, store, monkeypatch, action):
    monkeypatch.setattr(rollback, "AUDIT_INTERVAL_SECONDS", 0.2)
    client, frames = redis_server.client, render_scenario_frames()
    camera_keys = keys.get_checkpoint_key("yard", "events"), keys.get_outbox_key("yard")
    stream_writer = await FrameStreamWriter.create(store, frame_timeout=1)
    async with run_worker(DetectorWorker, redis_server.url), run_worker(EventsWorker, redis_server.url) as worker:
        await stream_writer.write_frames(frames[:ALARM_OPEN_FRAME])
        await stream_writer.wait_until_processed(worker)
        snapshots = {key: client.dump(key) for key in camera_keys}
        await stream_writer.write_frames(frames[ALARM_OPEN_FRAME : ALARM_OPEN_FRAME + 10])
        await stream_writer.wait_until_processed(worker)
        if action == "dismissal":
            await dismiss_alarm(store)
            await wait_for_event(store, "object.abandoned", "end")
        else:
            with monkeypatch.context() as patch:
                patch.setattr(watchdog, "GRACE_SECONDS", 0)
                await wait_for_event(store, "camera.offline", "start")
        await stream_writer.write_frames(frames[ALARM_OPEN_FRAME + 10 :])
        await stream_writer.wait_until_processed(worker)
        state = worker.owned_cameras["yard"]
        await async_wait_until(lambda: client.xlen(keys.FEED) == state.processor.rules.sequence)
        expected = await read_all_events(store)

        with client.pipeline() as transaction:
            for key, snapshot in snapshots.items():
                transaction.restore(key, 0, snapshot, replace=True)
            transaction.execute()

        await async_wait_until(lambda: not worker.is_current(state))
        await stream_writer.wait_until_processed(worker)
        await async_wait_until(lambda: not worker.owned_cameras["yard"].processor.outbox.unrelayed_entries)
        assert await read_all_events(store) == expected
        assert worker.owned_cameras["yard"].processor.rules.sequence == len(expected)


async def test_dismissal_during_pending_commit_is_committed_without_further_frames(redis_server, store, monkeypatch):
    monkeypatch.setattr(watchdog, "GRACE_SECONDS", 3600)
    stream_writer = await FrameStreamWriter.create(store)
    async with run_worker(DetectorWorker, redis_server.url), run_worker(EventsWorker, redis_server.url) as worker:
        await stream_writer.write_frames(render_scenario_frames()[:ALARM_OPEN_FRAME])
        await stream_writer.wait_until_processed(worker)
        state, commit = worker.owned_cameras["yard"], worker.consumer.commit
        is_shard_down = True

        async def commit_unless_shard_is_down(states):
            await commit([] if is_shard_down else states)

        monkeypatch.setattr(worker.consumer, "commit", commit_unless_shard_is_down)
        state.prepare_commit()
        await dismiss_alarm(store)
        await asyncio.sleep(3 * DISMISSAL_POLL_SECONDS)
        is_shard_down = False
        assert (await wait_for_event(store, "object.abandoned", "end"))["data"]["reason"] == "dismissed"
