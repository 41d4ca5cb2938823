from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sammi_services.coordination.assignment import assign_cameras, compute_fair_share

COSTS = st.lists(st.floats(0.01, 10), min_size=1, max_size=80).map(lambda costs: dict(enumerate(costs)))


def sum_loads(targets, costs):
    loads = Counter()
    for camera, worker in targets.items():
        loads[worker] += costs[camera]
    return loads


def test_load_is_balanced_by_cost_not_camera_count():
    costs = {"4k": 8.0} | {f"small-{number}": 1.0 for number in range(8)}
    targets = assign_cameras(costs, dict.fromkeys(costs, "a"), {"a", "b"})
    assert sum_loads(targets, costs) == {"a": 8, "b": 8}


@pytest.mark.parametrize("worker_count", [1, 3, 9, 19])
def test_new_worker_receives_proportional_camera_count(worker_count):
    costs = dict.fromkeys(range(200), 1.0)
    before = assign_cameras(costs, {}, set(range(worker_count)))
    after = assign_cameras(costs, before, set(range(worker_count + 1)))
    moved = [camera for camera in costs if before[camera] != after[camera]]
    assert {after[camera] for camera in moved} == {worker_count}
    assert len(moved) == pytest.approx(200 / (worker_count + 1), abs=1)


@given(COSTS, st.integers(1, 8))
def test_assignment_converges_to_balanced_load(costs, worker_count):
    targets = dict.fromkeys(costs, 0)
    for _ in range(4):
        targets = assign_cameras(costs, targets, set(range(worker_count)))
    assert assign_cameras(costs, targets, set(range(worker_count))) == targets
    assert max(sum_loads(targets, costs).values()) <= 1.15 * sum(costs.values()) / worker_count + 2 * max(
        costs.values()
    )


def test_worker_removal_moves_only_its_cameras():
    costs = dict.fromkeys(range(60), 1.0)
    before = assign_cameras(costs, {}, set("abc"))
    after = assign_cameras(costs, before, set("ab"))
    assert all(after[camera] == worker for camera, worker in before.items() if worker != "c")
    assert sum_loads(after, costs) == {"a": 30, "b": 30}


def test_small_imbalance_moves_no_camera():
    targets = {camera: camera % 2 for camera in range(20)}
    assert assign_cameras({camera: 1.1 - 0.2 * targets[camera] for camera in targets}, targets, {0, 1}) == targets
    assert (
        assign_cameras(
            {camera: 0.003 - 0.002 * targets[camera] for camera in targets}, targets, {0, 1}, min_imbalance=0.07
        )
        == targets
    )


@given(st.lists(st.floats(0, 10), min_size=1), st.floats(0.1, 50))
def test_fair_share_allocates_minimum_of_demand_and_capacity(demands, capacity):
    limit = compute_fair_share(demands, capacity)
    assert sum(min(demand, limit) for demand in demands) == pytest.approx(min(capacity, sum(demands)))


def test_spreading_one_workers_cameras_reads_few_costs_per_camera():
    class CountingCosts(dict):
        read_count = 0

        def __getitem__(self, camera):
            self.read_count += 1
            return super().__getitem__(camera)

    costs = CountingCosts({camera: 1 + camera % 7 for camera in range(2000)})
    targets = assign_cameras(costs, dict.fromkeys(costs, 0), set(range(20)))
    assert costs.read_count < 50 * len(costs)  # a scan for each move would read about 3,000
    assert max(sum_loads(targets, costs).values()) < 1.15 * sum(costs.values()) / 20
