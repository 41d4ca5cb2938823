"""The index of evidence records, with their task schedule and storage usage.

A record is staged in its camera's fenced commit, together with its event, and then moved to the index. Its task
stays scheduled until it is recorded as complete, so an interrupted job runs again. The index is in one hash slot.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, get_args

import structlog
from prometheus_client import Counter

from sammi_services.store import keys
from sammi_services.store.connection import Command, Store, build_script_command, parse_hash
from sammi_services.store.evidence.record import EvidenceRecord, Hold
from sammi_services.store.scripts import load_script

MAX_PENDING = 256  # records per camera; reached only while no jobs worker runs, when frames cannot be retained anyway
RETRY_SECONDS, MAX_RETRY_SECONDS = 20, 600  # the retry delay grows by the first with each attempt, up to the second
# No task is scheduled this far ahead, so a later score means that the clock has stepped back, and the task is due.
_MAX_SCHEDULE_AHEAD_MS = 2000 * MAX_RETRY_SECONDS

# Stored in key names and jobs. The first creates the snapshots and crops, and the last may repeat.
Stage = Literal["pictures", "clip", "story"]

RECORDS = keys.build_evidence_key("cases")  # hash: record ID -> record
TIMES = keys.build_evidence_key("times")  # sorted set: record ID, by its time
SIZES = keys.build_evidence_key("sizes")  # sorted set: camera, by the bytes of its evidence
TOTAL = keys.build_evidence_key("total")  # string: the bytes of all evidence
DUE = {stage: keys.build_evidence_key(f"due:{stage}") for stage in get_args(Stage)}  # record ID, by due time
ATTEMPT_COUNTS = keys.build_evidence_key("tries")  # hash: record ID -> claims of its current stage
STORY_ATTEMPT_COUNTS = keys.build_evidence_key("tries:story")  # the same for the stage `story`
HOLDS = keys.build_evidence_key("holds")  # set: the IDs of the records that have a hold
_SCAN_TIMER = keys.build_evidence_key("scan")  # string: expires when the next scan for orphaned files is due

_ADD_SCRIPT = load_script("evidence/add_record", MAX_PENDING=MAX_PENDING)
_RESTORE_SCRIPT = load_script("evidence/restore_record")
_UPDATE_SCRIPT = load_script("evidence/update_record")
_DELETE_SCRIPT = load_script("evidence/delete_record")
_LIST_DUE_SCRIPT = load_script("evidence/list_due_tasks", MAX_SCHEDULE_AHEAD_MS=_MAX_SCHEDULE_AHEAD_MS)
_CLAIM_SCRIPT = load_script(
    "evidence/claim_task",
    MAX_SCHEDULE_AHEAD_MS=_MAX_SCHEDULE_AHEAD_MS,
    RETRY_SECONDS=RETRY_SECONDS,
    MAX_RETRY_SECONDS=MAX_RETRY_SECONDS,
)
_RENEW_CLAIM_SCRIPT = load_script("evidence/renew_claim", RETRY_SECONDS=RETRY_SECONDS)

DROPPED_RECORDS = Counter("sammi_evidence_dropped", "Alarms that got no evidence because too many were pending")

log = structlog.get_logger()


class Task(NamedTuple):
    record_id: str
    stage: Stage

    @property
    def camera(self) -> str:
        return self.record_id.partition("/")[0]


class VersionedRecord(NamedTuple):
    record: EvidenceRecord
    encoded: bytes  # as read; the expected value of a compare-and-set


class Usage(NamedTuple):
    record_count: int
    pending_count: int
    total_bytes: int
    oldest_time: int | None  # of the oldest record, in milliseconds


def build_record_write(record: EvidenceRecord) -> Command:
    """Returns the write that stages a new `record` in its camera's commit."""
    return ("HSET", _get_staging_key(record.camera), record.subject, record.model_dump_json())


async def index_records(store: Store, camera: str) -> None:
    """Moves the camera's staged records to the index. It is idempotent, and any worker may call it."""
    if not (staged := parse_hash(await store.durable.call("HGETALL", _get_staging_key(camera)))):
        return
    commands = []
    for encoded in staged.values():
        record = EvidenceRecord.parse(encoded)
        commands.append(_build_record_command(_ADD_SCRIPT, record, encoded, record.time, record.size))
    # The staged copies may be on another shard, and are the only source from which a lost write can be repeated.
    if dropped_count := (await store.durable.run(commands, replicate=True)).count(0):
        DROPPED_RECORDS.inc(dropped_count)
        log.warning(f"evidence is dropped, as {MAX_PENDING} records are pending; check `sammi jobs`", camera=camera)
    await store.durable.call("HDEL", _get_staging_key(camera), *staged)


async def find_record(store: Store, camera: str, subject: str) -> EvidenceRecord | None:
    """Returns the indexed or staged record, or None. A record exists as soon as its event is in the feed."""
    # The staged record is read first, because it may move to the index between the two reads.
    staged = await store.durable.call("HGET", _get_staging_key(camera), subject)
    encoded = await store.durable.call("HGET", RECORDS, f"{camera}/{subject}") or staged
    return EvidenceRecord.parse(encoded) if encoded else None


async def read_record(store: Store, record_id: str) -> VersionedRecord | None:
    """Returns the indexed record, or None. Raises NewerFormatError."""
    encoded = await store.durable.call("HGET", RECORDS, record_id)
    return VersionedRecord(EvidenceRecord.parse(encoded), encoded) if encoded else None


async def list_records(store: Store, camera: str, until: int | None, count: int) -> list[EvidenceRecord]:
    """Returns `count` records from before `until`, in milliseconds, newest first.

    Records with the same time are returned together, so there may be more than `count`.
    """
    key, max_score = get_camera_times_key(camera), "+inf" if until is None else f"({until}"
    last = await store.durable.call("ZREVRANGEBYSCORE", key, max_score, "-inf", "WITHSCORES", "LIMIT", count - 1, 1)
    subjects = await store.durable.call("ZREVRANGEBYSCORE", key, max_score, last[1] if last else "-inf")
    if not subjects:
        return []
    replies = await store.durable.call("HMGET", RECORDS, *(f"{camera}/{subject.decode()}" for subject in subjects))
    return [EvidenceRecord.parse(encoded) for encoded in replies if encoded]


async def read_pending_subjects(store: Store, camera: str) -> set[str]:
    """Returns the subjects of the camera's records that still need their pinned frames."""
    return {subject.decode() for subject in await store.durable.call("SMEMBERS", _get_pending_key(camera))}


async def list_due_tasks(store: Store) -> list[Task]:
    """Returns the due tasks: snapshots, then clips, then stories, and within each stage in order of due time."""
    stages: Sequence[Stage] = get_args(Stage)
    replies = await store.durable.run([build_script_command(_LIST_DUE_SCRIPT, [DUE[stage]]) for stage in stages])
    return [Task(record_id.decode(), stage) for stage, ids in zip(stages, replies, strict=True) for record_id in ids]


async def claim_task(store: Store, task: Task) -> bool:
    """Returns whether `task` was still due. It becomes due again unless it is completed or its claim is renewed."""
    script_keys = [DUE[task.stage], STORY_ATTEMPT_COUNTS if task.stage == "story" else ATTEMPT_COUNTS]
    return bool(await store.durable.call_script(_CLAIM_SCRIPT, script_keys, task.record_id))


async def renew_claim(store: Store, task: Task) -> None:
    """Prevents `task` from becoming due for the next RETRY_SECONDS."""
    await store.durable.call_script(_RENEW_CLAIM_SCRIPT, [DUE[task.stage]], task.record_id)


async def read_attempt_count(store: Store, record_id: str) -> int:
    """Returns how often the record's current stage has been claimed."""
    return int(await store.durable.call("HGET", ATTEMPT_COUNTS, record_id) or 0)


async def claim_orphan_scan(store: Store, interval_seconds: int) -> bool:
    """Returns True to one caller per `interval_seconds`, and immediately after Redis has lost its data."""
    if await store.durable.call("TTL", _SCAN_TIMER) > interval_seconds:
        await store.durable.call("DEL", _SCAN_TIMER)
    return bool(await store.durable.call("SET", _SCAN_TIMER, 1, "NX", "EX", interval_seconds))


async def find_unindexed_ids(store: Store, record_ids: Sequence[str]) -> set[str]:
    """Returns those of `record_ids` that have no record."""
    replies = await store.durable.run([("HEXISTS", RECORDS, record_id) for record_id in record_ids])
    return {record_id for record_id, exists in zip(record_ids, replies, strict=True) if not exists}


async def restore_record(store: Store, record: EvidenceRecord) -> bool:
    """Indexes a completed `record`. Returns False, and changes nothing, if its ID is already indexed."""
    command = _build_record_command(_RESTORE_SCRIPT, record, record.model_dump_json(), record.time, record.size)
    return bool(await store.durable.call(*command))


async def update_record(
    store: Store, expected: VersionedRecord, record: EvidenceRecord, clip_delay_ms: int | None = None
) -> bool:
    """Stores `record`. Returns False, and changes nothing, if the stored record is not `expected`.

    `clip_delay_ms` completes the snapshot stage, and schedules the clip stage after that delay.
    """
    next_task = "none" if record.state != "pending" else "same" if clip_delay_ms is None else "clip"
    added_bytes = record.size - expected.record.size
    arguments = (expected.encoded, record.model_dump_json(), added_bytes, next_task, clip_delay_ms or 0)
    return bool(await store.durable.call(*_build_record_command(_UPDATE_SCRIPT, record, *arguments)))


async def delete_record(store: Store, expected: VersionedRecord) -> bool:
    """Deletes a record. Returns False, and changes nothing, if the stored record is not `expected`."""
    command = _build_record_command(_DELETE_SCRIPT, expected.record, expected.encoded, -expected.record.size)
    return bool(await store.durable.call(*command))


async def read_usage(store: Store) -> Usage:
    """Returns the totals over all cameras."""
    reads: list[Command] = [("HLEN", RECORDS), ("GET", TOTAL), ("ZRANGE", TIMES, 0, 0, "WITHSCORES")]
    reads += [("ZCARD", DUE["pictures"]), ("ZCARD", DUE["clip"])]
    record_count, total_bytes, oldest, *task_counts = await store.durable.run(reads)
    return Usage(record_count, sum(task_counts), int(total_bytes or 0), int(oldest[1]) if oldest else None)


async def list_evictable_cameras(store: Store) -> list[str]:
    """Returns the cameras that have a record without a hold."""
    return [camera.decode() for camera in await store.durable.call("ZRANGE", SIZES, 0, -1)]


async def list_ids_in_periods(store: Store, periods: Mapping[str, tuple[float, float]]) -> list[str]:
    """Returns the IDs of each camera's records from its period's start to before its end, both in milliseconds."""
    reads: list[Command] = [
        ("ZRANGEBYSCORE", get_camera_times_key(camera), since, f"({until}")
        for camera, (since, until) in periods.items()
    ]
    replies = await store.durable.run(reads, timeout=30)
    return [
        f"{camera}/{subject.decode()}"
        for camera, subjects in zip(periods, replies, strict=True)
        for subject in subjects
    ]


async def find_eviction_candidate(store: Store) -> VersionedRecord | None:
    """Returns the oldest unheld record of the camera that uses the most bytes, so that none evicts a smaller one's."""
    for camera in map(bytes.decode, await store.durable.call("ZRANGE", SIZES, -1, -1)):
        rank = 0
        while subjects := await store.durable.call("ZRANGE", get_camera_times_key(camera), rank, rank):
            versioned = await read_record(store, f"{camera}/{subjects[0].decode()}")
            if versioned and not versioned.record.hold:
                return versioned
            rank += 1
    return None


async def list_held_records(store: Store, camera: str | None = None) -> list[EvidenceRecord]:
    """Returns the held records of `camera`, or of all cameras, newest first."""
    prefix = f"{camera}/".encode() if camera else b""
    record_ids = [member for member in await store.durable.call("SMEMBERS", HOLDS) if member.startswith(prefix)]
    replies = await store.durable.call("HMGET", RECORDS, *record_ids) if record_ids else []
    records = (EvidenceRecord.parse(encoded) for encoded in replies if encoded)
    return sorted((record for record in records if record.hold), key=lambda record: -record.time)


async def set_hold(store: Store, record_id: str, hold: Hold | None) -> EvidenceRecord | None:
    """Places `hold` on an indexed record, or releases it for None. Returns the record, or None if there is none.

    A record whose deletion has started counts as absent, because its files may already be deleted.
    """
    while (versioned := await read_record(store, record_id)) and not versioned.record.is_deleting:
        if await update_record(store, versioned, record := versioned.record.model_copy(update={"hold": hold})):
            return record
    return None


def _build_record_command(source: str, record: EvidenceRecord, *arguments: object) -> Command:
    script_keys = [RECORDS, TIMES, SIZES, TOTAL, DUE["pictures"], DUE["clip"], ATTEMPT_COUNTS]
    script_keys += [get_camera_times_key(record.camera), _get_pending_key(record.camera), HOLDS]
    return build_script_command(source, script_keys, record.camera, record.subject, *arguments)


def _get_staging_key(camera: str) -> str:
    """Hash: subject -> its committed record, until that is indexed."""
    return keys.build_camera_key(camera, "evidence:opened")


def get_camera_times_key(camera: str) -> str:
    """Sorted set: subject, by its record's time."""
    return keys.build_evidence_key(f"times:{camera}")


def _get_pending_key(camera: str) -> str:
    """Set: the subjects of records that have a scheduled task."""
    return keys.build_evidence_key(f"pending:{camera}")
