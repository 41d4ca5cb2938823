"""Injects faults into real service processes and Redis servers on loopback."""

import asyncio
import math
import signal
import time
from collections import Counter
from contextlib import suppress

from testkit.fault_injection.topologies import restart_server
from testkit.tcp_proxy import TcpProxy

MAX_REPLICAS = 3
WORKER_FAULT_WEIGHTS = {"kill": 2, "freeze": 2, "scale_up": 1, "scale_down": 1, "disconnect": 2}
DURABLE_FAULT_WEIGHT = 4  # shared among the faults of the topology
# Longer than a run, so that no wall-clock time repeats and each event's time identifies its frame.
CLOCK_STEP_RANGE_SECONDS = 3600, 2 * 86400


class FaultInjector:
    """`rng` determines the order, targets and durations of the faults. Their exact times depend on the machine."""

    def __init__(self, stack, durable, volatile, clock, plan, rng):
        self.stack, self.durable, self.volatile, self.clock, self.plan, self.rng = (
            stack,
            durable,
            volatile,
            clock,
            plan,
            rng,
        )
        self.injected_counts = Counter()
        self.history = []  # (Unix time, fault, target, seconds)
        self._replicas = {"ingest": [], "detector": [], "events": []}
        self._proxies = {}  # replica -> its proxies to Redis
        self._recovery_by_target = {}
        self._recovery_tasks = []

    async def start_replica(self, service):
        durable_url, durable_proxy = await self.durable.create_endpoint()
        volatile_proxy = await TcpProxy(self.volatile.port).start()
        replica = self.stack.start(service, redis_url=durable_url, frames_url=volatile_proxy.url)
        self._replicas[service].append(replica)
        self._proxies[replica] = [volatile_proxy, *filter(None, [durable_proxy])]
        self._start_recovery(replica, self._wait_until_listening(replica))

    async def run(self, wait_until_caught_up):
        """Inject the plan's faults, and return once all have recovered.

        `wait_until_caught_up()` is awaited before the volatile Redis restarts. Otherwise, on a slow machine, most
        frames would fall into gaps and the run would check little.
        """
        faults = self._list_faults()
        queue = self.rng.sample(sorted(set(faults)), len(set(faults)))  # so that a short run has one of each
        for _ in range(self.plan.fault_count):
            queue = queue or self.rng.sample(faults, len(faults))
            fault, seconds = queue.pop(), self.rng.uniform(0.3, 1.7) * self.plan.lease_seconds
            await asyncio.sleep(self.rng.uniform(0.2, 1.8) * self.plan.interval_seconds)
            if fault in WORKER_FAULT_WEIGHTS:
                await self._inject_worker_fault(fault, self.rng.choice(self.plan.services), seconds)
            elif fault == "step_clock":
                await self._inject("clock", fault, seconds, self._step_clock)
            elif fault == "restart_volatile":
                await wait_until_caught_up()
                seconds = self.plan.outage_seconds or seconds
                await self._inject("volatile", "restart", seconds, lambda s: restart_server(self.volatile, s))
            else:
                await self._inject("durable", fault, self.plan.outage_seconds or seconds, getattr(self.durable, fault))
        await self.wait_until_recovered()

    async def wait_until_recovered(self):
        while self._recovery_tasks:
            await self._recovery_tasks.pop()

    async def aclose(self):
        for proxy in {*self.durable.proxies, *(proxy for proxies in self._proxies.values() for proxy in proxies)}:
            await proxy.close()

    def _list_faults(self):
        """Return the fault names, each repeated in proportion to its frequency."""
        faults = list(Counter(WORKER_FAULT_WEIGHTS).elements())
        if not self.plan.workers_only:
            names = self.durable.fault_names
            faults += [*names * math.ceil(DURABLE_FAULT_WEIGHT / len(names)), "restart_volatile", "step_clock"]
        return faults

    async def _inject(self, target, fault, seconds, run_fault):
        """Start `run_fault(seconds)` once `target` has recovered from its previous fault."""
        if target in self._recovery_by_target:
            await self._recovery_by_target[target]
        self._record(fault, target, seconds)
        self._start_recovery(target, run_fault(seconds))

    async def _inject_worker_fault(self, fault, service, seconds):
        replicas = self._replicas[service]
        if fault == "scale_up" and len(replicas) < MAX_REPLICAS:
            self._record(fault, service, 0)
            await self.start_replica(service)
            return
        replica = self.rng.choice(replicas)
        await self._recovery_by_target[replica]
        if fault == "freeze":
            self._record(fault, service, seconds)
            self._start_recovery(replica, self._freeze(replica, seconds))
        elif fault == "disconnect":
            self._record(fault, service, seconds)
            proxies = self._proxies[replica]
            proxies = self.rng.sample(proxies, self.rng.randint(1, len(proxies)))
            self._start_recovery(replica, self._disconnect(proxies, self.rng.random() < 0.5, seconds))
        else:
            killed = fault == "kill"
            self._record("kill" if killed else "scale_down", service, 0)
            replica.send_signal(signal.SIGKILL if killed else signal.SIGTERM)
            replicas.remove(replica)
            self._start_recovery(replica, self._check_exit_status(replica, -signal.SIGKILL if killed else 0))
            if killed or not replicas:
                await self.start_replica(service)

    def _record(self, fault, target, seconds):
        self.injected_counts[f"{fault} {target}"] += 1
        self.history.append((time.time(), fault, target, round(seconds, 1)))

    def _start_recovery(self, target, coroutine):
        self._recovery_by_target[target] = task = asyncio.create_task(coroutine)
        self._recovery_tasks.append(task)

    async def _wait_until_listening(self, replica):
        """A Redis may be down meanwhile, so the replica need not become ready."""
        while True:
            assert replica.poll() is None, replica.log_file.read_text()
            with suppress(OSError):
                _, writer = await asyncio.open_connection("127.0.0.1", replica.port)
                return writer.close()
            await asyncio.sleep(0.1)

    async def _freeze(self, replica, seconds):
        replica.send_signal(signal.SIGSTOP)
        await asyncio.sleep(seconds)
        replica.send_signal(signal.SIGCONT)

    async def _disconnect(self, proxies, silently, seconds):
        for proxy in proxies:
            await proxy.disconnect(silently)
        await asyncio.sleep(seconds)
        for proxy in proxies:
            await proxy.reconnect()

    async def _step_clock(self, seconds):
        self.clock.set_offset(self.rng.choice([-1, 1]) * self.rng.randint(*CLOCK_STEP_RANGE_SECONDS))
        await asyncio.sleep(seconds)
        self.clock.set_offset(0)

    async def _check_exit_status(self, replica, expected_status):
        assert await asyncio.to_thread(replica.wait, 120) == expected_status, replica.log_file.read_text()
