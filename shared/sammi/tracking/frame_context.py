"""The time and size of the frame being processed."""

from dataclasses import dataclass

from sammi.result import BLOCK_SIZE


@dataclass(slots=True)
class FrameContext:
    """Shared by the tracker and the rules, and updated in place for each frame."""

    timestamp: float = 0.0  # seconds
    clock: float = 0.0  # seconds of observed video; excludes gaps and obstructions, so delays are measured on it
    frame: int = 0  # 1-based frame number
    width: int = 0  # pixels
    height: int = 0
    clock_offset: float = 0.0  # seconds to add to a timestamp to get the wall-clock time
    block_size: int = BLOCK_SIZE  # `FrameResult.block_size`
