"""Sticky load balancing of cameras across workers, and max-min fair allocation."""

import heapq
import math
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Mapping

LOAD_TOLERANCE = 0.15  # cameras move once a load is this fraction above the mean, or twice this fraction below it
# A camera moves only if its cost is at most this fraction of the two workers' load difference. With a larger value,
# measurement noise can move it back.
MAX_MOVE_FRACTION = 0.6


def assign_cameras(
    costs: Mapping[str, float], owners: Mapping[str, str], workers: Collection[str], min_imbalance: float = 0
) -> dict[str, str]:
    """Return a worker for each camera in `costs`, balancing the load with few changes to `owners`.

    Cameras whose owner is not in `workers` are assigned to the least loaded workers. Other cameras move only from a
    worker above the mean load to one below it, and only if the loads differ by more than `min_imbalance`.
    """
    if not workers:
        return {}
    targets = {camera: owners[camera] for camera in costs if owners.get(camera) in workers}
    cameras_by_worker: dict[str, list[str]] = {worker: [] for worker in sorted(workers)}
    for camera, worker in targets.items():
        cameras_by_worker[worker].append(camera)
    loads = {worker: math.fsum(costs[camera] for camera in cameras) for worker, cameras in cameras_by_worker.items()}

    load_heap = sorted((load, worker) for worker, load in loads.items())
    for camera in sorted(costs.keys() - targets.keys(), key=lambda camera: (-costs[camera], camera)):
        worker = targets[camera] = load_heap[0][1]
        cameras_by_worker[worker].append(camera)
        loads[worker] += costs[camera]
        heapq.heapreplace(load_heap, (loads[worker], worker))

    min_load, mean_load, max_load = min(loads.values()), sum(loads.values()) / len(loads), max(loads.values())
    is_balanced = max_load <= mean_load * (1 + LOAD_TOLERANCE) and min_load >= mean_load * (1 - 2 * LOAD_TOLERANCE)
    if is_balanced or max_load - min_load <= min_imbalance:
        return targets
    sources = sorted((-load, worker) for worker, load in loads.items() if load > mean_load)  # both are heaps
    destinations = sorted((load, worker) for worker, load in loads.items() if load <= mean_load)
    for _, worker in sources:
        cameras_by_worker[worker].sort(key=lambda camera: (costs[camera], camera))
    while sources and destinations:
        (negated_load, source), (destination_load, destination) = heapq.heappop(sources), destinations[0]
        max_cost = (-negated_load - destination_load) * MAX_MOVE_FRACTION
        ideal_cost = min(-negated_load - mean_load, mean_load - destination_load)
        index = _find_nearest_cost(cameras_by_worker[source], costs, ideal_cost, max_cost)
        if index is not None and -negated_load > mean_load:
            camera = cameras_by_worker[source].pop(index)
            targets[camera] = destination
            heapq.heappush(sources, (negated_load + costs[camera], source))
            heapq.heapreplace(destinations, (destination_load + costs[camera], destination))
    return targets


def _find_nearest_cost(cameras: list[str], costs: Mapping[str, float], cost: float, max_cost: float) -> int | None:
    """Return the index in `cameras`, which are sorted by cost, of the positive cost up to `max_cost` nearest `cost`."""
    start, end = (bisect_right(cameras, bound, key=costs.__getitem__) for bound in (0, max_cost))
    above = bisect_left(cameras, cost, start, max(start, end), key=costs.__getitem__)
    candidates = [index for index in (above - 1, above) if start <= index < end]
    return min(candidates, key=lambda index: abs(costs[cameras[index]] - cost), default=None)


def compute_fair_share(demands: Iterable[float], capacity: float) -> float:
    """Return the per-consumer limit of a max-min fair allocation of `capacity` among `demands`."""
    sorted_demands = sorted(demands)
    for index, demand in enumerate(sorted_demands):
        remaining_count = len(sorted_demands) - index
        if demand * remaining_count >= capacity or remaining_count == 1:
            return capacity / remaining_count
        capacity -= demand
    return capacity
