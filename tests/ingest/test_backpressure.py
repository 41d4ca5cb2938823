import pytest

from sammi_services.ingest.backpressure import (
    MAX_FPS,
    Throttle,
    compute_rate_limits,
    compute_stream_byte_limit,
    ramp_limit,
)
from testkit.worker_stats import make_camera_stats, make_worker_stats


def compute_stored_fps(offered, backlog, cost=0.001):
    ingest = make_worker_stats(
        "ingest", {camera: make_camera_stats(offered_fps=rate) for camera, rate in offered.items()}
    )
    detector = make_worker_stats("detector", dict.fromkeys(offered, make_camera_stats(cost=cost)), backlog=backlog)
    limits = compute_rate_limits([ingest, detector], offered)
    return {camera: min(rate, limits[camera]) for camera, rate in offered.items()}


def test_no_rate_limit_while_detector_has_spare_capacity():
    assert set(compute_stored_fps(dict.fromkeys(range(95), 10), backlog=0.1).values()) == {10}
    assert set(compute_stored_fps(dict.fromkeys(range(45), 10), backlog=10).values()) == {10}


def test_rate_limit_falls_as_backlog_grows():
    rates = [compute_stored_fps(dict.fromkeys(range(100), 10), backlog)[0] for backlog in (5, 20, 50, 500)]
    assert rates == pytest.approx([5, 2.5, 1, 1])


def test_fastest_camera_is_limited_first():
    rates = compute_stored_fps(dict.fromkeys(range(80), 10) | {"flood": 5000}, backlog=0.55)
    assert rates.pop("flood") == pytest.approx(200)
    assert set(rates.values()) == {10}


def test_double_load_gives_bounded_lag_and_equal_limits():
    offered, backlogs = dict.fromkeys(range(200), 10), [0.0, 0.0]
    for _ in range(60):  # steps of 0.5 s, using the statistics of the previous step
        rates = compute_stored_fps(offered, backlogs[-2])
        backlogs.append(max(0, backlogs[-1] + 0.5 * (sum(rates.values()) * 0.001 - 1)))
    assert max(backlogs) < 1.5
    assert list(rates.values()) == pytest.approx([5] * 200, rel=0.05)


def test_lag_is_bounded_with_stats_delayed_by_two_seconds():
    offered, backlogs, limit = dict.fromkeys(range(200), 10), [0.0] * 4, MAX_FPS
    for _ in range(200):
        limit = ramp_limit(limit, compute_stored_fps(offered, backlogs[-4])[0], 0.5)
        backlogs.append(max(0, backlogs[-1] + 0.5 * (200 * limit * 0.001 - 1)))
    assert max(backlogs[20:]) < 1.2


@pytest.mark.parametrize("byte_rates", [[6e5] * 100, [6e4] * 99 + [1e8], [1e3] * 10, []])
def test_stream_byte_limits_fit_memory_budget(byte_rates):
    ingest = make_worker_stats(
        "ingest", {camera: make_camera_stats(bytes_per_second=byte_rate) for camera, byte_rate in enumerate(byte_rates)}
    )
    max_bytes = compute_stream_byte_limit([ingest], 100, 2 << 30)
    assert max_bytes >= (2 << 30) / 100 * 0.999
    assert (
        sum(min(byte_rate * 300, max_bytes) for byte_rate in byte_rates) + (100 - len(byte_rates)) * max_bytes
        <= (2 << 30) * 1.001
    )


def test_throttle_limits_rate_during_write_overload_and_recovers():
    throttle, offered, pending_count, delays, rates = Throttle(), [10.0] * 100, 0.0, [], []
    for step in range(1, 600):  # steps of 0.1 s; for 40 s the capacity is half the offered rate
        capacity_fps = 500 if step < 400 else 5000
        rates.append(min(throttle.compute_rate_limit(offered), 10))
        pending_count += rates[-1] * len(offered) / 10
        delays.append(pending_count / capacity_fps)
        stored_count = min(pending_count, capacity_fps / 10)
        pending_count -= stored_count
        throttle.record_write(step / 10, stored_count, delays[-1])
    assert max(delays) < 1
    assert min(rates) > 3
    assert sum(rates[100:400]) / 300 == pytest.approx(5, rel=0.1)
    assert throttle.compute_rate_limit(offered) == MAX_FPS


def test_throttle_ignores_single_late_write():
    throttle = Throttle()
    for now, frame_count, delay in [(1, 10, 0.02), (6, 10, 5), (6.1, 400, 0.1)]:
        throttle.record_write(now, frame_count, delay)
        assert throttle.compute_rate_limit([10] * 10) == MAX_FPS
