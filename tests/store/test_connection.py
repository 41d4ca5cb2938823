"""Sentinel, demoted primaries, error replies, TLS names and slot migration, against real Redis servers."""

import asyncio
import json
from contextlib import suppress

import pytest
import redis
import trustme

from sammi_services.runtime.redis_url import parse_redis_url
from sammi_services.store import keys, queues
from sammi_services.store.connection import RedisUnavailableError, Store, build_script_command
from sammi_services.store.feed.outbox import relay_events
from testkit.api_server import make_event
from testkit.polling import async_wait_until
from testkit.redis_servers import RedisCluster, RedisSentinel, RedisServer, allocate_port
from testkit.service_stack import read_all_events
from testkit.tcp_proxy import TcpProxy

pytestmark = pytest.mark.anyio


async def write_with_both_clients(store):
    """Returns whether a write succeeded through both the asyncio client and RQ's client."""
    try:
        await store.durable.call("SET", "{a}asyncio", 1)
        return await asyncio.to_thread((await queues.get_queue_client(store)).set, queues.PREFIX, 1)
    except redis.RedisError as error:
        queues.discard_queue_client(store, error)
    except RedisUnavailableError:
        pass
    return False


def test_sentinel_url_separates_sentinel_and_data_node_options():
    target = parse_redis_url("rediss+sentinel://app:p%40ss@one,[::1]:5000/site/2?sentinel_password=s&ssl_ca_certs=/ca")

    assert target.service_name == "site"
    assert [target.options[name] for name in ("username", "password", "db")] == ["app", "p@ss", 2]
    names = ("host", "port", "username", "password", "db", "ssl_ca_certs")
    assert [[sentinel_options[name] for name in names] for sentinel_options in target.sentinels] == [
        ["one", 26379, None, "s", 0, "/ca"],
        ["::1", 5000, None, "s", 0, "/ca"],
    ]


@pytest.mark.parametrize("url", ["redis+sentinel://one", "redis+sentinel://one,/site", "redis+sentinel://one:x/site"])
def test_malformed_sentinel_url_is_rejected(url):
    with pytest.raises(ValueError, match=r"Sentinel URL|Port"):
        parse_redis_url(url)


@pytest.mark.parametrize("planned", [False, True])
async def test_sentinel_failover_moves_both_clients_to_new_primary(tmp_path, planned):
    with (
        RedisServer(tmp_path / "primary", password="data-word") as primary,
        RedisServer(tmp_path / "replica", password="data-word") as replica,
    ):
        replica.replicate(primary)
        with RedisSentinel(tmp_path / "s", primary, password="other-word", primary_password="data-word") as sentinel:
            sentinel.wait_for_replica()
            url = sentinel.service_url.replace("@", f"@127.0.0.1:{allocate_port()},")  # the first Sentinel is down
            async with Store(url) as store:
                assert await write_with_both_clients(store)

                if planned:  # the old primary stays writable
                    sentinel.client.sentinel_failover("sammi")
                else:
                    primary.kill()
                await async_wait_until(lambda: sentinel.get_primary_port() == replica.port)
                replica.client.flushall()

                async def is_new_primary_written():
                    return await write_with_both_clients(store) and replica.client.dbsize() == 2

                await async_wait_until(is_new_primary_written, 30)
                sentinel.kill()
                store.durable.invalidate_topology()
                assert await write_with_both_clients(store)
            async with Store(url) as store:
                with pytest.raises(RedisUnavailableError, match="no Sentinel returned the primary of 'sammi'"):
                    await store.durable.call("PING")


async def test_client_reconnects_after_one_error_from_demoted_primary(tmp_path):
    with RedisServer(tmp_path / "old") as old, RedisServer(tmp_path / "new") as new:
        proxy = await TcpProxy(old.port).start()
        async with Store(proxy.url) as store:
            await asyncio.gather(*(store.durable.call("BLPOP", "none", 0.05) for _ in range(5)))  # five connections
            proxy.target = new.port
            old.client.replicaof("127.0.0.1", new.port)

            with pytest.raises(RedisUnavailableError, match="read only"):
                await store.durable.call("INCR", "count")
            await asyncio.gather(*(store.durable.call("INCR", "count") for _ in range(5)))
        await proxy.close()
        assert new.client.get("count") == b"5"


@pytest.mark.parametrize("code", ["NOREPLICAS", "MISCONF", "OOM", "UNBLOCKED", "NOPERM", "NEWCODE", "ERR", "WRONGTYPE"])
async def test_any_error_reply_raises_unavailable_with_its_text(store, code):
    with pytest.raises(RedisUnavailableError, match="the cause"):
        await store.durable.call(
            *build_script_command("return redis.error_reply(ARGV[1])", ["key"], f"{code} the cause")
        )
    assert "the cause" in store.durable.last_error


@pytest.mark.parametrize("certified_host", ["localhost", "127.0.0.1", "other.invalid"])
async def test_tls_node_announced_by_ip_needs_certificate_for_url_host_or_that_ip(tmp_path, certified_host):
    authority = trustme.CA()
    options = ("--cluster-enabled", "yes", "--tls-cluster", "yes", "--cluster-port", allocate_port())
    with RedisServer(tmp_path, *options, authority=authority) as node:
        node.client.config_set("cluster-announce-ip", "127.0.0.1")
        node.client.execute_command("CLUSTER ADDSLOTSRANGE", 0, 16383)
        await async_wait_until(lambda: node.client.execute_command("CLUSTER INFO")["cluster_state"] == "ok")

        def install_certificate(host):
            path = tmp_path / f"{host}.pem"
            authority.issue_cert(host).private_key_and_cert_chain_pem.write_to_path(path)
            node.client.config_set("tls-cert-file", str(path), "tls-key-file", str(path))

        install_certificate("localhost")
        async with Store(node.url.replace("127.0.0.1", "localhost")) as store:
            assert await store.durable.is_cluster()
            install_certificate(certified_host)
            assert await write_with_both_clients(store) == (certified_host != "other.invalid")


async def test_relay_during_slot_migration_adds_each_event_once(tmp_path):
    outbox = []
    with RedisCluster(tmp_path) as cluster:
        async with Store(cluster.url) as store:

            async def relay_next_event():
                text = json.dumps(make_event("lobby", "zone.occupied" if outbox else "motion", at=4e9)).encode()
                outbox.append((b"%d-0" % (len(outbox) + 1), (b"event", text)))
                for _ in range(3):
                    with suppress(RedisUnavailableError):
                        await relay_events(store.durable, {"lobby": outbox})

            await relay_next_event()
            # After this write, every declared key exists except the new indexes.
            await store.durable.call("HSET", keys.build_feed_key("reviews"), "episode", "{}")
            for _ in cluster.migrate_slot(keys.FEED):
                await relay_next_event()
            await relay_next_event()

            assert await read_all_events(store) == [json.loads(text) for _, (_, text) in outbox]


async def test_script_guard_detects_undeclared_key(store, undeclared_key_errors):
    with pytest.raises(RedisUnavailableError, match="undeclared key other"):
        await store.durable.call(*build_script_command("return redis.call('GET', 'other')", ["declared"]))
    assert undeclared_key_errors.pop()
