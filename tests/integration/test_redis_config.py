"""The service processes with unsafe Redis settings, rejected writes, a failover and no volatile Redis."""

import asyncio

import httpx
import pytest

from sammi.errors import ConfigError
from sammi_services.runtime.settings import ServiceSettings
from sammi_services.store.config_check import check_redis_config
from sammi_services.store.connection import Store
from testkit.camera_server import CameraServer, StaticFrameLoop, make_test_frame
from testkit.polling import wait_until
from testkit.redis_servers import RedisSentinel, RedisServer
from testkit.service_stack import ServiceStack

SERVICES = ("ingest", "detector", "events", "jobs")
AOF = ("--appendonly", "yes")
EVICTING = ("--maxmemory", "1gb", "--maxmemory-policy", "volatile-lru")


def check_config(server, **settings):
    async def run_check():
        async with Store(server.url) as store:
            await check_redis_config(store, ServiceSettings(**{"frames_url": "redis://127.0.0.1:1"} | settings))

    asyncio.run(run_check())


@pytest.mark.parametrize(
    ("options", "cause"), [((), "neither an append-only file nor a replica"), ((*AOF, *EVICTING), "volatile-lru")]
)
def test_unsafe_server_is_rejected_unless_data_loss_is_accepted(tmp_path, options, cause):
    with RedisServer(tmp_path, *options, "--rename-command", "CONFIG", "") as server:
        with pytest.raises(ConfigError, match=f"{cause}.*SAMMI_REDIS_ACCEPT_DATA_LOSS"):
            check_config(server)
        check_config(server, redis_accept_data_loss=True)


def test_persistent_server_stores_frames_only_when_set_explicitly(tmp_path):
    with RedisServer(tmp_path, *AOF) as server:
        with pytest.raises(ConfigError, match="SAMMI_FRAMES_URL is not set"):
            check_config(server, frames_url=None)
        check_config(server, frames_url=server.url)


def test_replicated_server_without_aof_is_accepted_also_just_after_failover(tmp_path):
    with RedisServer(tmp_path / "primary") as primary, RedisServer(tmp_path / "replica") as replica:
        with pytest.raises(ConfigError):
            check_config(primary)
        replica.replicate(primary)
        check_config(primary)
        replica.promote()
        check_config(replica)


def test_server_that_denies_info_is_accepted_with_warning(tmp_path, monkeypatch):
    warnings = []
    monkeypatch.setattr("sammi_services.store.config_check.log.warning", warnings.append)
    with RedisServer(tmp_path) as server:
        server.client.execute_command("ACL SETUSER default -@dangerous")
        check_config(server)
    assert "INFO does not report" in warnings[0]


def test_services_exit_with_cause_when_unsafe_server_starts_after_them(tmp_path):
    server = RedisServer(tmp_path / "redis")
    with ServiceStack(tmp_path, server.url, redis_accept_data_loss=False) as stack:
        early_process = stack.start("ingest")
        wait_until(lambda: early_process.get_status_code() == 503)
        with server:
            for process in [early_process, *map(stack.start, SERVICES)]:
                assert process.wait(90) == 1
                assert "set appendonly yes" in process.log_file.read_text().splitlines()[-1]


def test_services_survive_rejected_writes_and_api_stays_ready_without_volatile_redis(tmp_path):
    with (
        RedisServer(tmp_path / "durable") as durable,
        RedisServer(tmp_path / "volatile") as volatile,
        ServiceStack(tmp_path, durable.url, volatile.url, lease_seconds=2) as stack,
    ):
        ingest, detector, events, jobs = stack.start_all(SERVICES)
        stack.add_camera("door")
        for deny_command, allow_command in [
            ("CONFIG SET min-replicas-to-write 1", "CONFIG SET min-replicas-to-write 0"),
            ("ACL SETUSER default -@scripting", "ACL SETUSER default +@all"),
        ]:
            durable.client.execute_command(*deny_command.split())
            wait_until(lambda: all(process.get_status_code() == 503 for process in (ingest, detector, events)))
            durable.client.execute_command(*allow_command.split())
            wait_until(lambda: all(process.get_status_code() == 200 for process in (ingest, detector, events, jobs)))

        volatile.kill()

        wait_until(lambda: 'sammi_ready{service="events"} 0' in stack.api.get("/metrics").text)
        wait_until(lambda: ingest.get_status_code() == 503)
        for path in ("/readyz", "/v1/alarms", "/v1/events", "/v1/cameras"):
            assert stack.api.get(path).status_code == httpx.codes.OK


def test_alarm_and_its_evidence_are_produced_after_sentinel_failover(tmp_path, redis_server):
    frame_loop = StaticFrameLoop()
    with (
        RedisServer(tmp_path / "primary") as primary,
        RedisServer(tmp_path / "replica") as replica,
        RedisSentinel(tmp_path / "sentinel", primary, 2000) as sentinel,
        ServiceStack(tmp_path, sentinel.service_url, redis_server.url, redis_accept_data_loss=False) as stack,
        CameraServer(frame_loop) as cameras,
    ):
        replica.replicate(primary)
        processes = stack.start_all(SERVICES)
        sentinel.wait_for_replica()
        stack.api.post("/v1/cameras", json={"id": "yard", "url": cameras.urls[0], "abandoned_after": 1})
        stack.wait_until_online()

        primary.kill()
        wait_until(lambda: sentinel.get_primary_port() == replica.port)
        wait_until(lambda: all(process.get_status_code() == 200 for process in processes))
        stack.wait_until_online()
        frame_loop.show(make_test_frame(box=True))

        [alarm] = wait_until(lambda: stack.read_events("object.abandoned", "start"))
        path = f"/v1/cameras/yard/evidence/{alarm['subject']}"
        wait_until(lambda: stack.api.get(path).json().get("state") == "ready")
