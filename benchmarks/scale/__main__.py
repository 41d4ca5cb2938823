"""Runs the control plane of a large site on a Redis Cluster, without frames.

    python -m benchmarks.scale [--cameras 10000] [--workers 200] [--only changes,requests,sweeps,wall]

The workers run the real code for leases, assignment, statistics and flow control, all on one thread of this process.
So that 200 fit on one core, they publish statistics a quarter as often as real ones, unless --stats-seconds is 0.5.
The API is a `sammi api` process. Each row has a step's elapsed time, the CPU time of all workers, of the API and of
Redis during it, and Redis's commands and traffic. These include the steady state, which has a row of its own.
"""

import argparse
import asyncio
import gc
import tempfile
from pathlib import Path

import psutil
import uvloop

from benchmarks.scale import steps, wall
from benchmarks.scale.deployment import HEADER, Deployment
from sammi_services.coordination import membership, stats_publisher
from sammi_services.coordination import worker as ownership_loop
from sammi_services.ingest import flow_control
from sammi_services.runtime.logs import configure_logs
from sammi_services.runtime.settings import ServiceSettings
from sammi_services.store import keys
from sammi_services.store.connection import Store
from testkit.polling import async_wait_until
from testkit.redis_servers import RedisCluster
from testkit.service_stack import ServiceStack
from testkit.simulated_workers import WorkerPool

START_BATCH_SIZE = 20  # workers that connect at once
GC_THRESHOLD = 20_000  # as in the services
PARTS = {"changes": steps.measure_changes, "requests": steps.measure_requests, "sweeps": steps.measure_sweeps}


async def run_benchmark(args, cluster, api_replica):
    async with WorkerPool(cluster.url, lease_seconds=args.lease_seconds) as pool, Store(cluster.url) as store:
        gc.freeze()
        gc.set_threshold(GC_THRESHOLD)
        deployment = Deployment(cluster, api_replica, pool, args.cameras)
        workers = []
        for index in range(args.workers):
            workers.append(pool.start_worker(keys.SERVICES[index % len(keys.SERVICES)]))
            if len(workers) % START_BATCH_SIZE == 0 or len(workers) == args.workers:
                await async_wait_until(lambda: all(worker.lease_table.has_valid_lease() for worker in workers))
        print(f"{args.cameras:,} cameras and {args.workers} workers\n{HEADER}")
        await steps.measure_loading(deployment)
        gc.freeze()  # a collection would pause every worker for the time that all their heaps take
        for name, measure_part in PARTS.items():
            if name in args.only:
                await measure_part(deployment, store)
        if "wall" in args.only:
            await wall.write_view_data(store)
            await asyncio.to_thread(wall.measure_wall, api_replica.url, args.screenshot)
        worker_mb, api_mb = (psutil.Process(pid).memory_info().rss / 1e6 for pid in (None, api_replica.pid))
        lost_count = sum(worker.change_counts["lost"] for worker in {*workers, *pool.list_workers()})
        print(f"\nMemory: {worker_mb:.0f} MB for all workers, and {api_mb:.0f} MB for the API")
        print(f"Cameras that left a running worker without a handover: {lost_count}")
        await deployment.api.aclose()


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.scale", description=__doc__)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("--cameras", type=int, default=10_000, help="from 200 to 10,000")
    parser.add_argument("--workers", type=int, default=200, help="of all three services; at least 6")
    parser.add_argument("--lease-seconds", type=float, default=20, help="longer than any pause of the shared thread")
    parser.add_argument("--stats-seconds", type=float, default=2, help="between publications of statistics")
    parser.add_argument("--slowdown", type=float, default=1, help="of ticks and heartbeats, on a busy machine")
    parser.add_argument("--only", type=lambda text: text.split(","), default=[*PARTS, "wall"])
    parser.add_argument("--screenshot", type=Path, metavar="FILE", help="save a screenshot of the wall")
    args = parser.parse_args()
    stats_publisher.PUBLISH_INTERVAL_SECONDS = args.stats_seconds
    ownership_loop.ACQUIRE_BUDGET_SECONDS = 60  # it would count the time that the other workers have the thread
    ownership_loop.Worker.tick_seconds *= args.slowdown
    membership.HEARTBEAT_INTERVAL_SECONDS *= args.slowdown
    membership.REBALANCE_INTERVAL_SECONDS *= args.slowdown
    flow_control.PLANNED_CAMERAS_PER_SECOND /= args.slowdown
    configure_logs("benchmark", ServiceSettings(log_level="warning", log_format="text"))
    with (
        tempfile.TemporaryDirectory() as directory,
        RedisCluster(directory) as cluster,
        ServiceStack(directory, cluster.url) as stack,
    ):
        uvloop.run(run_benchmark(args, cluster, stack.start("api").wait_until_ready()))


if __name__ == "__main__":
    main()
