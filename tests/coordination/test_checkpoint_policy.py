from types import SimpleNamespace

import pytest

from sammi_services.coordination.checkpoint_policy import CheckpointPolicy

NOW = 1000.0


def make_state(age_seconds, entry_count=1000, **fields):
    defaults = {"pending_commit": None, "is_commit_requested": False, "interval_factor": 1}
    return SimpleNamespace(uncommitted_since=NOW - age_seconds, uncommitted_count=entry_count, **defaults | fields)


@pytest.mark.parametrize(
    ("state", "is_due"),
    [
        (make_state(29), False),
        (make_state(31), True),
        (make_state(89, entry_count=5), False),
        (make_state(91, entry_count=5), True),
        (make_state(0, is_commit_requested=True), True),
        (make_state(0, pending_commit=("EVAL",)), True),
    ],
)
def test_due_time_depends_on_age_and_entry_count(state, is_due):
    assert CheckpointPolicy(30).select_due([state], NOW) == ([state] if is_due else [])


def test_periodic_commits_per_scan_are_bounded_and_oldest_first():
    policy, states = CheckpointPolicy(30), [make_state(age_seconds) for age_seconds in range(100, 180)]
    assert policy.select_due(states, NOW) == states[::-1][:14]
    assert policy.select_due(states, NOW + 0.01) == []
