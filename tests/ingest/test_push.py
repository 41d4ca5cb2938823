"""Frames pushed to replicas that do and do not own the camera."""

import asyncio
import io
from contextlib import AsyncExitStack

import httpx
import pytest
from PIL import Image

from sammi.config.camera import CameraConfig
from sammi_services.api.app import create_app
from sammi_services.ingest.routes import create_push_routes
from sammi_services.ingest.worker import IngestWorker
from sammi_services.push import receiver, upload_limiter
from sammi_services.runtime.service import serve_health_routes
from sammi_services.runtime.settings import ServiceSettings
from sammi_services.store.cameras import delete_camera, put_camera
from sammi_services.store.live import iterate_frames
from sammi_services.store.push_tokens import issue_push_token, revoke_push_token
from testkit.camera_server import make_test_frame
from testkit.polling import async_wait_until
from testkit.redis_servers import allocate_port
from testkit.service_stack import ADMIN_TOKEN, make_bearer_headers
from testkit.workers import render_scenario_frames, run_worker

pytestmark = pytest.mark.anyio

PATH = "/v1/cameras/door/frames"


@pytest.fixture
async def replicas(redis_server, store):
    """Clients of two ingest replicas and of the API."""
    await put_camera(store, CameraConfig(id="door"))
    async with AsyncExitStack() as stack:
        clients, workers = [], []
        for port in (allocate_port(), allocate_port()):
            workers.append(worker := await stack.enter_async_context(run_worker(IngestWorker, redis_server.url)))
            await stack.enter_async_context(
                serve_health_routes(worker, "127.0.0.1", port, create_push_routes(store, worker.upload_limiter))
            )
            clients.append(httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}", verify=False, trust_env=False))
        app = create_app(store, ServiceSettings(admin_token=ADMIN_TOKEN), worker)
        clients.append(httpx.AsyncClient(base_url="http://api", transport=httpx.ASGITransport(app)))
        await async_wait_until(lambda: any(worker.owned_cameras for worker in workers))
        yield [await stack.enter_async_context(client) for client in clients]


async def test_frames_pushed_to_any_replica_are_stored_in_order(store, replicas):
    token, frames = await issue_push_token(store, "door"), render_scenario_frames()[10:22]
    for number, jpeg in enumerate(frames[:6]):
        response = await replicas[number % 3].post(PATH, content=jpeg, headers=make_bearer_headers(token))
        assert (response.status_code, response.json()) == (202, {"frames": 1})
    for number, client in enumerate(replicas):
        body = b"".join(b"--x\r\n\r\n%b\r\n" % jpeg for jpeg in frames[6 + 2 * number : 8 + 2 * number])
        assert (await client.post(PATH, content=body, auth=("camera", token))).json() == {"frames": 2}

    async def is_complete():
        return [frame.jpeg async for frame in iterate_frames(store, "door", 0, 2**50)] == frames

    await async_wait_until(is_complete)


async def test_invalid_push_returns_status_and_detail(store, replicas):
    async def post_frames(token, body=None):
        responses = [
            await client.post(PATH, content=body or make_test_frame(), headers=make_bearer_headers(token))
            for client in replicas[1:]
        ]
        assert all(response.json()["detail"] for response in responses)
        return {response.status_code for response in responses}

    old_token, token = [await issue_push_token(store, "door") for _ in range(2)]
    for invalid_token in (old_token, ADMIN_TOKEN, await issue_push_token(store, "other")):
        assert await post_frames(invalid_token) == {401}
    assert await post_frames(token, b"<html>") == {422}
    assert await post_frames(token, make_test_frame()[:-2] + bytes(17 << 20)) == {413}

    await put_camera(store, CameraConfig(id="door", url=f"http://127.0.0.1:{allocate_port()}/"))
    assert await post_frames(token) == {409}
    await revoke_push_token(store, "door")
    assert await post_frames(token) == {401}

    token = await issue_push_token(store, "door")
    await delete_camera(store, "door")
    await put_camera(store, CameraConfig(id="door"))
    assert await post_frames(token) == {401}


async def start_partial_upload(client, store, camera, size, finish_event, token=None):
    """Return the task of a request that sends `size` bytes of a frame, and the rest once `finish_event` is set."""

    async def generate_body():
        yield make_test_frame()[:-2].ljust(size, b"\0")
        await finish_event.wait()
        yield b"\xff\xd9"

    headers = make_bearer_headers(token or await issue_push_token(store, camera))
    return asyncio.create_task(
        client.post(f"/v1/cameras/{camera}/frames", content=generate_body(), headers=headers, timeout=90)
    )


async def test_concurrent_uploads_are_limited_and_stalled_uploads_time_out(store, replicas, monkeypatch):
    api, token, unset_event = replicas[2], await issue_push_token(store, "door"), asyncio.Event()
    await put_camera(store, CameraConfig(id="door", frame_timeout=2))
    monkeypatch.setattr(receiver, "FRAME_TIMEOUT_SECONDS", 0)
    requests = [
        await start_partial_upload(api, store, "door", 0, unset_event, token)
        for _ in range(upload_limiter.MAX_UPLOADS_PER_CAMERA + 2)
    ]
    responses = await asyncio.gather(*requests)
    assert (
        sorted(response.status_code for response in responses)
        == [408] * upload_limiter.MAX_UPLOADS_PER_CAMERA + [429] * 2
    )
    assert {response.headers.get("Retry-After") for response in responses} == {None, "1"}
    assert (await api.post(PATH, content=make_test_frame(), headers=make_bearer_headers(token))).status_code == 202


@pytest.mark.parametrize("replica", [1, 2])
async def test_largest_upload_is_rejected_above_memory_limit(store, replicas, monkeypatch, replica):
    limiters, open_upload = [], upload_limiter.UploadLimiter.open_upload
    monkeypatch.setattr(
        upload_limiter.UploadLimiter,
        "open_upload",
        lambda limiter, camera: limiters.append(limiter) or open_upload(limiter, camera),
    )
    monkeypatch.setattr(upload_limiter, "MAX_BYTES", 4 << 20)
    finish_event, requests = asyncio.Event(), []
    for camera, size, buffered_size in (("huge", 3, 3), ("small", 0.5, 3.5), ("door", 1, 1.5)):  # MiB
        await put_camera(store, CameraConfig(id=camera))
        requests.append(await start_partial_upload(replicas[replica], store, camera, int(size * 2**20), finish_event))
        total = buffered_size * 2**20 + min(len(requests), 2) * upload_limiter.CONNECTION_BYTES
        await async_wait_until(lambda total=total: limiters and limiters[0].total_bytes == total)
    finish_event.set()
    assert [response.status_code for response in await asyncio.gather(*requests)] == [429, 202, 202]
    assert limiters[0].total_bytes == 0


async def test_pushed_frame_with_an_exif_orientation_is_stored_upright(store, replicas):
    image, exif = Image.new("RGB", (96, 160)), Image.Exif()
    exif[0x0112] = 6
    image.save(jpeg := io.BytesIO(), "JPEG", exif=exif)
    headers = make_bearer_headers(await issue_push_token(store, "door"))
    assert (await replicas[0].post(PATH, content=jpeg.getvalue(), headers=headers)).status_code == 202
    [frame] = [frame async for frame in iterate_frames(store, "door", 0, 2**50)]
    assert Image.open(io.BytesIO(frame.jpeg)).size == (160, 96)
