"""The ownership loop, with stub workers that only record their calls."""

import asyncio
from contextlib import AsyncExitStack

import pytest

from sammi.config.camera import CameraConfig
from sammi_services.coordination.camera_state import CameraState
from sammi_services.coordination.load_tracker import CameraCounters
from sammi_services.coordination.worker import Worker
from sammi_services.store import keys
from sammi_services.store.cameras import apply_cameras
from sammi_services.store.connection import Store
from testkit.polling import async_wait_until
from testkit.redis_servers import RedisServer
from testkit.workers import expire_lease, run_worker

pytestmark = pytest.mark.anyio

CAMERAS = [CameraConfig(id=f"c{number}") for number in range(120)]


class StubState(CameraState):
    position = 0


class StubWorker(Worker):
    service = "detector"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.acquired, self.saved, self.step_count = [], [], 0

    async def acquire_camera(self, camera, fencing_token, checkpoint):
        self.acquired.append(camera.config.id)
        return StubState(camera, fencing_token, CameraCounters())

    async def run_step(self):
        self.step_count += 1
        return False

    async def save_cameras(self, states):
        self.saved += [state.id for state in states]

    async def clean_up_camera(self, camera, fencing_token, checkpoint):
        pass


async def wait_until_balanced(*workers):
    def is_balanced():
        owned = [camera for worker in workers for camera in worker.owned_cameras]
        assert len(owned) == len(set(owned)), "a camera has two owners"
        return all(len(worker.owned_cameras) == len(CAMERAS) // len(workers) for worker in workers)

    await async_wait_until(is_balanced)


async def test_join_shutdown_and_crash_move_minimum_camera_count(redis_server, store):
    await apply_cameras(store, CAMERAS)
    url = redis_server.url
    async with run_worker(StubWorker, url, lease_seconds=60) as first, AsyncExitStack() as exit_stack:
        await wait_until_balanced(first)
        async with run_worker(StubWorker, url, lease_seconds=60) as second:
            await wait_until_balanced(first, second)
            third = await exit_stack.enter_async_context(run_worker(StubWorker, url, lease_seconds=60))
            await wait_until_balanced(first, second, third)
            assert [len(worker.acquired) for worker in (first, second, third)] == [120, 60, 40]

            await third.stop_and_wait()
            assert sorted(third.saved) == sorted(third.acquired)
            await wait_until_balanced(first, second)
        await expire_lease(store, second)
        await wait_until_balanced(first)
        assert len(first.acquired) == 120 + 20 + 60


@pytest.mark.parametrize("role", ["durable", "volatile"])
async def test_workers_retain_cameras_across_redis_outage(tmp_path, role):
    servers = {"durable": RedisServer(tmp_path / "d", durable=True), "volatile": RedisServer(tmp_path / "v")}
    with servers["durable"] as durable, servers["volatile"] as volatile:
        urls = durable.url, volatile.url
        async with (
            Store(*urls) as store,
            run_worker(StubWorker, *urls) as first,
            run_worker(StubWorker, *urls) as second,
        ):
            await async_wait_until(
                lambda: len(first.lease_table.live_workers) == len(second.lease_table.live_workers) == 2
            )
            await apply_cameras(store, CAMERAS)
            await wait_until_balanced(first, second)

            servers[role].kill()
            await async_wait_until(
                lambda: all(role in (worker.get_readiness_error() or "") for worker in (first, second))
            )
            if role == "durable":
                await async_wait_until(
                    lambda: not first.lease_table.has_valid_lease() and not second.lease_table.has_valid_lease()
                )
                step_count = first.step_count
                await asyncio.sleep(0.8)  # the lease has then expired in Redis too
                assert first.step_count == step_count
            assert first.get_liveness_error() is None

            await asyncio.to_thread(servers[role].start)
            await async_wait_until(lambda: first.get_readiness_error() is second.get_readiness_error() is None)
            await wait_until_balanced(first, second)
            assert len(first.acquired) == len(second.acquired) == 60


async def test_lease_table_rollback_issues_higher_fencing_token(redis_server, store):
    client, owners_key = redis_server.client, keys.get_owners_key("detector")
    await apply_cameras(store, CAMERAS[:1])
    async with run_worker(StubWorker, redis_server.url, lease_seconds=60) as worker:
        lost_token = (await async_wait_until(lambda: worker.owned_cameras.get("c0"))).fencing_token
        old_epoch, name = lost_token - 3_600_000, worker.membership.name

        with client.pipeline() as transaction:  # the lease table's shard is an hour behind the camera's
            transaction.set(keys.get_epoch_key("detector"), old_epoch).hset(
                owners_key, "c0", f"{name} {old_epoch} {name}"
            )
            transaction.execute()

        await async_wait_until(
            lambda: "c0" in worker.owned_cameras and worker.owned_cameras["c0"].fencing_token > lost_token, 30
        )
