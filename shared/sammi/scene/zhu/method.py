"""Method `zhu`, from Juhua Zhu's slides. docs/methods.md lists the choices that the slides leave open."""

from functools import partial
from typing import Any, ClassVar

import numpy as np

from sammi.config.detection import DetectorSettings
from sammi.jpeg import Features
from sammi.result import BLOCK_SIZE, Blob
from sammi.scene.components import find_components
from sammi.scene.constants import BLACK_LEVEL
from sammi.scene.foreground_encoding import encode_block_mask
from sammi.scene.method import SegmentationResult, expand_block_mask, get_grid_shape
from sammi.scene.zhu.blob_filters import BOOSTED_ALPHA, FilterSettings, filter_blobs
from sammi.scene.zhu.block_model import (
    AC_WEIGHTS,
    DC_FEATURE,
    ZHU_LUMA_COUNT,
    ForegroundTest,
    Gaussians,
    compute_limits,
    extract_features,
    flag_outliers,
    record_changes,
    update_gaussians,
)
from sammi.serialization import check_keys

_FRAME_SECONDS = 0.04  # Each α is defined for this frame interval, and is compounded for others.
_TRAINING_SECONDS = 4.0  # duration of the selection of α_min
_ALPHA_CANDIDATES = np.array([0.005, 0.01, 0.02, 0.04], np.float32)  # candidates for α_min
_NOISE_ALPHA = 0.05  # α under blobs rejected as noise; raising it adapts σ to foliage sooner
_MAX_ALPHA = 0.25  # cap on compounded α, so that σ averages several frames at a low frame rate
_GLOBAL_CHANGE_FRACTION = 0.5  # Foreground in a larger fraction of the blocks is a global change.
_RESET_FRACTION, _RESET_SECONDS = 0.9, 0.5  # This foreground fraction for this duration resets the model.
_MIN_DC_DEVIATION = 8.0  # lower bound on the DC feature's σ, in DC units: one grey level
_MIN_AC_STEPS = 2.0  # lower bound on the AC feature's σ, in mean weighted quantisation steps
_MAX_SEARCH_RADIUS = 16  # blocks; limits the temporal filter's cost at a low frame rate
_STATE_FIELDS = ("frame_count", "start_timestamp", "timestamp", "last_match_at", "alphas", "predictions", "errors")
_BOOST_DECAY = 0.5  # factor by which a boosted α decays per `_FRAME_SECONDS`
_MIN_GAIN_IMPROVEMENT = 2  # A global gain is applied if it divides the foreground area by more than this.


class ZhuMethod:
    """Classifies a block as foreground if a feature is an outlier of its Gaussian. It absorbs stationary objects."""

    luma_count: ClassVar[int] = ZHU_LUMA_COUNT

    timestamp: float
    last_match_at: float  # timestamp of the last frame that mostly matched the model
    alphas: list[float]  # α_min for each feature
    predictions: np.ndarray  # one per candidate α; empty after training

    def __init__(self, settings: DetectorSettings, width: int, height: int) -> None:
        self.width, self.height = width, height
        self.shape = get_grid_shape(width, height)
        self.frame_count = 0  # since the last reset
        self.configure(settings)

    @property
    def nbytes(self) -> int:
        """The model's size in memory, in bytes."""
        return sum(array.nbytes for array in self.get_state().values() if isinstance(array, np.ndarray))

    def configure(self, settings: DetectorSettings) -> None:
        """Apply `settings` without resetting the model."""
        self.settings = settings.zhu
        self.still_after = min(settings.zhu.still_after, settings.absorb_after)

    def update(self, frame: Features, timestamp: float) -> SegmentationResult:
        """Update the model with the frame at `timestamp`, in seconds, and return its segmentation."""
        features = np.empty((2, self.shape[0] * self.shape[1]), np.float32)
        extract_features(frame.blocks.reshape(-1, ZHU_LUMA_COUNT + 2), AC_WEIGHTS, features)
        if not self.frame_count:
            self._reset_model(features, timestamp)
        elapsed_seconds, self.timestamp = timestamp - self.timestamp, timestamp
        limits = self._compute_limits(frame.steps)
        foreground = _find_outliers(features, self.model.mean, limits)
        if np.count_nonzero(foreground) > _GLOBAL_CHANGE_FRACTION * len(foreground):
            foreground = self._handle_global_change(features, limits, foreground)
        else:
            self.last_match_at = timestamp
        record_changes(
            self.model, features, _find_outliers(features, self.model.last_change_features, limits), timestamp
        )
        accepted, blobs = self._filter_blobs(features, foreground, elapsed_seconds)

        if self.predictions.size:
            self._select_alpha(features, accepted.ravel(), elapsed_seconds)
        update_gaussians(
            self.model,
            features,
            limits,
            accepted.ravel(),
            self._compute_rates(self.alphas, elapsed_seconds),
            _BOOST_DECAY ** (elapsed_seconds / _FRAME_SECONDS),
        )
        self.frame_count += 1
        ages = partial(np.subtract, timestamp, self.model.changed_at.reshape(self.shape).copy())
        mask = partial(expand_block_mask, accepted, self.width, self.height)
        return SegmentationResult(blobs, [], ages, mask, partial(encode_block_mask, accepted, None))

    def get_background(self) -> np.ndarray:
        """Return the background's luma, I and Q, in DC units, as a [row, column, 3] array."""
        grey = self.model.mean[DC_FEATURE].reshape(self.shape) + BLACK_LEVEL
        return np.dstack([grey, np.zeros((*self.shape, 2))])

    def get_state(self) -> dict[str, Any]:
        """Return the model's state as arrays and plain data. The arrays may be views of the live model."""
        return {name: getattr(self, name) for name in _STATE_FIELDS} | self.model._asdict()

    def restore_state(self, state: dict[str, Any]) -> None:
        """Take ownership of `state` from `get_state`. Raises CheckpointError for a missing or unknown key."""
        check_keys(state, _STATE_FIELDS + Gaussians._fields, "model")
        self.model = Gaussians(*(state[name] for name in Gaussians._fields))
        for name in _STATE_FIELDS:
            setattr(self, name, state[name])

    def _reset_model(self, features: np.ndarray, timestamp: float) -> None:
        self.model = Gaussians.from_features(features, timestamp)
        self.frame_count = 0
        self.start_timestamp = self.timestamp = self.last_match_at = timestamp
        self.alphas = [float(_ALPHA_CANDIDATES[0])] * 2
        self.predictions = np.stack([features] * len(_ALPHA_CANDIDATES))
        self.errors = np.zeros((len(_ALPHA_CANDIDATES), 2))

    def _select_alpha(self, features: np.ndarray, accepted: np.ndarray, elapsed_seconds: float) -> None:
        """Update one predictor per candidate α, and select α_min by the least squared error over the background."""
        errors = (features - self.predictions) * (accepted == 0)
        self.errors += np.square(errors).sum(axis=2, dtype=np.float64)
        self.predictions += self._compute_rates(_ALPHA_CANDIDATES.tolist(), elapsed_seconds)[:, None, None] * errors
        self.alphas = _ALPHA_CANDIDATES[self.errors.argmin(axis=0)].tolist()
        if self.timestamp - self.start_timestamp >= _TRAINING_SECONDS:
            self.predictions = np.zeros(0, np.float32)

    def _compute_rates(self, alphas: list[float], elapsed_seconds: float) -> np.ndarray:
        """Return `alphas` compounded for this frame.

        Initially they give a cumulative mean, which weights all frames equally.
        """
        return np.array(
            [max(_compound_alpha(alpha, elapsed_seconds), 1 / (self.frame_count + 1)) for alpha in alphas], np.float32
        )

    def _compute_limits(self, steps: np.ndarray) -> np.ndarray:
        # Quantisation turns small noise into occasional full steps, so the lower bound on σ scales with `steps`.
        min_dc_deviation = max(_MIN_DC_DEVIATION, int(steps[0]) / 2)
        min_ac_deviation = _MIN_AC_STEPS * float(steps[:ZHU_LUMA_COUNT].dot(AC_WEIGHTS)) / 16
        limits = np.empty_like(self.model.mean)
        compute_limits(
            self.model,
            ForegroundTest(self.settings.deviations, self.settings.margin, min_dc_deviation, min_ac_deviation),
            limits,
        )
        return limits

    def _handle_global_change(self, features: np.ndarray, limits: np.ndarray, foreground: np.ndarray) -> np.ndarray:
        """Compensate a global gain if it explains the change, or reset the model if the change persists.

        Return the foreground.
        """
        gain = np.median((features[DC_FEATURE] + 1) / (self.model.mean[DC_FEATURE] + 1))
        compensated = _find_outliers(features, self.model.mean * gain, limits)
        if _MIN_GAIN_IMPROVEMENT * np.count_nonzero(compensated) < np.count_nonzero(foreground):
            self.model.mean[:] *= gain
            self.model.boosted_rate[:] = BOOSTED_ALPHA
            foreground = compensated
        if np.count_nonzero(foreground) < _RESET_FRACTION * len(foreground):
            self.last_match_at = self.timestamp
        elif self.timestamp - self.last_match_at >= _RESET_SECONDS:
            self._reset_model(features, self.timestamp)
            foreground[:] = 0
        return foreground

    def _filter_blobs(
        self, features: np.ndarray, foreground: np.ndarray, elapsed_seconds: float
    ) -> tuple[np.ndarray, list[Blob]]:
        settings, columns = self.settings, self.shape[1]
        filters = FilterSettings(
            settings.min_blocks,
            self.timestamp - self.still_after,
            settings.fill,
            settings.history,
            # Assumes a speed of at most half the frame width per second.
            1 + int(min(elapsed_seconds * columns / 2, _MAX_SEARCH_RADIUS)),
            _compound_alpha(_NOISE_ALPHA, elapsed_seconds),
        )
        labels, table = find_components(foreground.reshape(self.shape))
        accepted, ages = np.zeros(self.shape, np.uint8), np.empty(len(table))
        links, spans = np.zeros_like(self.model.history), np.empty((columns, 2), np.intp)
        filter_blobs(self.model, features, labels, table, filters, self.timestamp, links, spans, accepted, ages)
        blobs = []
        for (left, top, right, bottom, size, _), age in zip(table.tolist(), ages.tolist(), strict=True):
            if age >= 0:
                x, y = left * BLOCK_SIZE, top * BLOCK_SIZE
                width, height = min(right * BLOCK_SIZE, self.width) - x, min(bottom * BLOCK_SIZE, self.height) - y
                blobs.append(Blob((x, y, width, height), min(size * BLOCK_SIZE**2, width * height), age))
        return accepted, blobs


def _find_outliers(features: np.ndarray, expected: np.ndarray, limits: np.ndarray) -> np.ndarray:
    is_outlier = np.empty(features.shape[1], np.uint8)
    flag_outliers(features, expected, limits, is_outlier)
    return is_outlier


def _compound_alpha(alpha: float, elapsed_seconds: float) -> float:
    return min(1 - (1 - alpha) ** (elapsed_seconds / _FRAME_SECONDS), _MAX_ALPHA)
