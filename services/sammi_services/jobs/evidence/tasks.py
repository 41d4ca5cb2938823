"""The RQ jobs that create and delete evidence files.

A job may be interrupted, or run twice concurrently. A file's name therefore includes a digest of its content, so no
write replaces different content, and a compare-and-set on the record selects the files that are retained.
"""

import asyncio
import hashlib
import json
import time
from contextlib import suppress
from pathlib import PurePath
from typing import Literal, cast

import structlog

from sammi.render.privacy import Masks
from sammi.stories import Story
from sammi_services.evidence import retention
from sammi_services.evidence.storage import EvidenceStorage, StorageError, open_storage
from sammi_services.jobs.evidence.media import MediaFile, build_clip, build_collection, build_snapshots
from sammi_services.store import keys
from sammi_services.store.connection import RedisUnavailableError, Store
from sammi_services.store.evidence import index, pinned_frames, stories
from sammi_services.store.evidence.index import Stage, Task, VersionedRecord
from sammi_services.store.evidence.record import (
    DIGEST_LENGTH,
    EVENT_FILE,
    MEDIA_FILE_PATTERN,
    EvidenceFile,
    EvidenceRecord,
    FileName,
    get_file_name,
    get_media_type,
)
from sammi_services.store.evidence.settings import get_evidence_settings
from sammi_services.store.privacy import hash_masks, read_masks
from sammi_services.store.streams import read_last_id

LAST_FRAME_MARGIN_MS = 500  # allowed for the clip's last frame to reach the stream
MIN_STORAGE_ATTEMPTS = 10  # before a record fails by age, so that a forward clock step fails none

Outcome = Literal["ready", "incomplete", "failed", "put_off"]  # label values of sammi_evidence_cases_total

log = structlog.get_logger()


async def enforce_retention(store: Store) -> Outcome | None:
    """Deletes expired and over-quota evidence. Returns "put_off" if the storage is unusable."""
    settings = get_evidence_settings()
    try:
        await retention.delete_excess_evidence(store, open_storage(settings.evidence_url), settings)
    except StorageError as error:
        log.warning("old evidence cannot be deleted", error=str(error))
        return "put_off"
    return None


async def create_evidence(store: Store, record_id: str, stage: Stage) -> Outcome | None:
    """Stores the files of one stage. Returns the record's outcome if it has one. Raises RedisUnavailableError."""
    if stage == "story":
        return await _store_story(store, record_id)
    versioned = await index.read_record(store, record_id)
    if versioned is None or _get_pending_stage(versioned.record) != stage:
        return None
    record = versioned.record
    renewal = asyncio.create_task(_renew_claim_periodically(store, Task(record_id, stage)))
    try:
        outcome = await run_stage(store, open_storage(get_evidence_settings().evidence_url), versioned, stage)
    except StorageError as error:
        log.warning("evidence cannot be stored", camera=record.camera, subject=record.subject, error=str(error))
        is_expired = (
            time.time() - record.time / 1000 > pinned_frames.TTL_SECONDS
            and await index.read_attempt_count(store, record_id) >= MIN_STORAGE_ATTEMPTS
        )
        update = {"problem": str(error), "state": "failed" if is_expired else "pending"}
        await index.update_record(store, versioned, record.model_copy(update=update))
        return "failed" if is_expired else "put_off"
    finally:
        renewal.cancel()
    if await retention.exceeds_quota(store, get_evidence_settings()):
        await enforce_retention(store)
    return outcome


async def run_stage(store: Store, storage: EvidenceStorage, versioned: VersionedRecord, stage: Stage) -> Outcome | None:
    """Stores the stage's files and updates the record, unless it changed after it was read. Raises StorageError."""
    previous = versioned.record
    masks = await read_masks(store, previous.camera)
    if stage == "pictures":
        media = await build_snapshots(store, previous, masks)
    else:
        staged = await stories.read_staged_story(store, previous.camera, previous.subject)
        media = await build_clip(store, previous, masks, Story.from_dict(staged[0].story) if staged else None)
    # An earlier attempt's files take precedence: its record update may be lost, and its frames released since.
    files = parse_stored_files(storage.list_files(previous.directory)) | previous.files
    new_media = {name: media[name] for name in media.keys() - files.keys()}
    files |= await _write_files(store, storage, previous, new_media, masks)
    record = previous.model_copy(update={"files": files, "event": None, "problem": None})
    clip_delay_ms = None
    outcome: Outcome | None = None
    if stage == "pictures":
        newest_frame_id = max(
            await read_last_id(store.volatile, keys.get_frames_key(record.camera)), record.alarm.snapshot_id
        )
        remaining_ms = record.alarm.last_id - newest_frame_id
        clip_delay_ms = remaining_ms + LAST_FRAME_MARGIN_MS if remaining_ms > 0 else 0
    else:
        missing = [name for name in ("picture", "clip", *(["before"] if record.before else [])) if name not in files]
        record.state = "ready" if files else "failed"
        record.problem = f"no {' or '.join(missing)}: the frames were no longer retained" if missing else None
        outcome = "incomplete" if files and missing else record.state
    if not await index.update_record(store, versioned, record, clip_delay_ms):
        outcome = None
    elif stage == "clip":
        await pinned_frames.release_pins(store, record.camera, record.subject)
        if await stories.read_staged_story(store, record.camera, record.subject):
            await stories.schedule_stories(store, record.camera, [record.subject])
    await _delete_unreferenced_files(store, storage, record)
    return outcome


async def _store_story(store: Store, record_id: str) -> Outcome | None:
    """Stores the staged story, and the media of an object's collection. A task that is not completed is retried."""
    camera, _, subject = record_id.partition("/")
    # The record is read first, so that its compare-and-set fails if another job stores a later story.
    versioned = await index.read_record(store, record_id)
    staged, encoded = await stories.read_staged_story(store, camera, subject) or (None, None)
    if versioned and staged:
        previous = versioned.record
        if previous.state == "pending":
            return None
        masks = await read_masks(store, camera)
        media = {} if "collection" in previous.files else await build_collection(store, previous, staged, masks)
        media["story"] = MediaFile(json.dumps(staged.story).encode(), staged.frame_id)
        try:
            storage = open_storage(get_evidence_settings().evidence_url)
            record = previous.model_copy(
                update={"files": previous.files | await _write_files(store, storage, previous, media, masks)}
            )
            if staged.collection_range and "collection" not in record.files and not record.problem:
                record.problem = "no picture of the collection: the frames were no longer retained"
            if not await index.update_record(store, versioned, record):
                if not await index.read_record(store, record_id):  # it was erased, or evicted
                    storage.delete_files(record.directory)
                return None
            if (replaced := previous.files.get("story")) and replaced != record.files["story"]:
                storage.delete_files(record.directory, lambda name: name == replaced.stored_name)
        except StorageError as error:
            log.warning("a story cannot be stored", camera=camera, subject=subject, error=str(error))
            return "put_off"
    await stories.complete_story_task(store, camera, subject, encoded)
    if staged and staged.collection_range:
        await pinned_frames.release_pins(store, camera, stories.get_collection_pin_subject(subject))
    return None


def parse_stored_files(sizes: dict[str, int]) -> dict[FileName, EvidenceFile]:
    """Returns the largest file of each name in a directory listing, among those whose names give a frame ID."""
    return {
        cast(FileName, match["name"]): EvidenceFile(bytes=size, frame=int(match["frame"]), stored_name=stored_name)
        for stored_name, size in sorted(sizes.items(), key=lambda item: item[1])
        if (match := MEDIA_FILE_PATTERN.fullmatch(stored_name)) and match["frame"]
    }


def _get_pending_stage(record: EvidenceRecord) -> Stage | None:
    if record.state != "pending":
        return None
    return "pictures" if record.event else "clip"


async def _renew_claim_periodically(store: Store, task: Task) -> None:
    while True:
        await asyncio.sleep(index.RETRY_SECONDS / 4)
        with suppress(RedisUnavailableError):
            await index.renew_claim(store, task)


async def _write_files(
    store: Store, storage: EvidenceStorage, record: EvidenceRecord, media: dict[FileName, MediaFile], masks: Masks
) -> dict[FileName, EvidenceFile]:
    required_bytes = sum(len(file.data) for file in media.values())
    # Eviction is limited to `required_bytes`, so another program that fills the disk cannot cause more of it.
    missing_bytes = min(required_bytes - storage.get_free_bytes(), required_bytes)
    while missing_bytes > 0:
        evicted = await index.find_eviction_candidate(store)
        if evicted is None or evicted.record.state == "pending":
            raise StorageError("the evidence directory's disk is full")
        await retention.delete_evidence(store, storage, evicted)
        missing_bytes -= evicted.record.size
    if record.event:
        storage.write_file(
            record.directory, EVENT_FILE, json.dumps(record.event, indent=2).encode(), "application/json"
        )
    files = {}
    for name, (data, frame_id) in media.items():
        digest = hashlib.sha256(data).hexdigest()[:DIGEST_LENGTH]
        stored_name = f"{name}-{frame_id}-{digest}{PurePath(get_file_name(name)).suffix}"
        storage.write_file(record.directory, stored_name, data, get_media_type(name))
        files[name] = EvidenceFile(
            bytes=len(data), frame=frame_id, stored_name=stored_name, mask_digests=hash_masks(masks)
        )
    return files


async def _delete_unreferenced_files(store: Store, storage: EvidenceStorage, record: EvidenceRecord) -> None:
    """Deletes the unused files of concurrent attempts, once the stored record is complete or deleted."""
    current = await index.read_record(store, record.id)
    if current is None:
        storage.delete_files(record.directory)
    elif current.record.state != "pending":
        referenced = set(map(current.record.get_stored_name, current.record.files))

        def is_unused(name: str) -> bool:
            is_story_file = name.startswith(("story", "collection"))  # its job may not have updated the record yet
            return MEDIA_FILE_PATTERN.fullmatch(name) is not None and name not in referenced and not is_story_file

        storage.delete_files(record.directory, is_unused)
