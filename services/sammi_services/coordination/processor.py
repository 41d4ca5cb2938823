"""The interface between a `StreamConsumer` and one camera's detector or rules."""

from collections.abc import Sequence
from typing import Any, Protocol

from sammi_services.coordination.load_tracker import CameraCounters
from sammi_services.coordination.stream_cursor import StreamCursor
from sammi_services.store.cameras import Camera
from sammi_services.store.connection import Command
from sammi_services.store.streams import Entry


class Processor(Protocol):
    """Processes one camera's stream. It does no I/O, so it may run on another thread."""

    cursor: StreamCursor
    counters: CameraCounters

    @property
    def has_unflushed_output(self) -> bool:
        """Whether output must be stored before further processing or a commit."""

    def process(self, entries: Sequence[Entry], camera: Camera, is_watched: bool) -> bool:
        """Process a non-empty prefix of `entries`, and advance `cursor`. Return whether to commit immediately.

        `camera` is the latest camera record, and `is_watched` is True while a live view of the camera is open.
        """

    def build_commit(self, fencing_token: int, serial: int) -> Command:
        """Return the command that commits the current state as checkpoint number `serial`."""

    def confirm_commit(self, reply: Any) -> None:
        """Receive the last element of the commit script's reply, after Redis has stored the checkpoint."""
