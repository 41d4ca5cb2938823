"""Divides a time range into buckets that are aligned to a local clock and calendar."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

Interval = Literal["1m", "5m", "15m", "30m", "1h", "2h", "3h", "4h", "6h", "12h", "1d", "1w", "1mo", "1y"]

_MINUTES_PER_UNIT = {"m": 1, "h": 60, "d": 1440, "w": 7 * 1440, "mo": 30 * 1440, "y": 365 * 1440}
# Local time is not monotonic around a change of UTC offset, so edges are searched for this far outside the range.
_SEARCH_MARGIN = timedelta(hours=3)


def get_nominal_duration(interval: Interval) -> timedelta:
    """Return the duration of `interval`, with 24 hours per day, 30 days per month and 365 days per year."""
    unit = interval.lstrip("0123456789")
    return timedelta(minutes=int(interval.removesuffix(unit)) * _MINUTES_PER_UNIT[unit])


def compute_bucket_edges(since_ms: int, until_ms: int, interval: Interval, zone: ZoneInfo) -> list[int]:
    """Return the sorted edges, in milliseconds since 1970, of the complete buckets that cover the range.

    When the UTC offset decreases, repeated local times form separate buckets if `interval` is at most an hour.
    A longer bucket is extended instead.
    """
    splits_repeated_times = get_nominal_duration(interval) <= timedelta(hours=1)
    first, last = (datetime.fromtimestamp(bound / 1000, zone).replace(tzinfo=None) for bound in (since_ms, until_ms))
    edges = set()
    for local_time in _iterate_local_edges(first - _SEARCH_MARGIN, last + _SEARCH_MARGIN, interval):
        edge_ms = round(local_time.replace(tzinfo=zone).timestamp()) * 1000
        edges.add(edge_ms)
        if splits_repeated_times:  # fold=1 is later for a repeated local time, and earlier for a skipped one
            edges.add(max(edge_ms, round(local_time.replace(tzinfo=zone, fold=1).timestamp()) * 1000))
    start_ms = max(edge for edge in edges if edge <= since_ms)
    end_ms = min(edge for edge in edges if edge >= until_ms)
    return sorted(edge for edge in edges if start_ms <= edge <= end_ms)


def _iterate_local_edges(first: datetime, last: datetime, interval: Interval) -> Iterator[datetime]:
    edge, step = first.replace(hour=0, minute=0, second=0, microsecond=0), get_nominal_duration(interval)
    match interval:
        case "1y":
            edge = edge.replace(month=1, day=1)
        case "1mo":
            edge = edge.replace(day=1)
        case "1w":
            edge -= timedelta(days=edge.weekday())
        case _:
            edge += (first - edge) // step * step
    yield edge
    while edge < last:
        # The nominal duration plus three days always ends in the first week of the next month or year.
        edge = (edge + step + timedelta(days=3)).replace(day=1) if interval in ("1mo", "1y") else edge + step
        yield edge
