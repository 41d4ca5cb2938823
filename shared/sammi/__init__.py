"""Detection of moving, abandoned and removed objects from JPEG's DCT coefficients."""

from sammi.errors import CheckpointError, ConfigError, FrameError, SammiError, SourceError

# Lazy, so that a process that only reads cameras does not import Numba.
lazy from sammi.detector import Detector
lazy from sammi.result import Blob, FrameResult
lazy from sammi.rules import Event, Rules
lazy from sammi.sources import read_frames

__all__ = [
    "Blob",
    "CheckpointError",
    "ConfigError",
    "Detector",
    "Event",
    "FrameError",
    "FrameResult",
    "Rules",
    "SammiError",
    "SourceError",
    "read_frames",
]
