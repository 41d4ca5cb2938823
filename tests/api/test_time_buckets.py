from datetime import datetime
from itertools import pairwise
from typing import get_args
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sammi_services.api.routes.analytics.time_buckets import Interval, compute_bucket_edges, get_nominal_duration
from sammi_services.store.analytics.settings import MINUTE_MS, QUARTER_HOUR_MS
from sammi_services.store.analytics.time_series import LAYOUTS, ROWS_PER_CHUNK, Chunk, sum_chunks


def compute_bucket_hours(zone, since, until, interval):
    zone = ZoneInfo(zone)
    bounds_ms = (round(datetime.fromisoformat(text).replace(tzinfo=zone).timestamp() * 1000) for text in (since, until))
    return [(end - start) / 3_600_000 for start, end in pairwise(compute_bucket_edges(*bounds_ms, interval, zone))]


@pytest.mark.parametrize(
    ("zone", "since", "until", "interval", "expected_hours"),
    [
        ("Europe/Oslo", "2026-03-28T12", "2026-03-30T12", "1d", [24, 23, 24]),
        ("Europe/Oslo", "2026-10-24T12", "2026-10-26T12", "1d", [24, 25, 24]),
        ("Europe/Oslo", "2026-03-29", "2026-03-30", "1h", [1] * 23),
        ("Europe/Oslo", "2026-10-25", "2026-10-26", "1h", [1] * 25),
        ("Europe/Oslo", "2026-10-25", "2026-10-26", "15m", [0.25] * 100),
        ("Europe/Oslo", "2026-10-25", "2026-10-26", "6h", [7, 6, 6, 6]),
        ("Europe/Oslo", "2026-03-29", "2026-03-29T06", "2h", [2, 1, 2]),
        ("Europe/Oslo", "2026-10-21", "2026-10-27", "1w", [169, 168]),
        ("America/New_York", "2028-02-10", "2028-04-01", "1mo", [29 * 24, 31 * 24 - 1]),
        ("America/St_Johns", "2027-06-01", "2028-01-02", "1y", [365 * 24, 366 * 24]),
        (
            "Australia/Lord_Howe",
            "2026-04-05",
            "2026-04-05T03",
            "1h",
            [1, 1.5, 1],
        ),  # the UTC offset decreases by 30 minutes
        ("Australia/Lord_Howe", "2026-10-04", "2026-10-04T04", "1h", [1, 1, 0.5, 1]),
        ("America/Santiago", "2023-09-02T12", "2023-09-03T12", "1d", [24, 23]),  # midnight is skipped
        ("America/Havana", "2023-11-04T12", "2023-11-05T12", "1d", [24, 25]),  # midnight is repeated
        ("Pacific/Apia", "2011-12-29T12", "2011-12-31T12", "1d", [24, 24]),  # a calendar day is skipped
    ],
)
def test_bucket_durations_follow_local_time(zone, since, until, interval, expected_hours):
    assert compute_bucket_hours(zone, since, until, interval) == expected_hours


@given(
    st.sampled_from(sorted(available_timezones())),
    st.sampled_from(get_args(Interval)),
    st.integers(946_684_800_000, 2_500_000_000_000),
    st.floats(0.001, 200),
)
def test_buckets_cover_range_minimally_and_align_with_stored_rows(zone, interval, since, bucket_count):
    nominal_ms = get_nominal_duration(interval).total_seconds() * 1000
    until = since + round(bucket_count * nominal_ms)
    edges = compute_bucket_edges(since, until, interval, ZoneInfo(zone))
    assert edges[0] <= since < edges[1]
    assert edges[-2] < until <= edges[-1]
    assert all(edge % (MINUTE_MS if nominal_ms < QUARTER_HOUR_MS else QUARTER_HOUR_MS) == 0 for edge in edges)


@given(st.sets(st.integers(0, 4)), st.sets(st.integers(-ROWS_PER_CHUNK, 6 * ROWS_PER_CHUNK), min_size=2))
def test_chunk_sums_match_direct_sums_for_any_edges(chunk_indexes, edge_rows):
    rng, table = np.random.default_rng(0), np.zeros((5, ROWS_PER_CHUNK), LAYOUTS["zone"])
    for chunk_index in chunk_indexes:
        table[chunk_index]["dwell"] = table[chunk_index]["max_dwell"] = rng.integers(0, 1 << 32, ROWS_PER_CHUNK)
    chunks = [
        Chunk(chunk_index * ROWS_PER_CHUNK * MINUTE_MS, table[chunk_index].tobytes())
        for chunk_index in sorted(chunk_indexes)
    ]
    totals = sum_chunks(chunks, "zone", MINUTE_MS, np.array(sorted(edge_rows)) * MINUTE_MS)
    buckets = [
        table.ravel()["dwell"][max(start, 0) : max(end, 0)].tolist() for start, end in pairwise(sorted(edge_rows))
    ]
    assert totals["dwell"].tolist() == [sum(bucket) for bucket in buckets]
    assert totals["max_dwell"].tolist() == [max(bucket, default=0) for bucket in buckets]
