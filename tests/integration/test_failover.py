"""Failovers and shard rollbacks that lose acknowledged writes, with real Redis servers and in-process workers."""

import asyncio
import signal
from contextlib import asynccontextmanager

import pytest
from prometheus_client import REGISTRY

from sammi_services.detector.worker import DetectorWorker
from sammi_services.events import rollback
from sammi_services.events.worker import EventsWorker
from sammi_services.store import keys, replication
from sammi_services.store.connection import RedisUnavailableError, Store
from sammi_services.store.feed.alarms import read_open_events
from sammi_services.store.feed.query import read_feed_head, read_page
from testkit.polling import async_wait_until
from testkit.redis_servers import RedisCluster, RedisServer
from testkit.service_stack import read_all_events
from testkit.tcp_proxy import TcpProxy
from testkit.workers import FrameStreamWriter, render_scenario_frames, run_worker

pytestmark = pytest.mark.anyio

ALARM_OPEN_FRAME, ALARM_ENDED_FRAME = 60, 110  # indexes into `render_scenario_frames()`


@pytest.fixture(autouse=True)
def short_audit_interval(monkeypatch):
    monkeypatch.setattr(rollback, "AUDIT_INTERVAL_SECONDS", 0.2)
    monkeypatch.setattr(rollback, "ORPHAN_CHECK_INTERVAL_SECONDS", 0.2)


@pytest.fixture
def replicated_pair(tmp_path):
    with RedisServer(tmp_path / "primary") as primary, RedisServer(tmp_path / "replica") as replica:
        yield primary, replica.replicate(primary)


@asynccontextmanager
async def run_pipeline(durable_url, frames_url):
    """Yield the store, a camera's frame source and the events worker."""
    urls = durable_url, frames_url
    async with Store(*urls) as store, run_worker(DetectorWorker, *urls), run_worker(EventsWorker, *urls) as worker:
        yield store, await FrameStreamWriter.create(store), worker


async def read_feed(store):
    try:
        return await read_all_events(store)
    except RedisUnavailableError:
        return None


async def wait_for_exact_feed(store, stream_writer):
    expected = stream_writer.compute_expected_events()

    async def is_complete():
        return len(await read_feed(store) or []) >= len(expected)

    await async_wait_until(is_complete, 30)
    assert await read_all_events(store) == expected


async def fail_over(proxy, replica):
    proxy.target = replica.port
    await proxy.disconnect()
    await proxy.reconnect()


async def test_failover_with_lost_writes_restores_events_and_keeps_cursors_valid(replicated_pair, redis_server):
    primary, replica = replicated_pair
    proxy = await TcpProxy(primary.port).start()
    async with run_pipeline(proxy.url, redis_server.url) as (store, stream_writer, _):
        await stream_writer.write_frames(render_scenario_frames()[:ALARM_OPEN_FRAME])
        await wait_for_exact_feed(store, stream_writer)
        await asyncio.to_thread(replica.wait_for_sync, primary)
        replica.promote()
        replicated_count = len(stream_writer.compute_expected_events())
        await stream_writer.write_frames(render_scenario_frames()[ALARM_OPEN_FRAME:ALARM_ENDED_FRAME])
        await wait_for_exact_feed(store, stream_writer)
        lost_cursor = await read_feed_head(store)
        assert replica.client.xlen(keys.FEED) == replicated_count < len(stream_writer.compute_expected_events())
        async with Store(replica.url) as promoted:
            assert (await read_page(promoted, cursor=lost_cursor))[:2] == ([], lost_cursor)

        await fail_over(proxy, replica)

        await wait_for_exact_feed(store, stream_writer)  # no new frame has triggered this
        await stream_writer.write_frames(render_scenario_frames()[ALARM_ENDED_FRAME:] + render_scenario_frames()[:40])
        await wait_for_exact_feed(store, stream_writer)
        resumed = await read_page(store, cursor=lost_cursor)
        assert [feed_event.event for feed_event in resumed.events] == stream_writer.compute_expected_events()[
            replicated_count:
        ]
    await proxy.close()


async def test_event_enters_feed_only_after_replica_acknowledges(replicated_pair, redis_server, monkeypatch):
    primary, replica = replicated_pair
    monkeypatch.setattr(replication, "WAIT_MILLISECONDS", 30_000)
    monkeypatch.setattr(rollback, "AUDIT_INTERVAL_SECONDS", 3600)
    async with run_pipeline(primary.url, redis_server.url) as (store, stream_writer, worker):
        await stream_writer.write_frames(render_scenario_frames()[:5])
        await stream_writer.wait_until_processed(worker)
        replica.process.send_signal(signal.SIGSTOP)
        await stream_writer.write_frames(render_scenario_frames()[5:ALARM_OPEN_FRAME])

        await async_wait_until(lambda: primary.client.xlen(keys.get_outbox_key("yard")))
        await asyncio.sleep(0.3)
        assert primary.client.xlen(keys.FEED) == 0

        replica.process.send_signal(signal.SIGCONT)
        await wait_for_exact_feed(store, stream_writer)


@pytest.mark.parametrize("signal_number", [signal.SIGSTOP, signal.SIGKILL])
async def test_missing_replica_is_reported_and_does_not_stop_events(replicated_pair, redis_server, signal_number):
    primary, replica = replicated_pair
    replication.REPLICA_MISSING.set(0)
    async with run_pipeline(primary.url, redis_server.url) as (store, stream_writer, _):
        replica.process.send_signal(signal_number)
        await stream_writer.write_frames(render_scenario_frames()[:ALARM_OPEN_FRAME])
        await wait_for_exact_feed(store, stream_writer)
        assert REGISTRY.get_sample_value("sammi_redis_replica_missing") == 1
        if signal_number == signal.SIGSTOP:
            replica.process.send_signal(signal.SIGCONT)
            await async_wait_until(lambda: REGISTRY.get_sample_value("sammi_redis_replica_missing") == 0)


@pytest.mark.parametrize("shard", ["camera", "feed"])
async def test_rollback_of_one_cluster_shard_loses_and_repeats_nothing(tmp_path, redis_server, shard):
    with RedisCluster(tmp_path) as cluster:
        shard_keys = {"camera": keys.get_outbox_key("yard"), "feed": keys.FEED}
        if cluster.find_node(keys.FEED) is cluster.find_node(keys.get_outbox_key("yard")):
            list(cluster.migrate_slot(keys.FEED))
        node = cluster.find_node(shard_keys[shard])
        async with run_pipeline(cluster.url, redis_server.url) as (store, stream_writer, _):
            await stream_writer.write_frames(render_scenario_frames()[:ALARM_OPEN_FRAME])
            await wait_for_exact_feed(store, stream_writer)
            node.client.save()
            await stream_writer.write_frames(render_scenario_frames()[ALARM_OPEN_FRAME:ALARM_ENDED_FRAME])
            await wait_for_exact_feed(store, stream_writer)

            node.kill()
            await asyncio.to_thread(node.start)  # from the snapshot

            await stream_writer.write_frames(
                render_scenario_frames()[ALARM_ENDED_FRAME:] + render_scenario_frames()[:40]
            )
            await wait_for_exact_feed(store, stream_writer)


async def test_checkpoint_rollback_without_results_ends_orphaned_alarm_and_keeps_later_events(redis_server):
    client, camera_keys = redis_server.client, [keys.get_checkpoint_key("yard", "events"), keys.get_outbox_key("yard")]
    async with run_pipeline(redis_server.url, redis_server.url) as (store, stream_writer, worker):
        await async_wait_until(lambda: "yard" in worker.owned_cameras)
        snapshot = client.dump(camera_keys[0])
        await stream_writer.add_entry("offline", "timeout")
        await async_wait_until(lambda: client.xlen(keys.FEED) == 1)

        with client.pipeline() as transaction:
            transaction.delete(*camera_keys, keys.get_results_key("yard")).restore(
                camera_keys[0], 0, snapshot
            ).execute()

        await async_wait_until(lambda: client.xlen(keys.FEED) == 2, 30)
        start, end = await read_all_events(store)
        assert (end["subject"], end["data"]["reason"]) == (start["subject"], "state_lost")
        assert (await read_open_events(store))[0] == []
        await stream_writer.add_entry("offline", "timeout")
        await async_wait_until(lambda: client.xlen(keys.FEED) == 3, 30)


@pytest.mark.parametrize("checkpoint_survives", [True, False])
async def test_rollback_of_camera_creation_ends_its_open_alarm(redis_server, checkpoint_survives):
    client = redis_server.client
    async with run_pipeline(redis_server.url, redis_server.url) as (store, stream_writer, _):
        await stream_writer.add_entry("offline", "timeout")
        await async_wait_until(lambda: client.xlen(keys.FEED) == 1)

        lost_keys = client.keys(keys.build_site_key("*")) + ([] if checkpoint_survives else client.keys("*{@yard}*"))
        client.delete(*lost_keys)

        await async_wait_until(lambda: client.xlen(keys.FEED) == 2, 30)
        start, end = await read_all_events(store)
        assert (end["subject"], end["data"]["phase"]) == (start["subject"], "end")
        assert (await read_open_events(store))[0] == []
