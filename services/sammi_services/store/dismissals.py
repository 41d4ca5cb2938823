"""Operators' requests to dismiss alarms, queued for the camera's events worker."""

import json
from typing import NamedTuple

from sammi_services.store import keys
from sammi_services.store.connection import Store

VERSION = 1
DISMISSALS = keys.build_site_key("dismissals")  # hash: "camera subject" -> the request


class Dismissal(NamedTuple):
    camera: str
    subject: str
    timestamp: float  # of the request


async def request_dismissal(store: Store, dismissal: Dismissal) -> None:
    """Does nothing if the alarm's dismissal is already requested."""
    record = json.dumps({"version": VERSION, **dismissal._asdict()})
    await store.durable.call("HSETNX", DISMISSALS, _get_field(dismissal), record)


async def read_dismissals(store: Store) -> list[Dismissal]:
    """Returns the requests that this release can read."""
    records = map(json.loads, await store.durable.call("HVALS", DISMISSALS))
    return [Dismissal(*map(record.get, Dismissal._fields)) for record in records if record["version"] <= VERSION]


async def delete_dismissals(store: Store, dismissals: list[Dismissal]) -> None:
    if dismissals:
        await store.durable.call("HDEL", DISMISSALS, *map(_get_field, dismissals))


def _get_field(dismissal: Dismissal) -> str:
    return f"{dismissal.camera} {dismissal.subject}"
