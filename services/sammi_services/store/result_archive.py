"""The detector results that the rules have committed, in compressed chunks.

A chunk's stream ID is that of its last result. Chunks serve a replay after a Redis rollback, and trials of settings.
"""

from collections.abc import AsyncIterator, Mapping
from typing import Any

from sammi.serialization import deserialize_state, serialize_state
from sammi_services.store import keys
from sammi_services.store.connection import Command, Database, Store, build_script_command
from sammi_services.store.scripts import load_script
from sammi_services.store.streams import IDLE_SECONDS, Entry

RECORD_TYPE, VERSION = "results", 1
RETENTION_SECONDS = 900  # of a camera's results, in its stream and in its archive
# A busy camera's archive is limited to TARGET_BYTES, unless that is less than MIN_SECONDS, and always to MAX_BYTES.
TARGET_BYTES, MIN_SECONDS, MAX_BYTES = 1 << 19, 180, 4 << 20
MAX_CHUNK_ENTRY_COUNT = 1000

_APPEND_SCRIPT = load_script("results/append_chunk", TTL_SECONDS=IDLE_SECONDS)


def get_archive_key(camera: str) -> str:
    """Returns the key of the camera's stream of chunks in the volatile Redis."""
    return keys.build_camera_key(camera, "results:archive")


def compute_archive_bytes(bytes_per_second: float) -> float:
    """Returns the size at which the archive of a camera with this rate of compressed results stops growing."""
    max_bytes = min(max(TARGET_BYTES, MIN_SECONDS * bytes_per_second), MAX_BYTES)
    return min(RETENTION_SECONDS * bytes_per_second, max_bytes)


async def archive_results(volatile: Database, max_ids: Mapping[str, int]) -> None:
    """Moves each camera's results below its ID in `max_ids` to one chunk. A camera whose command fails is unchanged."""
    reads = [
        ("XRANGE", keys.get_results_key(camera), "-", f"({max_id}-0", "COUNT", MAX_CHUNK_ENTRY_COUNT)
        for camera, max_id in max_ids.items()
    ]
    replies = zip(max_ids, await volatile.try_run(reads), strict=True)
    await volatile.try_run([_build_append(camera, rows) for camera, rows in replies if isinstance(rows, list) and rows])


async def read_chunk(volatile: Database, camera: str, after_id: int) -> list[Entry]:
    """Returns the entries above `after_id` of the first chunk that has any, without block ages, or an empty list.

    Raises RedisUnavailableError, and NewerFormatError for a chunk of a later release.
    """
    chunks = await volatile.call("XRANGE", get_archive_key(camera), after_id + 1, "+", "COUNT", 1)
    if not chunks:
        return []
    rows = deserialize_state(RECORD_TYPE, VERSION, chunks[0][1][1])
    entries = (Entry.parse([stream_id, (b"h", header, b"d", b"")]) for stream_id, header in rows)
    return [entry for entry in entries if entry.id > after_id]


async def iterate_results(store: Store, camera: str, after_id: int = 0) -> AsyncIterator[list[Entry]]:
    """Yields the retained entries of the camera's results above `after_id`, oldest first, in non-empty lists.

    Raises as `read_chunk` does.
    """
    volatile, key = store.volatile, keys.get_results_key(camera)
    while True:
        if not (entries := await read_chunk(volatile, camera, after_id)):
            rows = await volatile.call("XRANGE", key, after_id + 1, "+", "COUNT", MAX_CHUNK_ENTRY_COUNT)
            # Entries may have moved to the archive between the two reads.
            entries = await read_chunk(volatile, camera, after_id) or [Entry.parse(row) for row in rows]
        if not entries:
            return
        yield entries
        after_id = entries[-1].id


async def erase_results(store: Store, camera: str, since: int, until: int, committed_position: int) -> None:
    """Deletes the results from `since` to before `until`, in Unix milliseconds, with the rest of their chunks.

    Those from `committed_position` on are retained, since the rules may still need them. Raises as `read_chunk` does.
    """
    async for entries in iterate_results(store, camera):
        if entries[0].id + entries[0].offset >= until:
            return
        if erased_ids := [entry.id for entry in entries if since <= entry.id + entry.offset < until]:
            await store.volatile.call("XDEL", get_archive_key(camera), f"{entries[-1].id}-0")
            if committed_ids := [f"{entry_id}-0" for entry_id in erased_ids if entry_id < committed_position]:
                await store.volatile.call("XDEL", keys.get_results_key(camera), *committed_ids)


def _build_append(camera: str, rows: list[Any]) -> Command:
    chunk = serialize_state(RECORD_TYPE, VERSION, [(stream_id, fields[1]) for stream_id, fields in rows])
    last_id = int(rows[-1][0][:-2])
    bytes_per_ms = len(chunk) / max(last_id - Entry.parse(rows[0]).previous_id, 1)
    retention_ms = round(compute_archive_bytes(1000 * bytes_per_ms) / bytes_per_ms)
    limits = max(last_id - retention_ms, 0), last_id + 1
    script_keys = [keys.get_results_key(camera), get_archive_key(camera)]
    return build_script_command(_APPEND_SCRIPT, script_keys, rows[-1][0], chunk, *limits)
