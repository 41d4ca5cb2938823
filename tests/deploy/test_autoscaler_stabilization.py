"""The overlays' stabilisation settings, under the model of the HPA that the autoscaling benchmark uses."""

import pytest

from sammi_services.store import keys
from testkit.hpa_model import SYNC_SECONDS, Autoscaler
from testkit.manifests import requires_program

pytestmark = [
    requires_program("kustomize"),
    pytest.mark.parametrize("overlay", ["keda", "hpa"]),
    pytest.mark.parametrize("service", keys.SERVICES),
]
SYNCS_PER_MINUTE = 60 // SYNC_SECONDS


def simulate_replica_counts(overlay, service, usage_samples):
    autoscaler = Autoscaler.from_overlay(overlay, service)
    return [autoscaler.sync(index * SYNC_SECONDS, usage) for index, usage in enumerate(usage_samples)]


def test_single_spike_adds_no_replica(overlay, service):
    assert set(simulate_replica_counts(overlay, service, ([2] * SYNCS_PER_MINUTE + [20]) * 5)) == {2}


def test_oscillating_usage_causes_no_scale_down(overlay, service):
    replica_counts = simulate_replica_counts(
        overlay, service, ([5] * 2 * SYNCS_PER_MINUTE + [3] * 4 * SYNCS_PER_MINUTE) * 5
    )

    assert replica_counts == sorted(replica_counts)
    assert replica_counts[-1] == 5


def test_scales_up_within_four_minutes_and_down_gradually_after_five(overlay, service):
    replica_counts = simulate_replica_counts(
        overlay, service, [16] * 4 * SYNCS_PER_MINUTE + [0.5] * 12 * SYNCS_PER_MINUTE
    )
    counts_by_minute = replica_counts[4 * SYNCS_PER_MINUTE - 1 :: SYNCS_PER_MINUTE]

    assert counts_by_minute == [16, 16, 16, 16, 16, 12, 9, 6, 4, 3, 2, 2, 2]
