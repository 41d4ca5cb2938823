"""The frame types that sources produce."""

from typing import TYPE_CHECKING, NamedTuple, Self

if TYPE_CHECKING:
    from sammi.sources.packet_history import FrameSource


class SourceFrame(NamedTuple):
    """A frame's bytes, with the source's timestamp if it has one."""

    jpeg: bytes  # not validated: it may be truncated or corrupt
    timestamp: float | None = None  # seconds on the source's clock, whose epoch is arbitrary


class LiveFrame(bytes):
    """A JPEG from an RTSP camera, which may have waited to be decoded."""

    captured_at: float  # monotonic seconds
    gap_reason: str | None = None  # why frames are missing before this one
    source: FrameSource | None = None  # decodes to the full-size frame, if this one is reduced


class UnreadableFrame(bytes):
    """An empty placeholder that keeps later frames' numbers unchanged. A detector rejects it; `cause` is the reason."""

    cause: str

    def __new__(cls, cause: str) -> Self:
        self = super().__new__(cls)
        self.cause = cause
        return self
