"""Pipelines on a real connection, with the event loop of the services and with that of the jobs."""

import asyncio

import pytest
import trustme

from sammi_services.store.connection import RedisUnavailableError, Store
from testkit.polling import async_wait_until
from testkit.redis_servers import RedisServer

pytestmark = pytest.mark.anyio


@pytest.fixture(params=[False, True], ids=["asyncio", "uvloop"])
def anyio_backend(request):
    return "asyncio", {"use_uvloop": request.param}


@pytest.fixture(scope="module", params=[False, True], ids=["tcp", "tls"])
def server(request, tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis"), authority=trustme.CA() if request.param else None) as server:
        yield server


@pytest.fixture
async def database(server):
    async with Store(server.url) as store:
        yield store.volatile


async def test_large_and_small_replies_and_errors_keep_their_order(database):
    values = [bytes([index]) * size for index, size in enumerate((0, 3 << 20, 1, 70_000, 8192))]
    *replies, error, pong = await database.try_run([*(("ECHO", value) for value in values), ("ECHO",), ("PING",)], 60)
    assert (replies, pong) == (values, b"PONG")
    assert "wrong number of arguments" in str(error)


async def test_timeout_keeps_received_replies_and_next_pipeline_gets_its_own(database):
    await database.ping()
    first, second = await database.try_run([("ECHO", "first"), ("BLPOP", "empty", 0)], timeout=1)
    assert (first, type(second)) == (b"first", RedisUnavailableError)
    assert await database.call("ECHO", "third") == b"third"


async def test_connection_closed_while_idle_is_replaced_without_error(database, server):
    server.client.client_kill_filter(_id=await database.call("CLIENT", "ID"))
    await asyncio.sleep(0.2)
    assert await database.call("ECHO", "again") == b"again"
    assert database.failure_count == 0


async def test_connection_closed_during_pipeline_fails_before_timeout(database, server):
    client_id = await database.call("CLIENT", "ID")
    blocked_call = asyncio.create_task(database.call("BLPOP", "empty", 0, timeout=600))
    await async_wait_until(lambda: server.client.client_list(client_id=[str(client_id)])[0]["cmd"] == "blpop")
    server.client.client_kill_filter(_id=client_id)
    with pytest.raises(RedisUnavailableError, match=r"closed|reset"):
        await asyncio.wait_for(blocked_call, 30)
