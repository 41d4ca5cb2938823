"""One service's replicas as local processes, started and stopped as by a Deployment."""

import time
from itertools import pairwise

import psutil

from testkit.hpa_model import Autoscaler
from testkit.processes import get_cpu_seconds


class ReplicaSet:
    def __init__(self, stack, service, overlay, min_replicas):
        self.stack, self.service, self.autoscaler = stack, service, Autoscaler.from_overlay(overlay, service)
        self.autoscaler.min_replicas = self.autoscaler.replicas = min_replicas
        self.replicas = []
        self._cpu_samples = {}  # ready replica -> (monotonic time, CPU seconds)
        self.resize(min_replicas)

    def resize(self, count):
        """Start or terminate replicas. The newest is terminated first, so the oldest one's URL stays valid."""
        while len(self.replicas) < count:
            self.replicas.append(self.stack.start(self.service))
        while len(self.replicas) > count:
            self.replicas.pop().terminate()

    def measure_cores(self):
        """Return the cores used since the previous call. As in the HPA, replicas that are not ready are excluded."""
        previous = self._cpu_samples
        self._cpu_samples = current = {
            replica: (time.monotonic(), get_cpu_seconds(psutil.Process(replica.pid)))
            for replica in self.replicas
            if replica.get_status_code() == 200
        }
        pairs = [(previous[replica], current[replica]) for replica in previous.keys() & current.keys()]
        return sum((end_cpu - start_cpu) / (end - start) for (start, start_cpu), (end, end_cpu) in pairs)

    def list_changes(self, start, end):
        """Return (seconds after `start`, change in replicas) for each change in [`start`, `end`)."""
        return [(seconds - start, change) for seconds, change in self.autoscaler.changes if start <= seconds < end]

    def count_reversals(self, start, end):
        """Return how often the direction of scaling changed in [`start`, `end`)."""
        return sum(first * second < 0 for (_, first), (_, second) in pairwise(self.list_changes(start, end)))
