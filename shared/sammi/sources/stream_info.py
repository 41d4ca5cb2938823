"""The state of one camera connection, shared by the HTTP and RTSP readers."""

from dataclasses import dataclass, field

from sammi.errors import SourceError


class StreamClosedError(SourceError):
    """The camera closed the connection after sending frames, as a server does at the end of a recording."""

    def __init__(self, message: str = "the camera closed the stream") -> None:
        super().__init__(message)


@dataclass
class StreamInfo:
    """Properties and counters of a connection, updated by its reader as they become known."""

    kind: str = ""  # "MJPEG stream", "snapshots" or "RTSP"
    codec: str = "mjpeg"  # any other codec is transcoded to JPEG
    authentication: str = "none"
    dropped_count: int = 0  # frames dropped to satisfy max_fps
    skipped_count: int = 0  # video packets dropped because decoding was too far behind
    network_delay: float = 0.0  # seconds by which the stream is behind the camera when it arrives
    missed_count: int = 0  # polls that returned no frame, and video frames that were corrupt or depended on lost data
    # The cause to report if the frame timeout expires in the current state.
    timeout_reason: str = field(
        default="the camera does not respond; check its address, power and any firewall", repr=False
    )
