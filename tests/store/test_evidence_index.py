import asyncio
import signal

import pytest

from sammi_services.store import replication
from sammi_services.store.connection import RedisUnavailableError, Store
from sammi_services.store.evidence import index
from sammi_services.store.evidence.record import EvidenceRecord
from testkit.polling import async_wait_until
from testkit.redis_servers import RedisServer

pytestmark = pytest.mark.anyio


async def test_indexing_fails_if_primary_dies_before_a_replica_acknowledges(tmp_path, monkeypatch):
    monkeypatch.setattr(replication, "WAIT_MILLISECONDS", 30_000)
    record = EvidenceRecord(
        camera="yard",
        subject="camera-1",
        type="sammi.camera.offline",
        time=1000,
        day="1970-01-01",
        box=None,
        alarm=(1000, 0, 1000),
        before=None,
        event={},
    )
    with RedisServer(tmp_path / "primary") as primary, RedisServer(tmp_path / "replica") as replica:
        replica.replicate(primary)
        async with Store(primary.url) as store:
            await store.durable.call(*index.build_record_write(record))
            replica.process.send_signal(signal.SIGSTOP)
            indexing = asyncio.create_task(index.index_records(store, "yard"))
            await async_wait_until(lambda: indexing.done() or primary.client.info("clients")["blocked_clients"])
            assert primary.client.keys("*evidence:opened"), "the staged record was deleted before its replication"
            primary.kill()
            with pytest.raises(RedisUnavailableError):  # the camera's worker then calls it again
                await indexing
