"""Re-indexes evidence files that have no record, as after a Redis restore, so that retention and the API cover them."""

import json
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from itertools import batched
from typing import get_args

import structlog

from sammi_services.evidence import holds, retention
from sammi_services.evidence.storage import EvidenceStorage, StorageError, open_storage
from sammi_services.jobs.evidence.tasks import Outcome, parse_stored_files
from sammi_services.store.connection import Store
from sammi_services.store.evidence import index
from sammi_services.store.evidence.record import (
    EVENT_FILE,
    HOLD_FILE,
    EvidenceFile,
    EvidenceRecord,
    FileName,
    FrameRange,
    get_file_name,
)
from sammi_services.store.evidence.settings import get_evidence_settings

BATCH_SIZE = 500  # directories per index lookup
MIN_AGE_SECONDS = 600  # a more recent alarm may still be indexed by an events worker that replays it

log = structlog.get_logger()


async def reindex_orphans(store: Store) -> Outcome | None:
    """Scans the whole storage. Returns "put_off" if any of it is unusable. Raises RedisUnavailableError."""
    outcome: Outcome | None = None
    try:
        storage = open_storage(get_evidence_settings().evidence_url)
        for directories in batched(storage.list_directories(), BATCH_SIZE, strict=False):
            record_ids = {directory: "/".join(directory.split("/")[::2]) for directory in directories}
            unindexed_ids = await index.find_unindexed_ids(store, list(record_ids.values()))
            for directory in (directory for directory in directories if record_ids[directory] in unindexed_ids):
                try:
                    await _reindex_directory(store, storage, directory)
                except StorageError as error:
                    log.warning("orphaned evidence cannot be indexed", directory=directory, error=str(error))
                    outcome = "put_off"
    except StorageError as error:
        log.warning("the evidence storage cannot be scanned", error=str(error))
        return "put_off"
    return outcome


async def _reindex_directory(store: Store, storage: EvidenceStorage, directory: str) -> None:
    sizes = storage.list_files(directory)
    if EVENT_FILE not in sizes:  # an interrupted write left these files, or only deleted object versions remain
        camera, day, _ = directory.split("/")
        if _is_day_expired(day, await retention.read_cutoff(store, get_evidence_settings(), camera)):
            storage.delete_files(directory)
        return
    record = _rebuild_record(storage, directory, sizes)
    if not record or time.time() - record.time / 1000 < MIN_AGE_SECONDS:
        return
    if HOLD_FILE in sizes and (held := holds.read_held_incident(record)):
        record.hold = held.hold
    if await index.restore_record(store, record):
        log.info("orphaned evidence was indexed", camera=record.camera, subject=record.subject)
        if EVENT_FILE not in storage.list_files(directory):  # it was deleted during the scan
            await retention.delete_evidence(store, storage, await index.read_record(store, record.id))


def _is_day_expired(day: str, cutoff_ms: float) -> bool:
    try:
        day_end = datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp() + 86400
    except ValueError:
        return False
    return day_end * 1000 < cutoff_ms


def _rebuild_record(storage: EvidenceStorage, directory: str, sizes: dict[str, int]) -> EvidenceRecord | None:
    """Returns None unless the directory's EVENT_FILE is a SAMMI event that belongs at this path."""
    with ExitStack() as cleanup:
        try:
            path = storage.fetch_file(directory, EVENT_FILE, cleanup)
            event = json.loads(path.read_bytes() if path else b"")
            time_ms = round(datetime.fromisoformat(event["time"]).timestamp() * 1000)
            # The names of format 1 have no frame ID, so the event's time is used.
            files = {
                name: EvidenceFile(bytes=sizes[get_file_name(name)], frame=time_ms)
                for name in get_args(FileName)
                if get_file_name(name) in sizes
            } | parse_stored_files(sizes)
            record = EvidenceRecord(
                camera=event["data"]["camera"],
                subject=event["subject"],
                type=event["type"],
                time=time_ms,
                day=event["time"][:10],
                box=event["data"]["box"],
                alarm=FrameRange(time_ms, time_ms, time_ms),
                before=None,
                event=None,
                state="ready" if files else "failed",
                problem="the record was lost from Redis, and was rebuilt from the files",
                files=files,
            )
        except OSError, ValueError, LookupError, TypeError:
            return None
    return record if record.directory == directory and record.type.startswith("sammi.") else None
