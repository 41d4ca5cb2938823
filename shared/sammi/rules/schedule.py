"""Applies `disabled`, `snoozed_until` and `schedules` to the start of an event."""

from datetime import datetime
from zoneinfo import ZoneInfo

from sammi.config.rules import WEEKDAYS, RuleSettings, Schedule
from sammi.event_types import EventType


def find_disarming_setting(
    settings: RuleSettings, event_type: EventType, shape_name: str | None, timestamp: float
) -> str | None:
    """Return the name of the setting that prevents an event from starting at `timestamp`, or None if it may start.

    `timestamp` is in Unix seconds. `shape_name` is the event's zone or line, if any.
    """
    if event_type in settings.disabled:
        return "disabled"
    timezone = ZoneInfo(settings.timezone)
    if (snooze_end := settings.snoozed_until) and timestamp < snooze_end.replace(
        tzinfo=snooze_end.tzinfo or timezone
    ).timestamp():
        return "snoozed_until"
    windows = [
        window
        for window in settings.schedules
        if event_type in window.events and (not window.names or shape_name in window.names)
    ]
    is_armed = not windows or any(
        _is_window_open(window, datetime.fromtimestamp(timestamp, timezone)) for window in windows
    )
    return None if is_armed else "schedules"


def _is_window_open(window: Schedule, local_time: datetime) -> bool:
    time = f"{local_time.hour:02}:{local_time.minute:02}"
    opened_today = WEEKDAYS[local_time.weekday()] in window.days and time >= window.start
    if window.start < window.end:
        return opened_today and time < window.end
    return opened_today or (WEEKDAYS[local_time.weekday() - 1] in window.days and time < window.end)
