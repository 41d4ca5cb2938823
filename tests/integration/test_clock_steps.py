"""Steps of the services' wall clock, which is replaced in this process, and of Redis's, by backdating its state."""

import time
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import datetime

import pytest
from structlog.testing import capture_logs

from sammi.config.camera import CameraConfig
from sammi_services.coordination.status import read_camera_statuses
from sammi_services.detector.worker import DetectorWorker
from sammi_services.events.worker import EventsWorker
from sammi_services.ingest.worker import IngestWorker
from sammi_services.store import keys, retention_clock
from sammi_services.store.cameras import put_camera
from sammi_services.store.connection import Store
from sammi_services.store.leases import LeaseTable
from sammi_services.store.retention_clock import read_retention_time
from sammi_services.store.worker_stats import build_stats_write, read_worker_stats
from testkit.camera_server import CameraServer, StaticFrameLoop, make_test_frame
from testkit.polling import async_wait_until
from testkit.redis_servers import RedisServer
from testkit.service_stack import read_all_events
from testkit.worker_stats import make_worker_stats
from testkit.workers import run_worker

pytestmark = pytest.mark.anyio

DAY = 86400
DAY_MS = 1000 * DAY
get_true_time = time.time


@pytest.fixture
def set_clock(monkeypatch):
    return lambda error: monkeypatch.setattr(time, "time", lambda: get_true_time() + error)


@asynccontextmanager
async def run_workers(*urls, worker_classes=(IngestWorker, DetectorWorker, EventsWorker)):
    async with AsyncExitStack() as stack:
        workers = [await stack.enter_async_context(run_worker(worker_class, *urls)) for worker_class in worker_classes]
        yield workers
        for worker in workers:
            await worker.stop_and_wait()


async def wait_for_frames(events_worker, count):
    def get_frame_count():
        return (state := events_worker.owned_cameras.get("yard")) and state.processor.rules.clock * 10

    first = await async_wait_until(get_frame_count)
    await async_wait_until(lambda: get_frame_count() >= first + count)


async def wait_for_alarm(store):
    async def find_alarms():
        return [event for event in await read_all_events(store) if event["type"] == "sammi.object.abandoned"]

    [alarm] = await async_wait_until(find_alarms, 40)
    return parse_time(alarm["time"]), parse_time(alarm["data"]["since"])


def parse_time(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize("error", [DAY, -DAY])
async def test_clock_step_during_a_delay_changes_neither_the_delay_nor_later_times(
    redis_server, store, set_clock, error
):
    with CameraServer(camera := StaticFrameLoop()) as cameras, capture_logs() as logs:
        await put_camera(store, CameraConfig(id="yard", url=cameras.urls[0], abandoned_after=4))
        async with run_workers(redis_server.url) as (*_, events_worker):
            await wait_for_frames(events_worker, 25)
            camera.show(make_test_frame(box=True))
            placed_at = get_true_time()
            await wait_for_frames(events_worker, 5)
            set_clock(error)
            await async_wait_until(lambda: any(log["event"] == "the clock has stepped" for log in logs))
            await wait_for_frames(events_worker, 2)
            set_clock(0)
            raised_at, since = await wait_for_alarm(store)
            status = (await read_camera_statuses(store, ["yard"]))["yard"]
    assert since == pytest.approx(placed_at, abs=3)
    assert since + 3.5 <= raised_at <= get_true_time() + 1
    assert parse_time(status.last_frame_at) == pytest.approx(get_true_time(), abs=60)


async def test_restart_with_empty_streams_after_a_step_back_raises_alarms(redis_server, tmp_path, set_clock):
    with RedisServer(tmp_path) as volatile, CameraServer(camera := StaticFrameLoop()) as cameras:
        urls = redis_server.url, volatile.url
        async with Store(*urls) as store:
            await put_camera(store, CameraConfig(id="yard", url=cameras.urls[0], abandoned_after=1))
            set_clock(DAY)
            async with run_workers(*urls) as (*_, events_worker):
                await wait_for_frames(events_worker, 25)
            set_clock(0)
            volatile.client.flushall()
            async with run_workers(*urls) as (*_, events_worker):
                await wait_for_frames(events_worker, 5)
                camera.show(make_test_frame(box=True))
                raised_at, _ = await wait_for_alarm(store)
    assert raised_at == pytest.approx(get_true_time(), abs=60)


async def test_new_ingest_worker_passes_consumers_that_are_beyond_their_checkpoints(redis_server, store):
    with CameraServer(StaticFrameLoop()) as cameras:
        await put_camera(store, CameraConfig(id="yard", url=cameras.urls[0]))
        async with run_workers(redis_server.url, worker_classes=(DetectorWorker, EventsWorker)) as workers:
            await async_wait_until(lambda: all(worker.owned_cameras for worker in workers))
            for worker in workers:
                worker.owned_cameras["yard"].processor.cursor.position += DAY_MS
            async with run_worker(IngestWorker, redis_server.url):
                await wait_for_frames(workers[1], 2)


@pytest.mark.parametrize("step", [DAY_MS, -DAY_MS])
async def test_step_of_the_redis_clock_neither_ends_nor_prolongs_a_lease(redis_server, store, step):
    first, second = (LeaseTable(store.durable, "ingest", name, 2) for name in ("first", "second"))
    for lease_table in (first, second):
        await lease_table.send_heartbeat(leaving=False, expire_leases=True)
    for name in ("first", "second"):
        redis_server.client.hincrby(keys.get_workers_key("ingest"), name, -step)
    redis_server.client.decrby(keys.get_lease_time_key("ingest"), step)
    await first.send_heartbeat(leaving=False, expire_leases=True)
    assert first.live_workers == {"first", "second"}

    async def is_second_expired():
        await first.send_heartbeat(leaving=False, expire_leases=True)
        return first.live_workers == {"first"}

    await async_wait_until(is_second_expired, 30)


async def test_worker_stats_dated_in_the_future_are_stale(redis_server, store):
    await store.volatile.run([build_stats_write(make_worker_stats("ingest", {}))])
    [(worker, record)] = redis_server.client.hgetall(keys.get_worker_stats_key("ingest")).items()
    redis_server.client.hset(
        keys.get_worker_stats_key("ingest"), worker, b"%013d" % (int(record[:13]) + DAY_MS) + record[13:]
    )
    assert await read_worker_stats(store.volatile) == []


async def test_retention_time_follows_a_step_forward_by_minutes(redis_server, store):
    before_step = await read_retention_time(store) - 365 * DAY_MS
    redis_server.client.hset(retention_clock.KEY, mapping={"time": before_step, "updated": before_step})
    assert 0 < await read_retention_time(store) - before_step <= 600_000
    assert await read_retention_time(store) - before_step < 3_600_000
