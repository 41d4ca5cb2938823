import pytest

from sammi_services.store import streams
from sammi_services.store.analytics.tracks import get_tracks_key, rewind_tracks
from sammi_services.store.connection import RedisUnavailableError, Store
from sammi_services.store.streams import Entry, StreamWriter, flush_writers, read_after
from testkit.redis_servers import RedisCluster, RedisServer

pytestmark = pytest.mark.anyio


async def write_frames(database, writer, frame_ids, size=10):
    for frame_id in frame_ids:
        writer.pending.append(Entry(frame_id, "frame", 0, 0, None, bytes(size)))
        await flush_writers(database, [writer])


async def read_entries(database, key):
    return [Entry.parse(reply) for reply in (await read_after(database, [({key: 0}, 10_000)])).get(key, [])]


async def test_slow_stream_is_trimmed_at_next_write_after_min_required_id_advances(store):
    writer = StreamWriter("frames", 3600, 1_000_000)
    await write_frames(store.volatile, writer, range(1000, 11_000, 1000))
    writer.min_required_id = 9000
    await write_frames(store.volatile, writer, [11_000])
    assert [entry.id for entry in await read_entries(store.volatile, "frames")] == [9000, 10_000, 11_000]


async def test_write_timeout_grows_with_batch_size(store, monkeypatch):
    monkeypatch.setattr(streams, "_WRITE_TIMEOUT_SECONDS", 0.01)
    monkeypatch.setattr(streams, "_MIN_WRITE_BYTES_PER_SECOND", 1000)
    writer = StreamWriter("frames", 3600, 1_000_000)
    await store.volatile.call("CLIENT", "PAUSE", 200, "WRITE")
    await write_frames(store.volatile, writer, [1], size=30_000)
    assert (writer.pending, store.volatile.failure_count) == ([], 0)


async def test_stream_size_is_bounded_while_entry_size_varies(store):
    writer, frame_ids = StreamWriter("frames", 3600, 1_000_000), iter(range(1, 100_000, 10))
    for size in (2_000, 100_000, 2_000, 30_000):
        for _ in range(6):
            await write_frames(store.volatile, writer, [next(frame_ids) for _ in range(20)], size)
            assert sum(len(entry.data) for entry in await read_entries(store.volatile, "frames")) < 1_300_000
    assert len(await read_entries(store.volatile, "frames")) >= 25
    assert await store.volatile.call("TTL", "frames") > 0


async def test_burst_larger_than_maxmemory_is_stored(tmp_path):
    with RedisServer(tmp_path, "--maxmemory", "8mb") as server:
        async with Store(server.url) as store:
            writer = StreamWriter("frames", 3600, 3_000_000)
            writer.pending = [Entry(frame_id, "frame", 0, 0, None, bytes(100_000)) for frame_id in range(1, 201)]
            assert len(await flush_writers(store.volatile, [writer])) == 200


async def test_id_jump_keeps_earlier_entries_for_max_seconds(store):
    writer, day_ms = StreamWriter("frames", 100, 1 << 30), 86_400_000
    await write_frames(store.volatile, writer, [*range(1000, 11_000, 1000), *range(day_ms, day_ms + 90_000, 1000)])
    assert (await read_entries(store.volatile, "frames"))[0].id == 1000
    await write_frames(store.volatile, writer, range(day_ms + 90_000, day_ms + 150_000, 1000))
    assert (await read_entries(store.volatile, "frames"))[0].id > day_ms


async def test_track_rewind_during_slot_migration_keeps_tracks(tmp_path):
    key = get_tracks_key("yard")
    with RedisCluster(tmp_path) as cluster:
        async with Store(cluster.url) as store:
            await store.durable.run([("XADD", key, f"{entry_id}-0", "track", entry_id) for entry_id in (1000, 9000)])
            next(cluster.migrate_slot(key))
            await rewind_tracks(store, "yard", 2000)
            entries = await store.durable.call("XRANGE", key, "-", "+")
    assert entries == [[b"1000-0", [b"track", b"1000"]], [b"2000-0", [b"track", b"9000"]]]


async def test_stream_is_trimmed_by_age_and_by_min_required_id(store):
    writer = StreamWriter("frames", 100, 1 << 30)
    await write_frames(store.volatile, writer, range(1000, 301_000, 1000))
    assert 170_000 <= (await read_entries(store.volatile, "frames"))[0].id <= 200_000
    writer.min_required_id = 290_000
    await write_frames(store.volatile, writer, range(301_000, 340_000, 1000))
    assert (await read_entries(store.volatile, "frames"))[0].id == 290_000


async def test_pending_entries_are_stored_after_redis_recovers(tmp_path):
    with RedisServer(tmp_path, durable=True) as server:
        async with Store(server.url) as store:
            writer = StreamWriter("frames", 3600, 1 << 30)
            await write_frames(store.volatile, writer, [1])
            server.client.config_set("maxmemory", 1)
            await write_frames(store.volatile, writer, [2])
            assert "maxmemory" in store.volatile.last_error
            server.kill()
            await write_frames(store.volatile, writer, [3])
            server.start()
            await write_frames(store.volatile, writer, [4, 4, 3])
            assert [entry.id for entry in await read_entries(store.volatile, "frames")] == [1, 2, 3, 4]
            assert (writer.pending, store.volatile.last_error) == ([], None)


async def test_commands_are_routed_after_slot_move_and_seed_node_failure(tmp_path):
    with RedisCluster(tmp_path) as cluster:
        async with Store(cluster.url) as store:
            database, (first, second, _) = store.volatile, cluster.nodes
            assert await database.call("GET", "b") is None  # slot 3300, on the first node
            target_node_id = second.client.execute_command("CLUSTER", "MYID")
            for node in (second, first, cluster.nodes[2]):
                node.client.execute_command("CLUSTER", "SETSLOT", 3300, "NODE", target_node_id)
            assert await database.run([("INCR", "b"), ("GET", "f"), ("INCR", "b")]) == [1, None, 2]
            assert database.last_error is None
            first.kill()
            for _ in range(2):
                failed_reply, reply = await database.try_run([("GET", "f"), ("GET", "b")])
                assert (type(failed_reply), reply) == (RedisUnavailableError, b"2")


async def test_authentication_error_omits_the_password(tmp_path):
    with RedisServer(tmp_path, password="right-word") as server:
        async with Store(server.url.replace("right", "wrong")) as store:
            with pytest.raises(RedisUnavailableError, match="password") as error_info:
                await store.durable.call("PING")
    assert "-word" not in str(error_info.value)
