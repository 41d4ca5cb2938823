"""The explanations of every stationary thing in view at the moment of each recent alarm."""

from collections.abc import Container
from typing import Any, NamedTuple

from sammi.serialization import deserialize_state, serialize_state
from sammi_services.store import keys
from sammi_services.store.connection import Command, Store

RECORD_TYPE, VERSION = "explain", 2  # version 1 has no `time`
MAX_RECORDS = 500  # per camera; older ones are deleted
TTL_SECONDS = 90 * 86400  # from the camera's last alarm
_PAGE_SIZE = 50  # records per read


class AlarmExplanations(NamedTuple):
    width: int
    height: int
    explanations: list[dict[str, Any]]  # each an `Explanation`
    appearance: bytes | None  # of the alarm's own candidate
    time: int | None = None  # of the alarm, in Unix milliseconds


def build_explanation_writes(camera: str, subject: str, record: AlarmExplanations) -> list[Command]:
    """Returns the writes that store `record` in the camera's commit."""
    key, data = _get_key(camera), serialize_state(RECORD_TYPE, VERSION, record._asdict())
    return [
        ("LPUSH", key, f"{subject} ".encode() + data),
        ("LTRIM", key, 0, MAX_RECORDS - 1),
        ("EXPIRE", key, TTL_SECONDS),
    ]


async def read_explanations(store: Store, camera: str, subject: str) -> AlarmExplanations | None:
    """Returns the record of the alarm `subject`, or None if it is not retained. Raises NewerFormatError."""
    prefix = f"{subject} ".encode()
    for start in range(0, MAX_RECORDS, _PAGE_SIZE):
        records = await store.durable.call("LRANGE", _get_key(camera), start, start + _PAGE_SIZE - 1)
        for record in records:
            if record.startswith(prefix):
                return _parse_record(record)
        if len(records) < _PAGE_SIZE:
            break
    return None


async def erase_explanations(store: Store, camera: str, subjects: Container[str]) -> None:
    """Deletes the records of the alarms in `subjects`."""
    records = await store.durable.call("LRANGE", _get_key(camera), 0, -1)
    await _delete_records(store, camera, [record for record in records if _parse_subject(record) in subjects])


async def erase_explanations_in_period(
    store: Store, camera: str, since: int, until: int, held_subjects: Container[str]
) -> None:
    """Deletes the records from `since` to before `until`, in milliseconds, also those whose events have expired."""
    erased = []
    for offset in range(0, MAX_RECORDS, _PAGE_SIZE):  # from the oldest
        records = await store.durable.call("LRANGE", _get_key(camera), -offset - _PAGE_SIZE, -offset - 1)
        times = {record: time_ms for record in records if (time_ms := _parse_record(record).time) is not None}
        erased += [record for record, time_ms in times.items() if since <= time_ms < until]
        if len(records) < _PAGE_SIZE or max(times.values(), default=0) >= until:
            break
    await _delete_records(store, camera, [record for record in erased if _parse_subject(record) not in held_subjects])


async def _delete_records(store: Store, camera: str, records: list[bytes]) -> None:
    await store.durable.run([("LREM", _get_key(camera), 0, record) for record in records], timeout=30)


def _parse_subject(record: bytes) -> str:
    return record.partition(b" ")[0].decode()


def _parse_record(record: bytes) -> AlarmExplanations:
    return AlarmExplanations(**deserialize_state(RECORD_TYPE, VERSION, record.partition(b" ")[2]))


def _get_key(camera: str) -> str:
    return keys.build_camera_key(camera, "explanations")
