"""The short form of `python -m benchmarks.faults`."""

import pytest

from testkit.fake_clock import LIBRARY_PATH
from testkit.fault_injection.run import FaultPlan, run_faults

needs_faketime = pytest.mark.skipif(not LIBRARY_PATH, reason="needs libfaketime")


@pytest.mark.parametrize(
    "options",
    [
        {"workers_only": True, "fault_count": 5},
        pytest.param({"topology": "replicated", "fault_count": 11}, marks=needs_faketime),
    ],
    ids=["workers only", "replicated"],
)
def test_faults_lose_and_repeat_no_event(tmp_path, options):
    plan = FaultPlan(camera_count=4, interval_seconds=1, lease_seconds=2, checkpoint_seconds=1, **options)
    report = run_faults(tmp_path, plan)
    assert report.failures == []
    assert report.comparison.expected_count >= 4
