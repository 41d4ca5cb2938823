"""Formatting of Unix timestamps."""

from datetime import UTC, datetime


def format_timestamp(timestamp: float) -> str:
    """Return `timestamp`, in Unix seconds, as RFC 3339 in UTC with millisecond precision."""
    utc_time = datetime.fromtimestamp(round(timestamp, 3), UTC)
    return utc_time.isoformat(timespec="milliseconds").replace("+00:00", "Z")
