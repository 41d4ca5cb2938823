"""The interface between the detector and a segmentation method."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from sammi.config.detection import DetectorSettings
from sammi.jpeg import Features
from sammi.result import BLOCK_SIZE, Blob


class SegmentationResult(NamedTuple):
    """A method's output for one frame. `make_ages` and `make_mask` hold copies, so later frames do not affect them."""

    blobs: list[Blob]
    uncovered: list[Blob]
    make_ages: Callable[[], np.ndarray]
    make_mask: Callable[[], np.ndarray]
    # Takes `Features.blocks` and returns `FrameResult.foreground`. It is valid until the thread's next frame.
    encode_foreground: Callable[[np.ndarray], bytes] = lambda features: b""


class SegmentationMethod(Protocol):
    """The scene model of one view at one frame size. The detector creates a new instance when either changes."""

    luma_count: ClassVar[int]  # luma coefficients per block that it requires

    def __init__(self, settings: DetectorSettings, width: int, height: int) -> None: ...

    @property
    def nbytes(self) -> int:
        """The model's size in memory, in bytes."""

    def configure(self, settings: DetectorSettings) -> None:
        """Apply `settings` without resetting the model."""

    def update(self, features: Features, timestamp: float) -> SegmentationResult:
        """Update the model with the frame at `timestamp`, in seconds, and return its segmentation."""

    def get_background(self) -> np.ndarray:
        """Return the background's luma, I and Q, in DC units, as a [row, column, 3] array."""

    def get_state(self) -> dict[str, Any]:
        """Return the model's state as arrays and plain data. The arrays may be views of the live model."""

    def restore_state(self, state: dict[str, Any]) -> None:
        """Take ownership of `state` from `get_state`. Raises CheckpointError for a missing or unknown key."""


def get_grid_shape(width: int, height: int) -> tuple[int, int]:
    """Return the (rows, columns) of the block grid of a frame of `width` × `height` pixels."""
    return -(-height // BLOCK_SIZE), -(-width // BLOCK_SIZE)


def make_empty_result(width: int, height: int) -> SegmentationResult:
    """Return a result with no foreground and zero ages, for an obstructed frame."""
    return SegmentationResult(
        [], [], partial(np.zeros, get_grid_shape(width, height)), partial(np.zeros, (height, width), bool)
    )


def expand_block_mask(blocks: np.ndarray, width: int, height: int) -> np.ndarray:
    """Return the non-zero items of the grid `blocks` as a boolean [height, width] pixel mask."""
    return (blocks > 0).repeat(BLOCK_SIZE, axis=1)[:, :width].repeat(BLOCK_SIZE, axis=0)[:height]
