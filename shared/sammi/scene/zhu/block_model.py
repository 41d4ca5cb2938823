"""The block level of method `zhu`: two features per block, one Gaussian per feature, and the foreground test."""

from typing import NamedTuple

import numpy as np

from sammi.jit.decorators import inline_kernel, no_alloc_kernel
from sammi.jit.simd_float import load_vector, reduce_sum
from sammi.scene.constants import BLACK_LEVEL

DC_FEATURE, AC_FEATURE = 0, 1
ZHU_LUMA_COUNT = 25  # zigzag coefficients needed to cover the lowest 4×4 frequencies

_ZIGZAG = [(i, d - i) if d % 2 else (d - i, i) for d in range(7) for i in range(d + 1)][:ZHU_LUMA_COUNT]
AC_WEIGHTS = np.array([i * i + j * j if max(i, j) < 4 else 0 for i, j in _ZIGZAG], np.float32)

_MAX_ERROR_RATIO = 2  # One frame's error is clipped to this multiple of the limit; more lets objects inflate σ.
_FLUSH_THRESHOLD = 1e-3  # Smaller values are set to 0.


class Gaussians(NamedTuple):
    mean: np.ndarray  # float32 [feature, block]: f̂ in the slides
    variance: np.ndarray  # float32 [feature, block]
    last_change_features: np.ndarray  # float32 [feature, block]
    changed_at: np.ndarray  # float64 [block]: timestamp of the last change, in seconds
    boosted_rate: np.ndarray  # float32 [block]: α_max × 0.5ⁿ in the slides, n frames after a fast update was requested
    history: np.ndarray  # uint32 [block]: bit n is set if a blob that covered this block was detected n frames ago

    @classmethod
    def from_features(cls, features: np.ndarray, timestamp: float) -> Gaussians:
        """Return a model whose means are `features`, with zero variance."""
        block_count = features.shape[1]
        changed_at = np.full(block_count, timestamp)
        boosted_rate = np.zeros(block_count, np.float32)
        history = np.zeros(block_count, np.uint32)
        return cls(features.copy(), np.zeros_like(features), features.copy(), changed_at, boosted_rate, history)


class ForegroundTest(NamedTuple):
    deviations: float  # κ
    margin: float  # λ
    min_dc_deviation: float  # lower bound on σ, in feature units
    min_ac_deviation: float


@no_alloc_kernel
def extract_features(blocks: np.ndarray, weights: np.ndarray, features: np.ndarray) -> None:
    """Write each block's DC, measured from black, and its weighted AC magnitude to `features`."""
    low, middle, high = load_vector(weights, (1,), 8), load_vector(weights, (9,), 8), load_vector(weights, (17,), 8)
    for block in range(len(blocks)):
        features[DC_FEATURE, block] = max(blocks[block, 0] - BLACK_LEVEL, 0)
        weighted = abs(load_vector(blocks, (block, 1), 8)) * low + abs(load_vector(blocks, (block, 9), 8)) * middle
        features[AC_FEATURE, block] = reduce_sum(weighted + abs(load_vector(blocks, (block, 17), 8)) * high)


@no_alloc_kernel
def compute_limits(model: Gaussians, test: ForegroundTest, limits: np.ndarray) -> None:
    """Write the foreground threshold κσ + λf̂ of each feature and block to `limits`."""
    deviations, margin = np.float32(test.deviations), np.float32(test.margin)
    for feature, min_deviation in (
        (DC_FEATURE, np.float32(test.min_dc_deviation)),
        (AC_FEATURE, np.float32(test.min_ac_deviation)),
    ):
        mean, variance, limit = model.mean[feature], model.variance[feature], limits[feature]
        for block in range(len(limit)):
            limit[block] = deviations * max(np.sqrt(variance[block]), min_deviation) + margin * mean[block]


@no_alloc_kernel
def flag_outliers(features: np.ndarray, expected: np.ndarray, limits: np.ndarray, is_outlier: np.ndarray) -> None:
    """Set `is_outlier` for each block where either feature differs from `expected` by more than its limit."""
    for block in range(len(is_outlier)):
        dc = abs(features[DC_FEATURE, block] - expected[DC_FEATURE, block])
        ac = abs(features[AC_FEATURE, block] - expected[AC_FEATURE, block])
        is_outlier[block] = (dc > limits[DC_FEATURE, block]) | (ac > limits[AC_FEATURE, block])


@no_alloc_kernel
def record_changes(model: Gaussians, features: np.ndarray, is_changed: np.ndarray, timestamp: float) -> None:
    """Store `features` and `timestamp` for each block where `is_changed` is set."""
    for block in range(len(is_changed)):
        if is_changed[block]:
            model.last_change_features[DC_FEATURE, block] = features[DC_FEATURE, block]
            model.last_change_features[AC_FEATURE, block] = features[AC_FEATURE, block]
            model.changed_at[block] = timestamp


@no_alloc_kernel
def update_gaussians(
    model: Gaussians,
    features: np.ndarray,
    limits: np.ndarray,
    is_frozen: np.ndarray,
    alphas: np.ndarray,
    boost_decay: float,
) -> None:
    """Apply exponential smoothing, with α = 0 where `is_frozen` and else the larger of α_min and `boosted_rate`."""
    for feature in (DC_FEATURE, AC_FEATURE):
        values, mean, variance = features[feature], model.mean[feature], model.variance[feature]
        min_alpha = alphas[feature]
        for block in range(len(is_frozen)):
            alpha = np.float32(0) if is_frozen[block] else max(min_alpha, model.boosted_rate[block])
            # The first frames of a new object are classified as noise, and must not increase σ enough to mask it.
            max_error = np.float32(_MAX_ERROR_RATIO) * limits[feature, block]
            error = min(max(values[block] - mean[block], -max_error), max_error)
            mean[block] += alpha * error
            variance[block] = _flush_to_zero(variance[block] + alpha * (error * error - variance[block]))
            mean[block] = _flush_to_zero(mean[block])
    for block in range(len(is_frozen)):
        model.boosted_rate[block] = _flush_to_zero(model.boosted_rate[block] * np.float32(boost_decay))


@inline_kernel
def _flush_to_zero(value: np.float32) -> np.float32:
    """Return `value`, or 0 if it is near 0. Decay would otherwise produce denormal numbers, which are slow."""
    return value if value > np.float32(_FLUSH_THRESHOLD) else np.float32(0)
