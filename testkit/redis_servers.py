"""Real Redis servers on loopback: standalone, with a password and TLS, replicated, under Sentinel, or as a cluster."""

import atexit
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import redis
import trustme
from redis.crc import key_slot

from sammi_services.local.ports import reserve_port
from testkit.polling import wait_until

SLOT_COUNT = 16384

_reserved_ports = ExitStack()
atexit.register(_reserved_ports.close)


def allocate_port():
    """Return a port reserved until this process exits, so that no other test binds it while its server is down."""
    return _reserved_ports.enter_context(reserve_port())


class RedisServer:
    """A `redis-server` process with a blocking `client`. With `durable`, its data survives `kill` and `start`."""

    def __init__(
        self, directory, *options, durable=False, password=None, authority: trustme.CA | None = None, host="127.0.0.1"
    ):
        """`host` is the name in `url` and in the TLS certificate."""
        self.directory, self.port, self.process = Path(directory), allocate_port(), None
        self.directory.mkdir(parents=True, exist_ok=True)
        self.options = ["--bind", "127.0.0.1", "--save", "", "--repl-diskless-sync-delay", "0", *map(str, options)]
        if durable:
            self.options += ["--appendonly", "yes", "--appendfsync", "always"]
        if password:
            self.options += ["--requirepass", password, "--masterauth", password]
        address = f"{f':{password}@' if password else ''}{host}:{self.port}"
        if authority:
            ca_path, certificate_path = self.directory / "ca.pem", self.directory / "server.pem"
            authority.cert_pem.write_to_path(ca_path)
            authority.issue_cert(host).private_key_and_cert_chain_pem.write_to_path(certificate_path)
            self.options += ["--port", "0", "--tls-port", str(self.port), "--tls-auth-clients", "no"]
            self.options += [
                "--tls-cert-file",
                certificate_path,
                "--tls-key-file",
                certificate_path,
                "--tls-ca-cert-file",
                ca_path,
            ]
            self.url = f"rediss://{address}?ssl_ca_certs={ca_path}"
        else:
            self.options += ["--port", str(self.port)]
            self.url = f"redis://{address}"
        self.client = redis.Redis.from_url(self.url, protocol=2, socket_timeout=30)

    def start(self):
        with (self.directory / "redis.log").open("a") as log:
            # SIGXFSZ stays ignored, as in Python, so that a file-size limit makes writes fail like a full disk.
            command = ["redis-server", *self.options]
            self.process = subprocess.Popen(command, cwd=self.directory, stdout=log, restore_signals=False)
        wait_until(self._is_responding, description=f"the Redis in {self.directory}")
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def replicate(self, primary):
        """Makes this server a replica of `primary`, and waits until it acknowledges writes."""
        self.client.replicaof("127.0.0.1", primary.port)
        wait_until(lambda: self.client.info("replication").get("master_link_status") == "up")
        self.wait_for_sync(primary)
        return self

    def wait_for_sync(self, primary):
        """Waits until this replica has applied all that `primary` has written so far."""
        primary.client.publish("sync", "")  # the first replicated command completes a diskless synchronisation
        offset = primary.client.info("replication")["master_repl_offset"]
        wait_until(lambda: self.client.info("replication")["master_repl_offset"] >= offset)

    def promote(self):
        """Makes this replica a primary. Writes that it has not received are lost."""
        self.client.replicaof("NO", "ONE")

    def _is_responding(self):
        assert self.process.poll() is None, (self.directory / "redis.log").read_text()
        with suppress(redis.ConnectionError):
            return self.client.ping()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.client.close()
        self.kill()


class RedisSentinel(RedisServer):
    """One Sentinel with a quorum of 1 that monitors `primary`. `service_url` is the value for SAMMI_REDIS_URL."""

    def __init__(self, directory, primary, down_after_ms=1000, password=None, primary_password=None):
        super().__init__(directory, password=password)
        lines = [
            f"sentinel monitor sammi 127.0.0.1 {primary.port} 1",
            f"sentinel down-after-milliseconds sammi {down_after_ms}",
            f"sentinel failover-timeout sammi {3 * down_after_ms}",
            *([f"sentinel auth-pass sammi {primary_password}"] if primary_password else []),
        ]
        (self.directory / "sentinel.conf").write_text("\n".join(lines) + "\n")
        self.options = ["sentinel.conf", "--sentinel", "--bind", "127.0.0.1", "--port", str(self.port)]
        self.options += ["--requirepass", password] if password else []
        credentials = f":{primary_password}@" if primary_password else ""
        query = f"?sentinel_password={password}" if password else ""
        self.service_url = f"redis+sentinel://{credentials}127.0.0.1:{self.port}/sammi{query}"

    def get_primary_port(self):
        return self.client.sentinel_master("sammi")["port"]

    def wait_for_replica(self):
        """Waits until Sentinel knows a replica that it can promote."""
        wait_until(
            lambda: any(replica["master-link-status"] == "ok" for replica in self.client.sentinel_slaves("sammi"))
        )


class RedisCluster:
    """A cluster of three primaries. `security_options` are passed to each `RedisServer`."""

    def __init__(self, directory, **security_options):
        self.bus_ports = [allocate_port() for _ in range(3)]
        options = ["--cluster-enabled", "yes", *(["--tls-cluster", "yes"] if security_options.get("authority") else [])]
        self.nodes = [
            RedisServer(Path(directory, f"node{bus_port}"), *options, "--cluster-port", bus_port, **security_options)
            for bus_port in self.bus_ports
        ]
        self.url = self.nodes[0].url

    def __enter__(self):
        for index, node in enumerate(self.nodes):
            node.start()
            node.client.execute_command(
                "CLUSTER ADDSLOTSRANGE", index * SLOT_COUNT // 3, (index + 1) * SLOT_COUNT // 3 - 1
            )
            node.client.execute_command("CLUSTER SET-CONFIG-EPOCH", index + 1)
            for other_node, bus_port in zip(self.nodes[:index], self.bus_ports, strict=False):
                node.client.execute_command("CLUSTER MEET", "127.0.0.1", other_node.port, bus_port)
        wait_until(
            lambda: all(node.client.execute_command("CLUSTER INFO")["cluster_state"] == "ok" for node in self.nodes)
        )
        return self

    def find_node(self, key):
        """Return the node that serves `key`."""
        slot = key_slot(key.encode())
        ranges = self.nodes[0].client.execute_command("CLUSTER", "SLOTS")
        port = next(primary[1] for first, last, primary, *_ in ranges if first <= slot <= last)
        return next(node for node in self.nodes if node.port == port)

    def migrate_slot(self, key):
        """Moves the slot of `key` to the next node. A generator that yields between the steps."""
        slot, source = key_slot(key.encode()), self.find_node(key)
        target = self.nodes[(self.nodes.index(source) + 1) % len(self.nodes)]
        source_id, target_id = (node.client.execute_command("CLUSTER", "MYID") for node in (source, target))
        target.client.execute_command("CLUSTER", "SETSLOT", slot, "IMPORTING", source_id)
        source.client.execute_command("CLUSTER", "SETSLOT", slot, "MIGRATING", target_id)
        yield
        while slot_keys := source.client.execute_command("CLUSTER", "GETKEYSINSLOT", slot, 1000):
            source.client.execute_command("MIGRATE", "127.0.0.1", target.port, max(slot_keys), 0, 5000)
            yield
        for node in dict.fromkeys([target, source, *self.nodes]):
            node.client.execute_command("CLUSTER", "SETSLOT", slot, "NODE", target_id)

    def __exit__(self, *_):
        for node in self.nodes:
            node.__exit__()
