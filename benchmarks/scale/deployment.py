"""A Redis Cluster, the API and simulated workers, and the resources that they use during one step."""

import asyncio
import time
from contextlib import asynccontextmanager
from typing import NamedTuple

import httpx
import psutil

from testkit.processes import get_cpu_seconds
from testkit.service_stack import ADMIN_TOKEN, make_bearer_headers

HEADER = f"{'':46} {'Elapsed':>8} {'Workers':>8} {'API':>8} {'Redis':>8} {'Commands':>9} {'Redis I/O':>10}"


class Usage(NamedTuple):
    elapsed_seconds: float
    worker_cpu_seconds: float  # includes the HTTP client
    api_cpu_seconds: float
    redis_cpu_seconds: float
    command_count: float  # includes the commands that scripts run
    redis_bytes: float  # received and sent


class Deployment:
    def __init__(self, cluster, api_replica, pool, camera_count):
        self.cluster, self.api_replica, self.pool, self.camera_count = cluster, api_replica, pool, camera_count
        headers = make_bearer_headers(ADMIN_TOKEN)
        self.api = httpx.AsyncClient(base_url=api_replica.url, headers=headers, timeout=120, trust_env=False)

    def read_usage(self):
        """Return the totals since the processes started. It must be called on the workers' thread."""
        infos = [node.client.info("stats", "cpu") for node in self.cluster.nodes]
        return Usage(
            time.monotonic(),
            time.thread_time(),
            get_cpu_seconds(psutil.Process(self.api_replica.pid)),
            sum(info["used_cpu_sys"] + info["used_cpu_user"] for info in infos),
            sum(info["total_commands_processed"] for info in infos),
            sum(info["total_net_input_bytes"] + info["total_net_output_bytes"] for info in infos),
        )

    @asynccontextmanager
    async def measure_step(self, name, repetition_count=1):
        """Print the usage during the block, divided by `repetition_count`. It includes the steady-state usage."""
        start_usage = self.read_usage()
        yield
        usage = [(end - start) / repetition_count for start, end in zip(start_usage, self.read_usage(), strict=True)]
        *durations, command_count, redis_bytes = usage
        columns = " ".join(f"{1000 * seconds:5.0f} ms" for seconds in durations)
        print(f"{name:46} {columns} {command_count:9,.0f} {redis_bytes / 1e6:7.2f} MB", flush=True)

    async def wait_until_settled(self, timeout_seconds=180):
        """Return once every camera has its final owners. Raises TimeoutError."""
        async with asyncio.timeout(timeout_seconds):
            while not self.pool.is_settled(self.camera_count):
                await asyncio.sleep(0.02)
