"""A push succeeds only if its frames are stored."""

import asyncio

import pytest

from sammi.config.camera import CameraConfig
from sammi_services.ingest.worker import IngestWorker
from sammi_services.push.receiver import accept_frames
from sammi_services.push.upload_limiter import PushRejectedError, UploadLimiter
from sammi_services.store import push_inbox
from sammi_services.store.cameras import put_camera
from sammi_services.store.live import iterate_frames
from sammi_services.store.push_tokens import issue_push_token
from testkit.camera_server import make_test_frame
from testkit.polling import async_wait_until
from testkit.workers import run_worker

pytestmark = pytest.mark.anyio


@pytest.fixture
async def push_frames(store):
    await put_camera(store, CameraConfig(id="door"))
    authorization = f"Bearer {await issue_push_token(store, 'door')}"

    async def generate_body(count):
        yield make_test_frame() * count

    return lambda count: accept_frames(store, UploadLimiter(), "door", authorization, generate_body(count))


async def test_push_without_ingest_worker_returns_503(push_frames, monkeypatch):
    monkeypatch.setattr(push_inbox, "TIMEOUT_SECONDS", 1)
    with pytest.raises(PushRejectedError, match="1 of 1 frames were not stored: no ingest worker") as rejection:
        await push_frames(1)
    assert rejection.value.status == 503


async def test_burst_larger_than_the_inbox_is_stored_before_the_reply(redis_server, store, push_frames):
    count = push_inbox.MAX_FRAMES + 10
    async with run_worker(IngestWorker, redis_server.url) as worker:
        await async_wait_until(lambda: worker.owned_cameras)
        assert await push_frames(count) == count
        assert len([frame async for frame in iterate_frames(store, "door", 0, 2**50)]) == count


async def test_frames_dropped_under_overload_are_reported(redis_server, push_frames):
    async with run_worker(IngestWorker, redis_server.url) as worker:
        writer = await async_wait_until(lambda: worker.owned_cameras.get("door"))
        writer.downstream_limit = writer.rate_limit = 0.2
        writer.downstream_limit_at = writer.last_frame_at
        with pytest.raises(PushRejectedError, match="of 10 frames were not stored: overload") as rejection:
            await push_frames(10)
    assert rejection.value.status == 429


async def test_concurrent_requests_wait_for_full_inbox_and_evict_nothing(redis_server, store, push_frames, monkeypatch):
    monkeypatch.setattr(push_inbox, "MAX_FRAMES", 2)
    monkeypatch.setattr(push_inbox, "CAPACITY_TIMEOUT_SECONDS", 60)
    async with run_worker(IngestWorker, redis_server.url) as worker:
        await async_wait_until(lambda: worker.owned_cameras)
        assert await asyncio.gather(*(push_frames(1) for _ in range(8))) == [1] * 8
        assert len([frame async for frame in iterate_frames(store, "door", 0, 2**50)]) == 8


async def test_push_to_inbox_that_stays_full_returns_429(store, push_frames, monkeypatch):
    monkeypatch.setattr(push_inbox, "MAX_FRAMES", 2)
    monkeypatch.setattr(push_inbox, "CAPACITY_TIMEOUT_SECONDS", 0.1)
    for jpeg in (b"first", b"second"):
        await push_inbox.InboxWriter(store, "door").add_frame(jpeg)
    with pytest.raises(PushRejectedError, match="inbox full") as rejection:
        await push_frames(1)
    assert rejection.value.status == 429
    assert [frame.jpeg for frame in await push_inbox.collect_frames(store, ["door"])] == [b"first", b"second"]
