"""Deployments of the durable Redis on loopback, each with the faults that apply to it.

A fault is a coroutine method that takes a duration in seconds and returns once the deployment has recovered.
"""

import asyncio
import resource
import shutil
import signal
from contextlib import ExitStack, suppress
from pathlib import Path

import redis

from sammi_services.store import keys
from testkit.polling import wait_until
from testkit.redis_servers import RedisCluster, RedisSentinel, RedisServer
from testkit.tcp_proxy import TcpProxy

AOF_EVERY_SECOND = ("--appendonly", "yes", "--appendfsync", "everysec")  # a failed write gives MISCONF, not an exit


async def restart_server(server, seconds):
    """Kill `server`, and start it again after `seconds`."""
    server.kill()
    await asyncio.sleep(seconds)
    await asyncio.to_thread(server.start)


class Standalone(ExitStack):
    """One server with `appendfsync always`."""

    fault_names = ("restart", "fill_disk")

    def __init__(self, directory, camera_ids, rng):
        super().__init__()
        self.directory, self.camera_ids, self.rng = Path(directory), camera_ids, rng
        self.proxies = []
        self.start_servers()

    def start_servers(self):
        self.primary = self.enter_context(RedisServer(self.directory / "durable", durable=True))

    async def create_endpoint(self):
        """Return a URL for one client, and the proxy that can disconnect it, or None if it connects directly."""
        self.proxies.append(proxy := await TcpProxy(self.primary.port).start())
        return proxy.url, proxy

    async def restart(self, seconds):
        await restart_server(self.primary, seconds)

    async def fill_disk(self, seconds):
        """Make appends to the AOF fail, through a file-size limit that ends in the middle of a command."""
        process = self.primary.process
        aof_size = max(path.stat().st_size for path in self.primary.directory.rglob("*.incr.aof"))
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (aof_size + 100, resource.RLIM_INFINITY))
        await asyncio.sleep(seconds)
        if process.poll() is None:
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
            await asyncio.to_thread(wait_until, self._is_writable_or_stopped)
        if process.poll() is not None:
            await asyncio.to_thread(self.primary.start)

    def _is_writable_or_stopped(self):
        with suppress(redis.RedisError):
            return self.primary.client.delete("write-probe") == 0
        return self.primary.process.poll() is not None


class Replicated(Standalone):
    """A primary and a replica behind a TCP proxy, as with a Kubernetes Service or a managed endpoint."""

    fault_names = ("fail_over", "fail_over", "switch_over", "refuse_without_replica", "fill_disk")

    def start_servers(self):
        self.primary, self.replica = (
            self.enter_context(RedisServer(self.directory / name, *AOF_EVERY_SECOND)) for name in ("a", "b")
        )
        self.replica.replicate(self.primary)

    async def fail_over(self, seconds):
        """Stop replication for `seconds`, then kill the primary, so that the writes of that interval are lost."""
        self.replica.process.send_signal(signal.SIGSTOP)
        self.primary.client.client_kill_filter(_type="slave")
        await asyncio.sleep(seconds)
        self.primary.kill()
        self.replica.process.send_signal(signal.SIGCONT)
        await self.promote_replica()
        await self._start_empty_replica()
        await asyncio.to_thread(self.replica.replicate, self.primary)

    async def switch_over(self, seconds):
        """Swap the roles, and leave the clients connected to the demoted primary."""
        self.primary.client.execute_command("FAILOVER")
        await asyncio.to_thread(wait_until, lambda: self.replica.client.info("replication")["role"] == "master")
        self._swap_roles()
        await asyncio.sleep(seconds)
        await asyncio.to_thread(self.replica.wait_for_sync, self.primary)

    async def refuse_without_replica(self, seconds):
        """Restart the replica under `min-replicas-to-write 1`, so that writes get NOREPLICAS."""
        self.primary.client.config_set("min-replicas-to-write", 1)
        self.replica.kill()
        await asyncio.sleep(seconds)
        await self._start_empty_replica()
        self.replica.client.replicaof("127.0.0.1", self.primary.port)
        await asyncio.to_thread(wait_until, lambda: self.primary.client.info("replication")["min_slaves_good_slaves"])
        self.primary.client.config_set("min-replicas-to-write", 0)
        await asyncio.to_thread(self.replica.wait_for_sync, self.primary)

    async def promote_replica(self):
        self.replica.promote()
        self._swap_roles()

    async def _start_empty_replica(self):
        """Start it without data, as a managed service replaces a node."""
        shutil.rmtree(self.replica.directory / "appendonlydir")
        await asyncio.to_thread(self.replica.start)

    def _swap_roles(self):
        self.primary, self.replica = self.replica, self.primary
        for proxy in self.proxies:
            proxy.target = self.primary.port


class Sentinel(Replicated):
    """A primary and a replica that clients find through Sentinel."""

    fault_names = ("fail_over", "fail_over", "refuse_without_replica", "restart_sentinel")

    def start_servers(self):
        super().start_servers()
        self.sentinel = self.enter_context(RedisSentinel(self.directory / "sentinel", self.primary, down_after_ms=3000))
        self.sentinel.wait_for_replica()

    async def create_endpoint(self):
        return self.sentinel.service_url, None

    async def fail_over(self, seconds):
        await asyncio.to_thread(self.sentinel.wait_for_replica)
        await super().fail_over(seconds)

    async def restart_sentinel(self, seconds):
        await restart_server(self.sentinel, seconds)

    async def promote_replica(self):
        await asyncio.to_thread(wait_until, lambda: self.sentinel.get_primary_port() == self.replica.port)
        self._swap_roles()


class Cluster(Standalone):
    """Three shards."""

    fault_names = ("reshard",)

    def start_servers(self):
        self.cluster = self.enter_context(RedisCluster(self.directory / "cluster"))

    async def create_endpoint(self):
        return self.cluster.url, None

    async def reshard(self, seconds):
        """Move the slot of the feed, the leases or one camera to another shard, key by key, over about `seconds`."""
        key = self.rng.choice([keys.FEED, keys.CAMERAS, keys.get_outbox_key(self.rng.choice(self.camera_ids))])
        for step_index, _ in enumerate(self.cluster.migrate_slot(key)):
            await asyncio.sleep(seconds / 10 if step_index < 10 else 0)


TOPOLOGIES = {"standalone": Standalone, "replicated": Replicated, "sentinel": Sentinel, "cluster": Cluster}
