"""The algorithm of Kubernetes' HorizontalPodAutoscaler, with the limits and `behavior` of a rendered overlay."""

import math
from dataclasses import dataclass, field

from testkit.manifests import get_objects

SYNC_SECONDS = 15  # the controller's default period
TOLERANCE = 0.1  # the relative deviation from the target that the controller ignores


@dataclass
class Autoscaler:
    replicas: int
    min_replicas: int
    max_replicas: int
    behavior: dict
    changes: list = field(default_factory=list)  # (seconds, change in replicas)
    _recommendations: list = field(default_factory=list)  # (seconds, replicas before stabilisation)

    @classmethod
    def from_overlay(cls, overlay, service):
        """Return the autoscaler of `service`, from its ScaledObject or HPA, at its minimum replica count."""
        spec = get_objects(overlay, "ScaledObject", "HorizontalPodAutoscaler")[service]["spec"]
        if "triggers" in spec:
            behavior = spec["advanced"]["horizontalPodAutoscalerConfig"]["behavior"]
            return cls(spec["minReplicaCount"], spec["minReplicaCount"], spec["maxReplicaCount"], behavior)
        return cls(spec["minReplicas"], spec["minReplicas"], spec["maxReplicas"], spec["behavior"])

    def sync(self, now, usage):
        """Return the replica count at `now` seconds. `usage` is the metric's total divided by the replica target."""
        current = self.replicas
        recommended = current if abs(usage - current) <= TOLERANCE * current else math.ceil(usage)
        self._recommendations = [*(self._recommendations or [(now, current)]), (now, recommended)]
        # Scale up to the minimum of the scaleUp window, and down to the maximum of the scaleDown window.
        desired = min(max(current, min(self._get_window(now, "scaleUp"))), max(self._get_window(now, "scaleDown")))
        if desired > current:
            limit = max(current, *self._iter_policy_limits(now, "scaleUp", 1, math.ceil))
            self.replicas = min(desired, self.max_replicas, limit)
        elif desired < current:
            limit = min(current, *self._iter_policy_limits(now, "scaleDown", -1, math.floor))
            self.replicas = max(desired, self.min_replicas, limit)
        if self.replicas != current:
            self.changes.append((now, self.replicas - current))
        return self.replicas

    def _get_window(self, now, direction):
        start_time = now - self.behavior[direction]["stabilizationWindowSeconds"]
        return [replicas for time, replicas in self._recommendations if time > start_time or time == now]

    def _iter_policy_limits(self, now, direction, sign, round_count):
        for policy in self.behavior[direction]["policies"]:
            start_time = now - policy["periodSeconds"]
            start_replicas = self.replicas - sum(change for time, change in self.changes if time > start_time)
            max_change = policy["value"] if policy["type"] == "Pods" else start_replicas * policy["value"] / 100
            yield round_count(start_replicas + sign * max_change)
