"""The audit log: a stream to which entries are only appended, and from which only retention deletes.

The scripts that edit cameras append their own entries, which contain the record of the settings history.
"""

import hashlib
import json
from collections.abc import Callable, Sequence
from typing import NamedTuple

from pydantic import BaseModel, Field

from sammi.timestamps import format_timestamp
from sammi_services.runtime.settings import EnvironmentSettings
from sammi_services.store import keys
from sammi_services.store.connection import Store, parse_hash
from sammi_services.store.retention_clock import read_retention_time
from sammi_services.store.scripts import load_script
from sammi_services.store.setting_differences import SettingDifference, redact_differences
from sammi_services.store.settings_history import parse_change
from sammi_services.store.versioning import parse_versioned_json

VERSION = 1
DEDUPLICATION_SECONDS = 600  # a repetition within this time is not recorded, for the entries that ask for that
READ_SIZE = 500  # entries per read from Redis
MAX_READS_PER_PAGE = 10  # bounds the work for a rare filter

_APPEND_ONCE_SCRIPT = load_script("audit/append_once", DEDUPLICATION_SECONDS=DEDUPLICATION_SECONDS)


class AuditSettings(EnvironmentSettings):
    audit_days: float = Field(365, gt=0, le=36500)
    audit_entries: int = Field(1_000_000, ge=1)


class AuditEntry(BaseModel):
    id: str = Field(description="Also the `cursor` of the entries before it.")
    at: str
    actor: str = Field(description="The name of a token or a user, or `(config file)`.")
    action: str = Field(description="Such as `camera.changed` or `evidence.viewed`.")
    target: str = Field(description="A path under /v1, such as `tokens/night-desk`.")
    camera: str | None
    differences: list[SettingDifference]


class AuditPage(NamedTuple):
    entries: list[AuditEntry]  # newest first
    next_cursor: str | None  # None after the oldest entry


async def append_entry(
    store: Store,
    actor: str,
    action: str,
    target: str,
    camera: str | None = None,
    differences: Sequence[SettingDifference] = (),
    *,
    deduplicate: bool = False,
) -> None:
    """Records an action. `differences` must contain no secret. Raises RedisUnavailableError."""
    fields = {"actor": actor, "action": action, "target": target, "camera": camera}
    record = json.dumps({"version": VERSION, **fields, "differences": [item.model_dump() for item in differences]})
    if deduplicate:
        marker_key = keys.build_site_key(f"audit:recent:{hashlib.sha256(record.encode()).hexdigest()}")
        await store.durable.call_script(_APPEND_ONCE_SCRIPT, [keys.AUDIT, marker_key], record)
    else:
        await store.durable.call("XADD", keys.AUDIT, "*", "record", record)


async def read_entries(
    store: Store,
    is_selected: Callable[[AuditEntry], bool],
    limit: int,
    cursor: str | None = None,
    since_ms: int | None = None,
    until_ms: int | None = None,
) -> AuditPage:
    """Returns up to `limit` selected entries before `cursor`, from `since_ms` up to but not including `until_ms`.

    The work is bounded, so a page that has a `next_cursor` can be short or empty. Raises NewerFormatError.
    """
    entries: list[AuditEntry] = []
    if cursor == "0-0" or (until_ms is not None and until_ms <= 0):
        return AuditPage(entries, None)
    for _ in range(MAX_READS_PER_PAGE):
        end = f"({cursor}" if cursor else "+" if until_ms is None else until_ms - 1
        batch = await store.durable.call("XREVRANGE", keys.AUDIT, end, max(since_ms or 0, 0), "COUNT", READ_SIZE)
        for entry_id, fields in batch:
            if is_selected(entry := _parse_entry(entry_id.decode(), parse_hash(fields))):
                if len(entries) == limit:
                    return AuditPage(entries, cursor)
                entries.append(entry)
            cursor = entry.id
        if len(batch) < READ_SIZE:
            return AuditPage(entries, None)
    return AuditPage(entries, cursor)


async def trim_audit_log(store: Store, settings: AuditSettings) -> None:
    """Deletes the entries that exceed the age or the count in `settings`. Replicas may call this concurrently."""
    min_time_ms = max(await read_retention_time(store) - round(settings.audit_days * 86_400_000), 0)
    await store.durable.run(
        [("XTRIM", keys.AUDIT, "MINID", min_time_ms), ("XTRIM", keys.AUDIT, "MAXLEN", settings.audit_entries)]
    )


def _parse_entry(entry_id: str, fields: dict[str, bytes]) -> AuditEntry:
    time_ms = int(entry_id.partition("-")[0])
    at = format_timestamp(time_ms / 1000)
    if "record" in fields:
        return AuditEntry(id=entry_id, at=at, **parse_versioned_json("audit entry", fields["record"], VERSION))
    camera, change = fields["camera"].decode(), parse_change(0, time_ms, fields["change"])
    return AuditEntry(
        id=entry_id,
        at=at,
        actor=change.author,
        action=fields["action"].decode(),
        target=f"cameras/{camera}",
        camera=camera,
        differences=redact_differences(change.list_differences()),
    )
