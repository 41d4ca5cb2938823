"""Frame-rate validation and limiting."""

import math

from sammi.errors import ConfigError

MIN_FPS = 1e-6


def check_fps(fps: float | None) -> float | None:
    """Returns `fps`. Raises ConfigError unless it is None, or finite and at least MIN_FPS."""
    if fps is not None and not MIN_FPS <= fps < math.inf:
        raise ConfigError(f"fps must be finite and at least {MIN_FPS:g}, got {fps!r}")
    return fps


class FrameRateLimiter:
    """Accepts at most `max_fps` frames per second, evenly spaced. With None, it accepts every frame."""

    def __init__(self, max_fps: float | None) -> None:
        self._interval = 1 / max_fps if max_fps else 0.0
        self._next_frame_at = float("-inf")

    def accept_frame(self, now: float) -> bool:
        """Returns whether to keep a frame that arrives at `now`, in seconds, and records it if so."""
        if self._interval and now < self._next_frame_at:
            return False
        # Half an interval of tolerance, so that jitter drops no frame from a camera that is already at max_fps.
        self._next_frame_at = max(self._next_frame_at, now - self._interval / 2) + self._interval
        return True
