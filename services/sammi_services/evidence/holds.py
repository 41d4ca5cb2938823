"""Holds. Each has a file beside the evidence with a copy of the incident's events and reviews, which the feed trims."""

import asyncio
import json
from typing import Any

import structlog
from pydantic import BaseModel

from sammi_services.evidence.reading import read_stored_file
from sammi_services.evidence.storage import StorageError, open_storage
from sammi_services.store.connection import Store
from sammi_services.store.evidence import index
from sammi_services.store.evidence.record import EVENT_FILE, HOLD_FILE, EvidenceRecord, Hold
from sammi_services.store.evidence.settings import get_evidence_settings
from sammi_services.store.feed.alarms import find_episode, read_review_history
from sammi_services.store.feed.episode_events import read_episode_events
from sammi_services.store.versioning import parse_versioned_json

VERSION = 1
REFRESH_INTERVAL_SECONDS = 3600  # must be well below the time for which the feed retains an event

log = structlog.get_logger()


class HeldIncident(BaseModel):
    version: int = VERSION
    hold: Hold
    events: list[dict[str, Any]]  # CloudEvents, oldest first
    reviews: list[dict[str, Any]] = []
    is_open: bool = False


async def place_hold(store: Store, record: EvidenceRecord, hold: Hold) -> EvidenceRecord | None:
    """Returns the record with `hold`, or None if it has been deleted. Raises StorageError."""
    await index.index_records(store, record.camera)
    if not (held := await index.set_hold(store, record.id, hold)):
        return None
    await refresh_held_incident(store, held)
    return held


async def release_hold(store: Store, record: EvidenceRecord) -> None:
    """Deletes the record's hold, if it has one. Raises StorageError."""
    url = get_evidence_settings().evidence_url
    await asyncio.to_thread(lambda: open_storage(url).delete_files(record.directory, lambda name: name == HOLD_FILE))
    await index.set_hold(store, record.id, None)


def read_held_incident(record: EvidenceRecord) -> HeldIncident | None:
    """Returns the record's HOLD_FILE, or None. It blocks. Raises StorageError and NewerFormatError."""
    data = read_stored_file(record, HOLD_FILE)
    return HeldIncident.model_validate(parse_versioned_json("hold", data, VERSION)) if data else None


async def refresh_held_incident(store: Store, record: EvidenceRecord) -> HeldIncident | None:
    """Adds the feed's later events and reviews to HOLD_FILE, and returns it. Raises StorageError.

    Returns None if `record` has no hold, or if the storage lacks its event.
    """
    if not record.hold:
        return None
    stored = await asyncio.to_thread(read_held_incident, record)
    if stored:
        incident = stored.model_copy(update={"hold": record.hold})
    elif event := record.event or await asyncio.to_thread(_read_stored_event, record):
        incident = HeldIncident(hold=record.hold, events=[event])
    else:
        return None
    if episode := await find_episode(store, incident.events[-1]["id"]):
        events = {event["id"]: event for event in (*incident.events, *await read_episode_events(store, episode))}
        incident.events, incident.is_open = list(events.values()), episode.is_open
        incident.reviews = [entry.model_dump() for entry in await read_review_history(store, episode.requested.event)]
    if incident != stored:
        url, data = get_evidence_settings().evidence_url, json.dumps(incident.model_dump(), indent=2).encode()
        await asyncio.to_thread(
            lambda: open_storage(url).write_file(record.directory, HOLD_FILE, data, "application/json")
        )
    return incident


async def refresh_holds_periodically(store: Store) -> None:
    """Refreshes every hold's file each REFRESH_INTERVAL_SECONDS, until cancelled."""
    while True:
        for record in await index.list_held_records(store):
            try:
                await refresh_held_incident(store, record)
            except StorageError as error:
                log.warning("a held incident cannot be updated", record=record.id, error=str(error))
        await asyncio.sleep(REFRESH_INTERVAL_SECONDS)


def _read_stored_event(record: EvidenceRecord) -> dict[str, Any] | None:
    data = read_stored_file(record, EVENT_FILE)
    return json.loads(data) if data else None
