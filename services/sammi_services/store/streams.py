"""A camera's frame and result streams: the entry format, writing, trimming and reading.

An entry's ID is its timestamp in milliseconds on the camera's monotonic stream clock, and its `offset` gives the
wall-clock time. A result has its frame's ID. Redis rejects an ID that is not above the last, so a repeated write, or
one by a stale owner, adds nothing. Each entry also stores the previous ID, so a reader detects every loss, whether from
trimming, a restart of Redis or a failed write.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import msgpack

from sammi_services.store.connection import Command, Database
from sammi_services.store.versioning import check_version

VERSION = 3  # Version 1 had no offset, and the results of version 2 had no analysis scale or appearance.
IDLE_SECONDS = 3600  # a stream expires after this time without a write

# A write's timeout grows with its size. Otherwise a batch of large frames would be sent again without ever finishing.
_WRITE_TIMEOUT_SECONDS, _MIN_WRITE_BYTES_PER_SECOND = 3, 16 << 20
# A writer trims by age once any of these has accumulated. Lower values cost more commands.
_TRIM_BYTES_FRACTION = 1 / 16  # of `max_bytes`
_TRIM_ENTRY_COUNT = 50
_TRIM_INTERVAL_MS = 30_000
_TRIM_ADVANCE_MS = 2000  # of `min_required_id`
# The entry size estimate decreases by at most this factor per trim, because larger entries remain in the stream.
_ENTRY_SIZE_DECAY = 0.9

EntryType = Literal["frame", "result", "unusable", "config", "gap", "offline"]


class Entry(NamedTuple):
    """A stream entry.

    entry_type  detail                                      data
    frame       true when a checkpoint is due               the JPEG
    result      `FrameResult.pack()`                        block ages, about once a second while watched
    unusable    the frame's decoding error
    config      the camera's settings for later entries
    gap         the reason for the missing frames
    offline     the connection error
    """

    id: int
    entry_type: EntryType
    previous_id: int
    revision: int  # of the camera's config
    detail: Any = None
    data: bytes = b""
    offset: int = 0  # milliseconds from `id` to the wall-clock time; 0 unless a clock has stepped

    @property
    def timestamp(self) -> float:
        """Seconds on the stream clock, for ages and delays."""
        return self.id / 1000

    @property
    def wall_time(self) -> float:
        """Seconds since the Unix epoch."""
        return (self.id + self.offset) / 1000

    @classmethod
    def parse(cls, reply: list[Any]) -> Entry:
        """Returns the entry for one element of an XRANGE or XREAD reply. Raises NewerFormatError."""
        stream_id, (_, header, _, data) = reply
        version, *fields = msgpack.unpackb(header)
        check_version("stream", version, VERSION)
        return cls._make((int(stream_id[:-2]), *fields[:4], data, *(fields[4:] or [0])))


class StreamWriter:
    """Appends entries to one stream, buffers them until Redis has stored them, and trims by age and size."""

    def __init__(self, key: str, max_seconds: float, max_bytes: float) -> None:
        self.key = key
        self.max_seconds, self.max_bytes = max_seconds, max_bytes
        self.min_required_id: int | None = None  # entries before this ID may be trimmed regardless of age
        self.pending: list[Entry] = []
        self._trimmed_at = self._last_id = self._trimmed_min_id = 0
        self._jumped_at = 0  # the last ID that was more than `max_seconds` after its predecessor
        self._entry_count = self._byte_count = 0  # since the last trim
        self._entry_size = 1.0

    def build_commands(self, entries: Sequence[Entry]) -> list[Command]:
        """Returns an XADD for each entry, followed by the trim commands if a trim is due."""
        headers = [msgpack.packb((VERSION, *entry[1:5], entry.offset)) for entry in entries]
        self._byte_count += sum(map(len, headers)) + sum([len(entry.data) for entry in entries])
        self._entry_count += len(headers)
        now = entries[-1].id
        max_age_ms = int(self.max_seconds * 1000)
        if now - (self._last_id or entries[0].previous_id or now) > max_age_ms:
            self._jumped_at = now
        self._last_id = now
        trim_commands: list[Command] = []
        if (
            self._byte_count > self.max_bytes * _TRIM_BYTES_FRACTION
            or self._entry_count >= _TRIM_ENTRY_COUNT
            or now - self._trimmed_at > _TRIM_INTERVAL_MS
            or (self.min_required_id or 0) - self._trimmed_min_id >= _TRIM_ADVANCE_MS
        ):
            self._entry_size = max(self._byte_count / self._entry_count, _ENTRY_SIZE_DECAY * self._entry_size)
            # IDs jump if the clock steps while ingest changes owner. Earlier entries may still be needed for a replay.
            min_id_by_age = now - max_age_ms if now - self._jumped_at > max_age_ms else 0
            min_id = self._trimmed_min_id = max(0, min_id_by_age, self.min_required_id or 0)
            trim_commands = [("XTRIM", self.key, "MINID", min_id), ("EXPIRE", self.key, IDLE_SECONDS)]
            self._trimmed_at, self._entry_count, self._byte_count = now, 0, 0
        # Each XADD has a MAXLEN, so that the size limit also applies during a burst.
        max_length = max(2, int(self.max_bytes / self._entry_size))
        add_commands = [
            ("XADD", self.key, b"MAXLEN", max_length, b"%d-0" % entry.id, b"h", header, b"d", entry.data)
            for entry, header in zip(entries, headers, strict=True)
        ]
        return [*add_commands, *trim_commands]


async def flush_writers(
    database: Database, writers: Iterable[StreamWriter], max_entries: int | None = None
) -> list[Entry]:
    """Sends up to `max_entries` pending entries of each writer in one pipeline. Returns those that are now stored."""
    commands: list[Command] = []
    spans, byte_count = [], 0
    for writer in writers:
        if entries := writer.pending[:max_entries]:
            spans.append((writer, len(commands), len(entries)))
            commands += writer.build_commands(entries)
            byte_count += sum([len(entry.data) for entry in entries])
    replies = await database.try_run(commands, _WRITE_TIMEOUT_SECONDS + byte_count / _MIN_WRITE_BYTES_PER_SECOND)
    stored: list[Entry] = []
    for writer, start, count in spans:
        stored_count = 0
        while stored_count < count and _is_stored(replies[start + stored_count]):
            stored_count += 1
        stored += writer.pending[:stored_count]
        del writer.pending[:stored_count]
    return stored


def _is_stored(reply: Any) -> bool:
    """Redis reports a duplicate ID with the generic ERR code, so only its text identifies it."""
    return not isinstance(reply, Exception) or "equal or smaller" in str(reply)


async def read_after(database: Database, groups: Sequence[tuple[Mapping[str, Any], int]]) -> dict[str, list[Any]]:
    """Returns new, unparsed entries by stream key.

    Each group is the last ID read, by stream key, and the maximum entry count per stream. Unreachable streams are
    omitted, so that one node's failure does not block the others.
    """
    commands: list[Command] = []
    for positions, count in groups:
        if not positions:
            continue
        if await database.is_cluster():  # XREAD cannot span slots
            commands += [("XREAD", "COUNT", count, "STREAMS", *position) for position in positions.items()]
        else:
            commands.append(("XREAD", "COUNT", count, "STREAMS", *positions, *positions.values()))
    replies = await database.try_run(commands, timeout=5)
    return {key.decode(): entries for reply in replies if isinstance(reply, list) for key, entries in reply}


async def read_last_entry(database: Database, key: str) -> Entry | None:
    """Returns the stream's newest entry, or None if it is empty. Raises NewerFormatError."""
    replies = await database.call("XREVRANGE", key, "+", "-", "COUNT", 1)
    return Entry.parse(replies[0]) if replies else None


async def read_last_id(database: Database, key: str) -> int:
    """Returns the ID of the stream's newest entry in milliseconds, or 0 if it is empty."""
    entries = await database.call("XREVRANGE", key, "+", "-", "COUNT", 1)
    return int(entries[0][0][:-2]) if entries else 0
