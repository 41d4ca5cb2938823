"""Relays committed events from the cameras' outboxes to the feed, each exactly once.

An outbox and the feed are in different hash slots, so no script can write both, and a failover can roll back either
one without the other. The relay skips events that the feed already has, so any worker may repeat it.
"""

import json
from collections.abc import Mapping
from typing import Any

from sammi_services.store import keys
from sammi_services.store.connection import Database
from sammi_services.store.feed import append

_RELAY_SCRIPT = append.load_feed_script("feed/relay", **append.ENTRY_CONSTANTS)


class FeedRollbackError(Exception):
    """The feed has lost events of `cameras` that were relayed to it. Nothing was written."""

    def __init__(self, cameras: list[str]) -> None:
        super().__init__(cameras)
        self.cameras = cameras


async def read_outbox(database: Database, camera: str) -> list[Any]:
    """Returns the unparsed entries of the camera's outbox, for `relay_events`."""
    return await database.call("XRANGE", keys.get_outbox_key(camera), "-", "+")


async def erase_outbox_copies(database: Database, camera: str, since: int, until: int) -> None:
    """Deletes the relayed events from `since` to before `until`, in milliseconds, that the feed no longer has.

    The camera's next owner would otherwise relay them again.
    """
    relayed_number = int(await database.call("HGET", keys.RELAYED, camera) or 0)
    entries = await database.call("XRANGE", keys.get_outbox_key(camera), "-", f"{relayed_number}-0")
    events = {entry_id: json.loads(text) for entry_id, (_, text) in entries}
    event_ids = {
        entry_id: event["id"] for entry_id, event in events.items() if since <= append.parse_event_time(event) < until
    }
    cursors = await database.call("HMGET", append.IDS, *event_ids.values()) if event_ids else []
    if erased_ids := [entry_id for entry_id, cursor in zip(event_ids, cursors, strict=True) if not cursor]:
        await database.call("XDEL", keys.get_outbox_key(camera), *erased_ids)


async def relay_events(
    database: Database, outboxes: Mapping[str, list[Any]], expected: Mapping[str, int] | None = None
) -> dict[str, int]:
    """Appends the entries in `outboxes` to the feed, and returns each camera's last outbox number.

    `expected` has the last number relayed earlier, by camera. Raises FeedRollbackError if the feed's is lower.
    """
    last_numbers: dict[str, int] = {}
    index_keys: set[str] = set()
    arguments: list[object] = []
    for camera, entries in outboxes.items():
        for entry_id, (_, text) in entries:
            event = json.loads(text)
            last_numbers[camera] = int(entry_id.removesuffix(b"-0"))
            index_keys.update(append.get_index_keys(camera, event))
            arguments += (camera, last_numbers[camera], append.parse_event_time(event), text)
    if arguments or expected:
        script_keys = [*append.KEYS, keys.RELAYED, *index_keys]
        if cameras := await database.call_script(_RELAY_SCRIPT, script_keys, json.dumps(expected or {}), *arguments):
            raise FeedRollbackError([camera.decode() for camera in cameras])
    return last_numbers
