"""The RQ workers follow their queue to another Redis server."""

from contextlib import contextmanager

import pytest

from sammi_services.store import queues
from testkit.api_server import ApiTestServer
from testkit.evidence import trigger_offline_alarms
from testkit.polling import wait_until
from testkit.redis_servers import RedisCluster, RedisSentinel, RedisServer
from testkit.service_stack import ServiceStack


@contextmanager
def run_sentinel(directory):
    with RedisServer(directory / "primary") as primary, RedisServer(directory / "replica") as replica:
        replica.replicate(primary)
        with RedisSentinel(directory / "sentinel", primary) as sentinel:

            def move_queue():
                sentinel.wait_for_replica()
                primary.kill()
                wait_until(lambda: sentinel.get_primary_port() == replica.port)

            yield sentinel.service_url, move_queue


@contextmanager
def run_cluster(directory):
    with RedisCluster(directory) as cluster:
        yield cluster.url, lambda: list(cluster.migrate_slot(queues.PREFIX))


@pytest.mark.parametrize("run_redis", [run_sentinel, run_cluster])
def test_evidence_is_created_after_the_queue_moves(tmp_path, run_redis):
    with (
        run_redis(tmp_path) as (url, move_queue),
        ServiceStack(tmp_path, url, evidence_url=tmp_path / "evidence") as stack,
    ):
        replica = stack.start("jobs").wait_until_ready()
        with ApiTestServer(url) as api_server:
            wait_until(lambda: api_server.viewer.get("/v1/jobs").json()["workers"] == 1)
        move_queue()
        with ApiTestServer(url) as api_server:
            path = trigger_offline_alarms(api_server).get_evidence_path("camera.offline")
            wait_until(lambda: api_server.viewer.get(path).json()["state"] == "ready")
        assert replica.poll() is None
