"""A stream consumer's state for one camera: its processor, its read timing and its commit progress."""

from sammi_services.coordination.camera_state import CameraState
from sammi_services.coordination.processor import Processor
from sammi_services.coordination.read_state import ReadState
from sammi_services.store.cameras import Camera
from sammi_services.store.connection import Command


class ConsumerState[P: Processor](CameraState):
    def __init__(self, camera: Camera, fencing_token: int, processor: P, stream_key: str, serial: int) -> None:
        """`serial` is the number of the stored checkpoint from which `processor` was created."""
        super().__init__(camera, fencing_token, processor.counters)
        self.processor, self.stream_key = processor, stream_key
        self.read_state = ReadState()
        self.is_processing = False  # whether another thread is using `processor`
        self.serial = serial  # of the last commit that was built
        self.committed_position = processor.cursor.position
        self.pending_commit: Command | None = None  # built, and not yet confirmed by Redis
        self.is_commit_requested = False  # whether to commit at the end of this step
        self.uncommitted_count = 0  # entries read since the last commit
        self.interval_factor = 1.0  # the fraction of the checkpoint interval until the next periodic commit

    @property
    def position(self) -> int:
        return self.processor.cursor.position

    @property
    def is_blocked(self) -> bool:
        """Whether further reads and new commits must wait."""
        return self.pending_commit is not None or self.is_processing or self.processor.has_unflushed_output

    def request_commit(self) -> None:
        """Have the camera committed at the end of the current step."""
        self.is_commit_requested = True

    def prepare_commit(self) -> Command:
        """Return the commit of the processor's current state, which becomes `pending_commit`."""
        self.serial += 1
        self.pending_commit = self.processor.build_commit(self.fencing_token, self.serial)
        return self.pending_commit

    def mark_committed(self) -> None:
        """Record that Redis has stored `pending_commit`."""
        self.committed_position, self.pending_commit, self.is_commit_requested = self.position, None, False
        self.uncommitted_count, self.uncommitted_since = 0, None
