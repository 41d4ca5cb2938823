"""The most recent interruptions of each camera's frames."""

import json

from pydantic import BaseModel, Field

from sammi.timestamps import format_timestamp
from sammi_services.store import keys
from sammi_services.store.connection import Command, Store
from sammi_services.store.versioning import parse_versioned_json

VERSION = 1
MAX_STORED_GAPS = 100  # per camera; older ones are deleted


class Gap(BaseModel):
    since: str = Field(description="The time of the last frame before it.")
    until: str = Field(description="The time of the first frame after it.")
    reason: str


def build_gap_writes(camera: str, since: float, until: float, reason: str) -> list[Command]:
    """Returns the writes that record a gap in the camera's commit. `since` and `until` are Unix times in seconds."""
    gap = Gap(since=format_timestamp(since), until=format_timestamp(until), reason=reason)
    key, record = keys.get_gaps_key(camera), json.dumps({"version": VERSION, **gap.model_dump()})
    return [("LPUSH", key, record), ("LTRIM", key, 0, MAX_STORED_GAPS - 1)]


async def read_gaps(store: Store, camera: str) -> list[Gap]:
    """Returns the camera's gaps, newest first. Raises NewerFormatError."""
    records = await store.durable.call("LRANGE", keys.get_gaps_key(camera), 0, -1)
    return [Gap.model_validate(parse_versioned_json("gap", record, VERSION)) for record in records]
