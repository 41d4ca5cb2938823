"""Decides whether a scene is idle, and whether a frame differs from the last one that was analysed."""

from dataclasses import dataclass

import numpy as np

from sammi.frames.reader import Frame
from sammi.jpeg import Features
from sammi.result import FrameResult, ViewStatus
from sammi.scene.constants import DC_PER_GREY_LEVEL

IDLE_AFTER_SECONDS = 5.0  # without a blob; long enough for every track to end, and for a new model to learn the noise
INTERVAL_TOLERANCE = 0.9  # of the sampling interval, so that jitter does not postpone a sample by a whole frame
MAX_LENGTH_CHANGE = 0.01  # of a JPEG's length; a larger change makes it a sample. Lower values cost more samples
CHANGE_GREY_LEVELS = 4  # beyond one quantisation step, by which a block's mean must differ to count as changed
MIN_CHANGED_COUNT = 2  # block means; fewer are noise

_MEAN_FEATURES = [0, -2, -1]  # the DC coefficients of luma and chroma
_CLEAR_VIEW = ViewStatus()


@dataclass(slots=True)
class IdleMonitor:
    """Part of the detector's checkpoint. It is updated only while `idle_fps` is set."""

    empty_since: float | None = None  # the timestamp from which no result has had a blob
    # Of the last frame that was analysed, while the scene is idle:
    means: np.ndarray | None = None
    timestamp: float = 0.0
    jpeg_length: int = 0  # 0 for pixels

    def record_frame(self, frame: Frame, features: Features, result: FrameResult) -> None:
        """Record an analysed frame and its `result`."""
        if result.blobs or result.uncovered or result.view != _CLEAR_VIEW or result.skip_reason:
            self.empty_since = self.means = None
        elif self.empty_since is None:
            self.empty_since = result.timestamp
        elif result.timestamp - self.empty_since >= IDLE_AFTER_SECONDS:
            self.means = features.blocks.take(_MEAN_FEATURES, axis=-1)
            self.timestamp, self.jpeg_length = result.timestamp, _get_jpeg_length(frame)

    def can_defer(self, frame: Frame, timestamp: float, idle_fps: float) -> bool:
        """Return whether the scene is idle and `frame` is not a sample. It does not decode `frame`."""
        return (
            self.means is not None
            and 0 <= (timestamp - self.timestamp) * idle_fps < INTERVAL_TOLERANCE
            and abs(_get_jpeg_length(frame) - self.jpeg_length) <= MAX_LENGTH_CHANGE * self.jpeg_length
        )

    def has_changed(self, features: Features) -> bool:
        """Return whether `features` differ from the last analysed frame's. Returns True unless the scene is idle."""
        means = features.blocks.take(_MEAN_FEATURES, axis=-1)
        if self.means is None or means.shape != self.means.shape:
            return True
        threshold = int(features.steps[_MEAN_FEATURES].max()) + CHANGE_GREY_LEVELS * DC_PER_GREY_LEVEL
        return bool(np.count_nonzero(np.abs(means - self.means) > threshold) >= MIN_CHANGED_COUNT)


def _get_jpeg_length(frame: Frame) -> int:
    return len(frame) if isinstance(frame, bytes) else 0
