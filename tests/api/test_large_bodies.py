"""The queue of requests with large bodies."""

import asyncio

import pytest
from fastapi import HTTPException

from sammi_services.api import middleware

pytestmark = pytest.mark.anyio


async def test_body_timeout_excludes_time_in_queue_but_not_client_delay(monkeypatch):
    monkeypatch.setattr(middleware, "BODY_TIMEOUT_SECONDS", 0.5)
    chunks, slots = asyncio.Queue(), asyncio.Semaphore(0)
    message = {"body": b" " * (middleware.LARGE_BODY_BYTES + 1)}
    limiter = middleware._BodyLimiter(chunks.get, slots, is_file=False)
    chunks.put_nowait(message)
    asyncio.get_running_loop().call_later(0.7, slots.release)
    assert await limiter.receive() == message

    asyncio.get_running_loop().call_soon(chunks.put_nowait, message)
    assert await limiter.receive() == message
    with pytest.raises(HTTPException, match="408"):
        await limiter.receive()
