import asyncio

import pytest

from sammi_services.runtime.settings import ServiceSettings
from sammi_services.store.connection import Store
from sammi_services.store.frames_memory import get_frames_memory
from testkit.redis_servers import RedisServer

GIB = 1 << 30


@pytest.mark.parametrize(
    ("maxmemory", "variable", "is_separate", "expected"),
    [
        (50 * GIB, "", True, 30 * GIB),
        (50 * GIB, "4GiB", True, 4 * GIB),
        (5 * GIB, "4GiB", True, 3 * GIB),
        (50 * GIB, "", False, 2 * GIB),
        (0, "", True, 2 * GIB),
    ],
)
def test_frames_memory_follows_a_separate_servers_maxmemory_unless_set(
    tmp_path, monkeypatch, maxmemory, variable, is_separate, expected
):
    monkeypatch.setenv("SAMMI_FRAMES_MEMORY", variable)

    async def read_budget(url):
        async with Store(f"{url}/0" if is_separate else url, url) as store:
            return await get_frames_memory(store, ServiceSettings.from_environment())

    with RedisServer(tmp_path) as server:
        server.client.config_set("maxmemory", maxmemory)
        assert asyncio.run(read_budget(server.url)) == expected
