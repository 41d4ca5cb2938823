"""Base class of the methods that use the mode model: its clock, its checkpoint state and its block ages."""

from functools import partial
from typing import Any, ClassVar

import numpy as np

from sammi.config.detection import DetectorSettings
from sammi.jpeg import Features
from sammi.scene.constants import FEATURE_COUNT, LUMA_COUNT, TICKS_PER_SECOND
from sammi.scene.method import SegmentationResult, get_grid_shape
from sammi.scene.mode_pool import PACKED_KEYS, create_initial_modes, pack_modes, unpack_modes
from sammi.scene.modes import VALUE_SCALE, FrameTiming
from sammi.serialization import check_keys

# The tick counter has 32 bits. Before it overflows it is rebased, and ages above two years are clamped.
_MAX_TICK = 2**32 - 1
_REBASED_TICK = 2 * 366 * 86400 * TICKS_PER_SECOND


class ModeModel:
    """A `SegmentationMethod` on the mode model. Subclasses implement `segment_frame`."""

    luma_count: ClassVar[int] = LUMA_COUNT
    state_keys: ClassVar[tuple[str, ...]] = ("start_timestamp", "now", *PACKED_KEYS)

    def __init__(self, settings: DetectorSettings, width: int, height: int) -> None:
        self.width, self.height = width, height
        self.shape = get_grid_shape(width, height)
        self.modes = create_initial_modes(np.zeros((self.shape[0] * self.shape[1], FEATURE_COUNT), np.int16))
        self.start_timestamp: float | None = None  # seconds; the timestamp of tick 0
        self.now = 0  # ticks
        self.configure(settings)

    @property
    def background_values(self) -> np.ndarray:
        """A view of slot 0 of every block: int16 [block, feature], multiplied by `VALUE_SCALE`."""
        return self.modes.values[: len(self.modes.mode_count)]

    @property
    def nbytes(self) -> int:
        """The model's size in memory, in bytes."""
        return sum(array.nbytes for array in self.modes)

    def configure(self, settings: DetectorSettings) -> None:
        """Apply `settings` without resetting the model."""
        self.settings = settings

    def update(self, features: Features, timestamp: float) -> SegmentationResult:
        """Update the model with the frame at `timestamp`, in seconds, and return its segmentation."""
        blocks = features.blocks.reshape(-1, FEATURE_COUNT)
        if self.start_timestamp is None:
            self.start_timestamp = timestamp
            self.background_values[:] = blocks.clip(-(2**15) // VALUE_SCALE, 2**15 // VALUE_SCALE - 1) * VALUE_SCALE
        return self.segment_frame(blocks, features.steps, self._advance_clock(timestamp - self.start_timestamp))

    def segment_frame(self, blocks: np.ndarray, steps: np.ndarray, timing: FrameTiming) -> SegmentationResult:
        """Update the modes with the int16 [block, feature] array `blocks`, and return the segmentation."""
        raise NotImplementedError

    def snapshot_ages(self) -> partial[np.ndarray]:
        """Return a callable that computes this frame's block ages, in seconds, from a copy of the state."""
        return partial(_compute_ages, self.now, self.modes.current_created_at.reshape(self.shape).copy())

    def get_background(self) -> np.ndarray:
        """Return the background's luma, I and Q, in DC units, as a [row, column, 3] array."""
        return self.background_values[:, [0, 6, 7]].reshape(*self.shape, 3) / VALUE_SCALE

    def get_state(self) -> dict[str, Any]:
        """Return the model's state as arrays and plain data. The arrays may be views of the live model."""
        return {"start_timestamp": self.start_timestamp, "now": self.now, **pack_modes(self.modes)}

    def restore_state(self, state: dict[str, Any]) -> None:
        """Take ownership of `state` from `get_state`. Raises CheckpointError for a missing or unknown key."""
        check_keys(state, self.state_keys, "model")
        self.start_timestamp, self.now = state["start_timestamp"], state["now"]
        self.modes = unpack_modes(state)

    def _advance_clock(self, seconds: float) -> FrameTiming:
        now = max(round(seconds * TICKS_PER_SECOND), self.now)
        elapsed = min(now - self.now, _REBASED_TICK)
        if now > _MAX_TICK:
            self._rebase_clock(now - _REBASED_TICK, _REBASED_TICK - elapsed)
            now = _REBASED_TICK
        self.now = now
        settings = self.settings
        return FrameTiming(
            now,
            elapsed,
            settings.median_step * min(elapsed / TICKS_PER_SECOND, 1.0),
            round(settings.survival * TICKS_PER_SECOND),
            1 / settings.visibility - 1,
        )

    def _rebase_clock(self, ticks: int, max_matched_ticks: int) -> None:
        assert self.start_timestamp is not None
        self.start_timestamp += ticks / TICKS_PER_SECOND
        offset = min(ticks, _MAX_TICK)
        for times in (self.modes.created_at, self.modes.last_seen_at, self.modes.current_created_at):
            times[:] = np.maximum(times, offset) - offset
        np.minimum(self.modes.matched_ticks, max_matched_ticks, out=self.modes.matched_ticks)


def _compute_ages(now: int, created_at: np.ndarray) -> np.ndarray:
    return (now - created_at.astype(np.float64)) / TICKS_PER_SECOND
