"""The feed's keys, and the inputs of the Lua fragment that appends an event (lua/include/feed_append.lua).

An entry's ID is the server's time of the relay, and never below the previous ID. A query by time is therefore a range
of IDs, widened by the recorded skew between IDs and event times. Three index streams repeat the ID: the camera's,
that of the type and phase, and that of all three. A script that accesses an index must declare its key.
"""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from sammi.event_types import ALARM_TYPES, PREFIXED_INSTANT_TYPES, TYPE_PREFIX
from sammi_services.store import keys
from sammi_services.store.feed.event_filter import get_type_phase
from sammi_services.store.scripts import Constant, load_script

VERSION = 1

META = keys.build_feed_key("meta")  # hash: the `first` cursor ever, the last one `trimmed`, and the `bytes` in use
IDS = keys.build_feed_key("ids")  # hash: event ID -> its cursor, then its end's if it is a start, or else its start's
OPEN = keys.build_feed_key("open")  # hash: episode -> "latest_cursor start_cursor start_id latest_event"
SKEW = keys.build_feed_key("skew")  # hash: hour of event time -> "min max" milliseconds from event time to ID
REVIEWS = keys.build_feed_key("reviews")  # hash: episode -> an operator's review, and its history
QUEUE = keys.build_feed_key("queue")  # sorted set: the cursor of each unreviewed alarm's start, in feed order

KEYS = [keys.FEED, META, IDS, OPEN, SKEW, REVIEWS, QUEUE]  # the first keys of every feed script

HOUR_MS = 3_600_000
EVENT_OVERHEAD_BYTES = 300  # Redis memory per event in addition to its text, with indexes; see benchmarks/feed.py

# For the scripts that append or delete events.
ENTRY_CONSTANTS: dict[str, Constant] = {
    "VERSION": VERSION,
    "HOUR_MS": HOUR_MS,
    "EVENT_OVERHEAD_BYTES": EVENT_OVERHEAD_BYTES,
    "INSTANT_TYPES": PREFIXED_INSTANT_TYPES,
    "ALARM_TYPES": {TYPE_PREFIX + name for name in ALARM_TYPES},
}

_INDEX_PREFIX = keys.build_feed_key("index")


def load_feed_script(name: str, **constants: Constant) -> str:
    """Returns the source of a script that includes lua/include/feed.lua; see `load_script`."""
    return load_script(name, INDEX_PREFIX=_INDEX_PREFIX, **constants)


def parse_event_time(event: Mapping[str, Any]) -> int:
    """Returns the time of the CloudEvent `event`, as Unix time in milliseconds."""
    return round(datetime.fromisoformat(event["time"]).timestamp() * 1000)


def get_episode_field(event: Mapping[str, Any]) -> str:
    """Returns the field of the CloudEvent's episode in OPEN and REVIEWS."""
    return f"{event['data']['camera']} {event['type']} {event['subject']}"


def get_index_key(camera: str, type_phase: str) -> str:
    """Returns the key of an index stream. `type_phase` is "type:phase", and an empty argument matches every value."""
    return f"{_INDEX_PREFIX}:{camera}:{type_phase}"


def get_index_keys(camera: str, event: Mapping[str, Any]) -> list[str]:
    """Returns the keys of the index streams to which the CloudEvent `event` is appended."""
    type_phase = get_type_phase(event)
    return [get_index_key(camera, ""), get_index_key("", type_phase), get_index_key(camera, type_phase)]


def get_camera_index_key(camera: str) -> str:
    """Returns the key of the index of all the camera's events."""
    return get_index_key(camera, "")
