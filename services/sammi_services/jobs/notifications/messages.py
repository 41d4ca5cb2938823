"""The text of a notification: one event in full, or a summary that accounts for every event."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from sammi.config.camera import CameraConfig
from sammi.event_types import PROPERTIES_BY_PREFIXED_TYPE
from sammi.render.text import format_duration
from sammi_services.store.feed.notifications import Channel

MAX_LISTED_EVENTS = 5  # with a time and a link each; more would exceed the 2,000 characters of a Discord message
MAX_LISTED_GROUPS = 10  # counts by type and camera

type CloudEvent = Mapping[str, Any]


class Message(NamedTuple):
    title: str
    body: str


class MessageFormatter:
    """`cameras` gives display names and time zones. A deleted camera is shown by its ID, with times in UTC."""

    def __init__(self, channel: Channel, cameras: Mapping[str, CameraConfig]) -> None:
        self._channel, self._cameras = channel, cameras

    def format_events(self, events: Sequence[CloudEvent]) -> Message:
        """Return the message for one or more `events`, oldest first."""
        title, lines = self._format_single(events[0]) if len(events) == 1 else self._format_summary(events)
        if delay := self._channel.escalate_after:
            title = f"Not acknowledged: {title}"
            lines.insert(0, f"Not acknowledged within {format_duration(delay)}.")
        return Message(title, "\n".join(lines))

    def format_notice(self, title: str, text: str) -> Message:
        """Return a message that concerns the channel and no event."""
        return Message(title, f"{text}\n{self._build_link('events')}")

    def _format_single(self, event: CloudEvent) -> tuple[str, list[str]]:
        details = [
            f"{name.capitalize()}: {value}"
            for name in ("zone", "line", "direction", "cause", "reason")
            if (value := event["data"].get(name))
        ]
        title = self._describe_event(event)
        return title, [f"{title}, {self._format_time(event)}", *details, self._build_link(f"events/{event['id']}")]

    def _format_summary(self, events: Sequence[CloudEvent]) -> tuple[str, list[str]]:
        cameras = {event["data"]["camera"] for event in events}
        source = self._get_camera_name(*cameras) if len(cameras) == 1 else f"{len(cameras)} cameras"
        groups: dict[str, list[CloudEvent]] = {}
        for event in events:
            groups.setdefault(self._describe_event(event), []).append(event)
        # The rarest come first, so that a flood from one camera does not hide another's single alarm.
        ranked = sorted(groups.items(), key=lambda item: len(item[1]))
        lines = []
        for index, (description, group) in enumerate(ranked[:MAX_LISTED_GROUPS]):
            count = f"{len(group):,} times, last at " if len(group) > 1 else ""
            lines.append(f"{description}, {count}{self._format_time(group[-1])}")
            if index < MAX_LISTED_EVENTS:
                lines.append(self._build_link(f"events/{group[-1]['id']}"))
        other_counts = Counter(_get_label(event) for _, group in ranked[MAX_LISTED_GROUPS:] for event in group)
        lines += [f"{label}: {count:,} more on other cameras" for label, count in other_counts.items()]
        lines.append(f"All events: {self._build_link('events')}")
        return f"{len(events):,} events on {source}", lines

    def _describe_event(self, event: CloudEvent) -> str:
        return f"{_get_label(event)} on {self._get_camera_name(event['data']['camera'])}"

    def _get_camera_name(self, camera_id: str) -> str:
        camera = self._cameras.get(camera_id)
        return (camera and camera.name) or camera_id

    def _format_time(self, event: CloudEvent) -> str:
        camera = self._cameras.get(event["data"]["camera"])
        local_time = datetime.fromisoformat(event["time"]).astimezone(ZoneInfo(camera.timezone if camera else "UTC"))
        return f"{local_time:%Y-%m-%d %H:%M:%S %Z}"

    def _build_link(self, path: str) -> str:
        return f"{self._channel.dashboard_url}/#/{path}"


def select_pictured_event(events: Sequence[CloudEvent]) -> CloudEvent:
    """Return the event that a summary lists first: the last one of the rarest camera, type and phase."""
    keys = [(event["data"]["camera"], _get_label(event)) for event in events]
    counts = Counter(keys)
    return dict(zip(keys, events, strict=True))[min(counts, key=counts.__getitem__)]


def _get_label(event: CloudEvent) -> str:
    label = PROPERTIES_BY_PREFIXED_TYPE[event["type"]].label
    return label + {"update": " (updated)", "end": " (ended)"}.get(event["data"]["phase"], "")
