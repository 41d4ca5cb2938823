"""Reads an alarm's evidence files, and its latest story."""

import asyncio
from contextlib import ExitStack
from typing import Any

from sammi.stories.story import VERSION
from sammi_services.evidence.storage import open_storage
from sammi_services.store.connection import Store
from sammi_services.store.evidence import index
from sammi_services.store.evidence.record import EvidenceRecord, FileName
from sammi_services.store.evidence.settings import get_evidence_settings
from sammi_services.store.evidence.stories import read_staged_story
from sammi_services.store.versioning import parse_versioned_json


async def read_story(store: Store, camera: str, subject: str) -> dict[str, Any] | None:
    """Returns the story as JSON data, or None if there is none. Raises StorageError and NewerFormatError."""
    # The staged story is read first, because a job deletes it only after the record names its file.
    if staged := await read_staged_story(store, camera, subject):
        return staged[0].story
    record = await index.find_record(store, camera, subject)
    data = await asyncio.to_thread(read_evidence_file, record, "story") if record and "story" in record.files else None
    return parse_versioned_json("story", data, VERSION) if data else None


def read_evidence_file(record: EvidenceRecord, name: FileName) -> bytes | None:
    """Returns a file of `record`, or None if the storage lacks it. It blocks. Raises StorageError."""
    return read_stored_file(record, record.get_stored_name(name))


def read_stored_file(record: EvidenceRecord, stored_name: str) -> bytes | None:
    """Returns any file in the directory of `record`, or None if there is none. It blocks. Raises StorageError."""
    with ExitStack() as cleanup:
        storage = open_storage(get_evidence_settings().evidence_url)
        path = storage.fetch_file(record.directory, stored_name, cleanup)
        return path.read_bytes() if path else None
