"""The state that a worker of any service has for a camera that it owns."""

from abc import ABC, abstractmethod

from sammi_services.coordination.load_tracker import CameraCounters
from sammi_services.store.cameras import Camera


class CameraState(ABC):
    """One owned camera. Positions are stream IDs, in milliseconds."""

    def __init__(self, camera: Camera, fencing_token: int, counters: CameraCounters) -> None:
        self.id = camera.config.id
        self.camera = camera  # the latest record in the camera list
        self.fencing_token = fencing_token
        self.counters = counters
        self.committed_position = 0
        self.uncommitted_since: float | None = None  # the monotonic time of the first work after the last commit

    @property
    @abstractmethod
    def position(self) -> int:
        """The ID of the last stream entry that was processed."""
