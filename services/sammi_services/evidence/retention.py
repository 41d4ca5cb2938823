"""Deletes expired and over-quota evidence. Files are deleted before their record, so a crash orphans none."""

import asyncio
import time
from collections.abc import Sequence

from sammi_services.evidence.storage import EvidenceStorage
from sammi_services.store.connection import Store
from sammi_services.store.evidence import index, pinned_frames
from sammi_services.store.evidence.index import VersionedRecord
from sammi_services.store.evidence.record import EvidenceRecord
from sammi_services.store.evidence.settings import EvidenceSettings
from sammi_services.store.privacy import DAY_MS, read_evidence_days
from sammi_services.store.retention_clock import read_retention_time

SWEEP_SECONDS = 5  # the maximum duration of one sweep, which delays other jobs


async def read_cutoff(store: Store, settings: EvidenceSettings, camera: str) -> float:
    """Returns the Unix time in milliseconds before which the camera's evidence has expired, unless it is held."""
    return (await _read_cutoffs(store, settings, [camera]))[camera]


async def find_retained_record(
    store: Store, settings: EvidenceSettings, camera: str, subject: str
) -> EvidenceRecord | None:
    """Returns the record, or None if there is none or it has expired. Raises RedisUnavailableError."""
    record = await index.find_record(store, camera, subject)
    return record if record and (record.hold or record.time >= await read_cutoff(store, settings, camera)) else None


async def list_expired_ids(store: Store, settings: EvidenceSettings) -> list[str]:
    """Returns the IDs of the expired records without a hold. It costs one Redis command per camera with evidence."""
    if not (cameras := await index.list_evictable_cameras(store)):
        return []
    periods = {camera: (0.0, cutoff) for camera, cutoff in (await _read_cutoffs(store, settings, cameras)).items()}
    held_ids = {member.decode() for member in await store.durable.call("SMEMBERS", index.HOLDS)}
    return [record_id for record_id in await index.list_ids_in_periods(store, periods) if record_id not in held_ids]


async def _read_cutoffs(store: Store, settings: EvidenceSettings, cameras: Sequence[str]) -> dict[str, float]:
    now = await read_retention_time(store)
    day_counts = await read_evidence_days(store, cameras, settings.evidence_days, now)
    return {camera: now - days * DAY_MS for camera, days in zip(cameras, day_counts, strict=True)}


async def delete_excess_evidence(store: Store, storage: EvidenceStorage, settings: EvidenceSettings) -> None:
    """Deletes expired records, then evicts others down to the quota, for at most SWEEP_SECONDS. Raises StorageError."""
    deadline = time.monotonic() + SWEEP_SECONDS
    for record_id in await list_expired_ids(store, settings):
        await delete_evidence(store, storage, await index.read_record(store, record_id))
        if time.monotonic() > deadline:
            return
    while time.monotonic() < deadline and await exceeds_quota(store, settings):
        await delete_evidence(store, storage, await index.find_eviction_candidate(store))


async def exceeds_quota(store: Store, settings: EvidenceSettings) -> bool:
    """Returns whether the evidence without a hold exceeds `settings.evidence_size`."""
    return (await index.read_usage(store)).total_bytes > settings.evidence_size


async def delete_evidence(store: Store, storage: EvidenceStorage, versioned: VersionedRecord | None) -> None:
    """Deletes a record with its files and pins. Does nothing for None or a held record. Raises StorageError."""
    while versioned and not versioned.record.hold:
        if not versioned.record.is_deleting:  # this compare-and-set fails if a hold was placed since the read
            await index.update_record(store, versioned, versioned.record.model_copy(update={"is_deleting": True}))
            versioned = await index.read_record(store, versioned.record.id)
            continue
        await asyncio.to_thread(storage.delete_files, versioned.record.directory)
        if await index.delete_record(store, versioned):
            if versioned.record.state == "pending":
                await pinned_frames.release_pins(store, versioned.record.camera, versioned.record.subject)
            return
        versioned = await index.read_record(store, versioned.record.id)  # a job has updated it concurrently
