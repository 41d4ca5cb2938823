"""Moves committed results to the archive, and reads them back for a replay."""

from collections.abc import Iterable

from sammi_services.coordination.stream_consumer import Batch
from sammi_services.events.camera_processor import CameraProcessor, EventsState
from sammi_services.store.connection import Database
from sammi_services.store.result_archive import archive_results, read_chunk

MIN_CHUNK_ENTRY_COUNT = 200  # a larger chunk compresses better, and leaves more results uncompressed until it is due
MAX_CAMERAS_PER_CALL = 16  # bounds the delay of the rules


async def archive_committed_results(volatile: Database, states: Iterable[EventsState]) -> None:
    """Archive the results before the checkpoint of those `states` that have enough for a chunk."""
    due = [
        state for state in states if state.processor.unarchived_count - state.uncommitted_count >= MIN_CHUNK_ENTRY_COUNT
    ]
    del due[MAX_CAMERAS_PER_CALL:]
    for state in due:
        state.processor.unarchived_count = state.uncommitted_count
    await archive_results(volatile, {state.id: state.committed_position for state in due})


async def substitute_archived_results(volatile: Database, batch: Batch[CameraProcessor]) -> None:
    """Where a camera's entries in `batch` do not follow its position, replace them with the archived ones that do.

    That is so after Redis has lost a commit. Raises RedisUnavailableError.
    """
    for state, entries in batch:
        if entries[0].previous_id > state.position and (chunk := await read_chunk(volatile, state.id, state.position)):
            entries[:], state.read_state.is_behind = chunk, True
