"""Prevents the scene model from learning a lens cover while the cover is applied or removed.

An obstruction is detected only when it covers most of the view. By then the model has absorbed the first frames as an
illumination change. The model is therefore snapshotted when the frame's detail drops, and restored on obstruction.
"""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from sammi.jit.decorators import no_alloc_kernel
from sammi.jpeg import Features
from sammi.result import CHECK_INTERVAL_SECONDS, Obstruction, ViewStatus
from sammi.scene.method import SegmentationMethod
from sammi.scene.sampling import get_sample_index

# Detail below this fraction of its mean triggers a snapshot; raising it copies the model more often.
_DROP_FRACTION = 0.85
_MEAN_WINDOW_SECONDS = 2.0  # time constant of the mean detail
_MAX_SNAPSHOT_SECONDS = 5.0  # A snapshot is discarded if no obstruction follows within this time.
_MIN_SNAPSHOT_SECONDS = 1.0  # applies if the detail recovers, so that flicker does not cause a snapshot per frame
# Detail that grows by this factor between checks indicates a cover that is still being removed.
_RECOVERY_FACTOR = 1.05
_DETAIL_SAMPLES = 512  # blocks sampled per frame


@dataclass(eq=False, slots=True)
class ModelRollback:
    """Snapshots and restores a scene model. The field names are checkpoint keys, and times are in seconds."""

    mean_detail: float = 0.0  # DC units
    mean_updated_at: float = 0.0
    snapshot: dict[str, Any] | None = None  # the model's state before the detail dropped
    snapshot_at: float = 0.0
    obstruction: Obstruction | None = None  # the cause of an obstruction that has not fully cleared
    last_check: list[float] | None = None  # timestamp and detail of the last check while it clears

    def filter_view(
        self, view: ViewStatus, model: SegmentationMethod, features: Features, timestamp: float
    ) -> ViewStatus:
        """Snapshot or restore `model` before it is updated with `features`, and return the view's status.

        The status stays obstructed while a cover is being removed. The caller must not update `model` in that case.
        """
        if view.obstructed:
            if self.snapshot is not None:
                model.restore_state(self.snapshot)
            self.snapshot, self.obstruction, self.last_check = None, view.obstructed, None
            return view
        detail = _measure_detail(features.blocks)
        has_dropped = detail < _DROP_FRACTION * self.mean_detail
        if self.obstruction:
            if has_dropped and self._is_recovering(detail, timestamp):
                return ViewStatus(self.obstruction)
            self.obstruction, self.mean_detail = None, detail
        elif self.snapshot is not None:
            if timestamp - self.snapshot_at >= (_MAX_SNAPSHOT_SECONDS if has_dropped else _MIN_SNAPSHOT_SECONDS):
                self.snapshot, self.mean_detail = None, detail
        elif has_dropped:
            self.snapshot, self.snapshot_at = copy.deepcopy(model.get_state()), timestamp
        else:
            weight = min((timestamp - self.mean_updated_at) / _MEAN_WINDOW_SECONDS, 1.0) if self.mean_detail else 1.0
            self.mean_detail += weight * (detail - self.mean_detail)
        self.mean_updated_at = timestamp
        return view

    def _is_recovering(self, detail: float, timestamp: float) -> bool:
        """Return whether `detail` is still increasing.

        Detail that stays low is due to illumination, and not to the cover.
        """
        if self.last_check and timestamp - self.last_check[0] < CHECK_INTERVAL_SECONDS:
            return True
        is_recovering = not self.last_check or detail > _RECOVERY_FACTOR * self.last_check[1]
        self.last_check = [timestamp, detail]
        return is_recovering


@no_alloc_kernel
def _measure_detail(blocks: np.ndarray) -> float:
    """Return the mean absolute luma gradient of the sampled blocks, in DC units."""
    rows, columns, _ = blocks.shape
    gradient_sum = 0
    for sample in range(_DETAIL_SAMPLES):
        row, column = sample * rows // _DETAIL_SAMPLES, get_sample_index(sample, columns)
        gradient_sum += abs(blocks[row, column, 1]) + abs(blocks[row, column, 2])
    return gradient_sum / _DETAIL_SAMPLES
