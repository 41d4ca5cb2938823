"""What a worker reads does not grow with the site. Replies are counted in bytes, so no test is timed."""

import asyncio
from collections import Counter

import pytest

from sammi.config.camera import CameraConfig
from sammi_services.coordination.membership import Membership
from sammi_services.events.worker import EventsWorker
from sammi_services.ingest import flow_control
from sammi_services.ingest.flow_control import FlowController
from sammi_services.ingest.frame_writer import FrameWriter
from sammi_services.runtime.settings import ServiceSettings
from sammi_services.store import keys
from sammi_services.store.cameras import CameraEdit, get_camera, put_camera, put_cameras
from sammi_services.store.leases import CHECK_TIMEOUT_MS, LeaseTable
from sammi_services.store.worker_stats import write_worker_stats
from testkit.polling import async_wait_until
from testkit.simulated_workers import WorkerPool
from testkit.worker_stats import make_camera_stats, make_worker_stats

pytestmark = pytest.mark.anyio

SETTINGS = ServiceSettings(lease_seconds=600)
STATE_KEY = keys.build_site_key("detector:owners:state")


async def add_cameras(store, camera_count):
    edits = [CameraEdit(None, CameraConfig(id=f"c{index:03}")) for index in range(camera_count)]
    await put_cameras(store, edits, "test")


async def count_reply_bytes(redis_server, awaitable):
    """Return the bytes that Redis sends while `awaitable` runs, without those of the counting."""
    start_count = redis_server.client.info("stats")["total_net_output_bytes"]
    base_count = redis_server.client.info("stats")["total_net_output_bytes"]
    await awaitable
    return redis_server.client.info("stats")["total_net_output_bytes"] - 2 * base_count + start_count


async def create_members(store, worker_count, cameras_per_worker=20):
    """Return the memberships of a balanced service, sorted by name."""
    members = [Membership(store, "detector", SETTINGS) for _ in range(worker_count)]
    for index, member in enumerate(members):  # random names could collide, or differ in length
        member.name = member.lease_table.worker = f"worker-{index:02}"
        await member.lease_table.send_heartbeat(leaving=False, expire_leases=True)
    await add_cameras(store, worker_count * cameras_per_worker)
    for member in members:
        await member.send_heartbeat()
    assert [len(member.camera_list.cameras) for member in members] == [cameras_per_worker] * worker_count
    return members


@pytest.mark.parametrize("worker_count", [2, 20])
async def test_worker_reads_only_its_cameras_after_edit_and_epoch_change(redis_server, store, worker_count):
    first, *_, last = await create_members(store, worker_count)
    camera_id = next(iter(last.camera_list.cameras))
    await put_camera(store, CameraConfig(id=camera_id, name="edited"))
    moved_id, assignment = next(iter(first.lease_table.assignments.items()))
    await first.lease_table.transfer_ownership({moved_id: assignment.fencing_token})
    await first.lease_table.reassign(await first.lease_table.read_snapshot(), {})

    assert await count_reply_bytes(redis_server, last.send_heartbeat()) < 4000  # the table of 20 workers takes 20,000
    assert last.camera_list.cameras[camera_id].config.name == "edited"
    assert last.lease_table.epoch == first.lease_table.epoch


@pytest.mark.parametrize("deadline_shift_ms", [-2 * CHECK_TIMEOUT_MS, 86_400_000])
async def test_one_worker_checks_after_change_and_another_if_it_never_finishes(redis_server, store, deadline_shift_ms):
    *survivors, dead = await create_members(store, 4)
    await dead.lease_table.release_lease()
    redis_server.client.hdel(STATE_KEY, "next_check_at")
    assert (await survivors[2].lease_table.send_heartbeat(False, True)).should_check
    deadline = int(redis_server.client.hget(STATE_KEY, "next_check_at"))
    reply = await survivors[1].lease_table.send_heartbeat(False, True)
    assert not reply.should_check or redis_server.client.time()[0] >= deadline // 1000  # a loaded machine has paused

    redis_server.client.hincrby(STATE_KEY, "next_check_at", deadline_shift_ms)  # it has passed, or the clock stepped
    await survivors[1].send_heartbeat()
    assert (await dead.lease_table.read_snapshot()).is_fully_assigned()
    redis_server.client.hdel(STATE_KEY, "next_check_at")
    assert not (await survivors[2].lease_table.send_heartbeat(False, True)).should_check


async def test_table_written_without_index_is_read_before_and_after_indexing(redis_server, store):
    """Earlier releases change only the owners and the epoch, also during a rolling upgrade."""
    table = LeaseTable(store.durable, "detector", "a", 600)
    for epoch, owners in enumerate([{"x": "a 5 a", "y": "ab 5 ab"}, {"x": "ab 6 ab", "y": "ab 5 a"}], 5):
        redis_server.client.hset(keys.get_owners_key("detector"), mapping=owners)
        redis_server.client.set(keys.get_epoch_key("detector"), epoch)
        await table.send_heartbeat(leaving=False, expire_leases=True)
        assert table.assignments == ({"x": ("a", 5, "a")} if epoch == 5 else {"y": ("ab", 5, "a")})


async def test_transfer_with_stale_token_or_by_other_worker_changes_nothing(store):
    owner, other = (member.lease_table for member in await create_members(store, 2))
    camera_id, assignment = next(iter(owner.assignments.items()))
    snapshot = await owner.read_snapshot()
    await owner.transfer_ownership({camera_id: assignment.fencing_token - 1, "unknown": 1})
    await other.transfer_ownership({camera_id: assignment.fencing_token})
    assert await owner.read_snapshot() == snapshot


async def test_simultaneously_leaving_workers_hand_every_camera_to_remaining_workers(redis_server, store):
    async with WorkerPool(redis_server.url, lease_seconds=60) as pool:
        workers = [pool.start_worker("detector") for _ in range(6)]
        await async_wait_until(lambda: all(len(worker.lease_table.live_workers) == 6 for worker in workers))
        await add_cameras(store, 60)
        await async_wait_until(lambda: pool.is_settled(60))
        await asyncio.gather(*map(pool.stop_worker, workers[:4]))
        await async_wait_until(lambda: pool.is_settled(60))
        assert not any(worker.change_counts["lost"] for worker in workers)


async def test_shared_flow_plan_gives_same_limits_from_fraction_of_bytes(redis_server, store, monkeypatch):
    await add_cameras(store, 1)
    camera, camera_ids = await get_camera(store, "c000"), [f"c{index:03}" for index in range(600)]
    camera_stats = make_camera_stats(
        offered_fps=10, bytes_per_second=1e5, cost=0.001, position=90_000, checkpoint_position=50_000
    )

    async def update_limits(worker):
        for name, cameras in {"ingest-1": camera_ids[10:], "ingest-2": camera_ids[:10]}.items():
            stats = make_worker_stats("ingest", dict.fromkeys(cameras, camera_stats), worker=name)
            await write_worker_stats(store.volatile, stats)
        for service in ("detector", "events"):
            await write_worker_stats(
                store.volatile, make_worker_stats(service, dict.fromkeys(camera_ids, camera_stats))
            )
        writer, controller = FrameWriter(camera, 1, None, 0, Counter()), FlowController(store, SETTINGS, worker)
        await controller.update_limits({}, len(camera_ids), 1000)  # reads the memory limit
        byte_count = await count_reply_bytes(redis_server, controller.update_limits({"c000": writer}, 600, 1000))
        return (writer.rate_limit, writer.stream_writer.max_bytes, writer.stream_writer.min_required_id), byte_count

    monkeypatch.setattr(flow_control, "MIN_PLAN_INTERVAL_SECONDS", 3600)
    await update_limits("ingest-1")
    shared_limits, shared_bytes = await update_limits("ingest-2")
    monkeypatch.setattr(flow_control, "MAX_UNSHARED_CAMERAS", len(camera_ids))
    limits, byte_count = await update_limits("ingest-2")
    assert shared_limits == limits
    assert limits[0] == pytest.approx(1.4 / 600 / 0.001)
    assert shared_bytes < byte_count / 50


async def test_one_events_worker_runs_site_tasks(store):
    workers = [EventsWorker(store, SETTINGS) for _ in range(3)]
    for worker in workers * 2:
        await worker.membership.send_heartbeat()
    assert sum(worker.runs_site_tasks for worker in workers) == 1
