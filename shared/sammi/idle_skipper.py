"""Analyses an idle scene at the detector's `idle_fps`, and goes back to the frames in between when it changes."""

from typing import NamedTuple

from sammi.detector import Detector
from sammi.errors import FrameError
from sammi.frames.reader import Frame
from sammi.result import FrameResult

type Outcome[K] = tuple[K, FrameResult | FrameError | None]  # a frame's key and result; None if it was skipped


class DeferredFrame[K](NamedTuple):
    key: K
    frame: Frame
    timestamp: float


class IdleSkipper[K]:
    """Passes frames to a detector, and returns each one's outcome in order, with the key that the caller gave it.

    While the scene is idle, a frame is deferred until the next sample. It is skipped if that sample equals the previous
    one, and analysed otherwise. Deferred frames are not in a checkpoint, so resubmit them after a restore.
    """

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self.deferred: list[DeferredFrame[K]] = []
        self.current_key: K | None = None  # of the frame that the detector got last, to attribute an exception

    def submit(self, key: K, frame: Frame, timestamp: float) -> list[Outcome[K]]:
        """Return the outcomes of the deferred frames and of this one, or an empty list if it is deferred too."""
        detector = self._detector
        if (idle_fps := detector.settings.idle_fps) and detector.idle_monitor.can_defer(frame, timestamp, idle_fps):
            self.deferred.append(DeferredFrame(key, frame, timestamp))
            return []
        if not self.deferred:
            return [self._analyze(key, frame, timestamp)]
        self.current_key = key
        if result := detector.process_if_unchanged(frame, timestamp, len(self.deferred)):
            skipped, self.deferred = self.deferred, []
            return [*((deferred.key, None) for deferred in skipped), (key, result)]
        return [*self.flush(), self._analyze(key, frame, timestamp)]

    def flush(self) -> list[Outcome[K]]:
        """Analyse the deferred frames and return their outcomes. Call it before a gap, a new config or the end."""
        frames, self.deferred = self.deferred, []
        return [self._analyze(*frame) for frame in frames]

    def _analyze(self, key: K, frame: Frame, timestamp: float) -> Outcome[K]:
        self.current_key = key
        return key, self._detector.process_many([(frame, timestamp)])[0]
