"""The metadata of one alarm's evidence, and the names of its files."""

import re
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel

from sammi.result import Box
from sammi_services.store.versioning import parse_versioned_json

VERSION = 3
DIGEST_LENGTH = 8  # hexadecimal digits of a file's SHA-256 in its name
RECORD_BYTES = 4096  # counted toward the quota for each record, so that records without files are bounded too

FileName = Literal[
    "picture", "crop", "clip", "before", "before_crop", "departure", "collection", "collection_clip", "story"
]
State = Literal["pending", "ready", "failed"]

EVENT_FILE = "event.json"
HOLD_FILE = "hold.json"

# NAME-FRAME-DIGEST.EXTENSION, or NAME.EXTENSION in format 1.
MEDIA_FILE_PATTERN = re.compile(
    r"(?P<name>(?:collection_)?clip(?=.*\.mp4$)|story(?=.*\.json$)"
    r"|(?:picture|crop|before|before_crop|departure|collection)(?=.*\.jpg$))"
    r"(?:-(?P<frame>\d+)-[0-9a-f]{8})?\.(?:jpg|mp4|json)"
)
DIRECTORY_PATTERN = re.compile(r"(?P<camera>[^/]+)/(?P<day>\d{4}-\d\d-\d\d)/(?P<subject>[a-z]+-[0-9a-f]{16})")


class FrameRange(NamedTuple):
    """The frame IDs of a snapshot, and of both ends of the clip segment around it."""

    snapshot_id: int
    first_id: int
    last_id: int


class EvidenceFile(BaseModel):
    bytes: int
    frame: int  # the ID of the snapshot, or of the clip's first frame
    stored_name: str | None = None  # None in format 1, where it is `get_file_name(name)`
    mask_digests: list[str] = []  # of the privacy masks that were blanked when it was created


class Hold(BaseModel):
    """Exempts an alarm's evidence from retention and erasure."""

    reason: str
    by: str
    at: str


class EvidenceRecord(BaseModel):
    version: int = VERSION
    camera: str
    subject: str
    type: str
    time: int  # milliseconds
    day: str  # in UTC
    box: Box | None
    alarm: FrameRange
    before: FrameRange | None  # the alarm's cause, such as the moment at which the object was dropped
    departure: FrameRange | None = None  # the owner, or the person who removed the object, departing
    event: dict[str, Any] | None  # None once it is stored as EVENT_FILE, with the snapshots
    clock_offset: int = 0  # milliseconds to add to a frame ID to get its Unix time
    state: State = "pending"
    problem: str | None = None
    files: dict[FileName, EvidenceFile] = {}
    hold: Hold | None = None
    is_deleting: bool = False  # set before its files are deleted; a hold is then refused

    @classmethod
    def parse(cls, record: bytes) -> Self:
        """Returns a stored record of any format up to VERSION. Raises NewerFormatError."""
        fields = parse_versioned_json("evidence record", record, VERSION)
        return cls.model_validate(fields | {"version": VERSION})

    @property
    def id(self) -> str:
        return f"{self.camera}/{self.subject}"

    @property
    def directory(self) -> str:
        """The path of its files, relative to the storage root."""
        return f"{self.camera}/{self.day}/{self.subject}"

    @property
    def size(self) -> int:
        """The bytes that it counts toward the quota: none while it is held, so that holds evict no other evidence."""
        return 0 if self.hold else RECORD_BYTES + sum(file.bytes for file in self.files.values())

    def get_stored_name(self, name: FileName) -> str:
        """Returns the name of a file in the storage directory. Raises KeyError if the record has no such file."""
        return self.files[name].stored_name or get_file_name(name)


def is_evidence_file(stored_name: str) -> bool:
    """Returns whether SAMMI writes files with this name, counting the temporary files of an interrupted write."""
    if temporary := re.fullmatch(r"\.(.+)\.[0-9a-f]{8}", stored_name):
        stored_name = temporary[1]
    return stored_name in (EVENT_FILE, HOLD_FILE) or MEDIA_FILE_PATTERN.fullmatch(stored_name) is not None


def get_file_name(name: FileName) -> str:
    """Returns `name` with its extension."""
    return f"{name}.{_get_format(name)[0]}"


def get_media_type(name: FileName) -> str:
    """Returns the MIME type of the file."""
    return _get_format(name)[1]


def _get_format(name: FileName) -> tuple[str, str]:
    if name == "story":
        return "json", "application/json"
    return ("mp4", "video/mp4") if name.endswith("clip") else ("jpg", "image/jpeg")
