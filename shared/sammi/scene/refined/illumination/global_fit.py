"""Fits one gain, offset and tint to the change from the background to the frame, robustly."""

import numpy as np

from sammi.jit.decorators import inline_kernel
from sammi.jit.simd_float import Vector, extract_lane, load_vector, make_vector, reduce_sum
from sammi.scene.constants import AC_MASK, CHROMA_MASK, FEATURE_COUNT, ZERO_FEATURES
from sammi.scene.modes import Modes, clip_to_white, get_mode_value
from sammi.scene.refined.block_statistics import BlockStatistics, compute_distance
from sammi.scene.refined.illumination.transform import GLARE_LEVEL, ILLUMINATION_SAMPLES, LUMA_OFFSET, apply_transform
from sammi.scene.sampling import get_sample_index

_TEXTURE_WEIGHT = 10  # weight of AC energy relative to the luma DC in the regression
_MIN_FIT_GAIN, _MAX_FIT_GAIN = 0.15, 7  # A fit outside this range is rejected.
_MODAL_WINDOW_LOW, _MODAL_WINDOW_HIGH = 0.96, 1.04  # gain ratios that count as equal in the initial estimate
_FIT_TOLERANCES = (120, 60, 30, 30)  # distance at which a sample has half weight, per iteration
_RELATIVE_FIT_TOLERANCE = 0.15  # added to the tolerance per unit of AC and chroma magnitude
_GLARE_ERROR_FACTOR = 0.3  # scales the error of a clipped sample, so that it can still be an inlier
_GLARE_WEIGHT = 0.01  # regression weight of a clipped sample
_ABORT_INLIER_FRACTION = 0.1  # The iterations stop below this inlier fraction.
_MIN_INLIER_FRACTION = 0.4  # The fit is rejected below this inlier fraction.
_WEAK_PRIOR_INLIER_FRACTION = 0.8  # Above this inlier fraction the weak prior applies.
_WEAK_PRIOR = 100  # luma standard deviation, in DC units, at which the data and the zero-offset prior weigh equally
_STRONG_PRIOR = 1000  # the same, for a fit with fewer inliers
_MIN_TINT_FRACTION = 0.3  # of the samples must be unclipped inliers for the tint to be updated
_MODAL_CANDIDATE_STRIDE = 3  # Every n-th gain is a candidate for the initial estimate.
_WEIGHT_EXPONENT = 4  # steepness of the robust weight; raising it rejects outliers more sharply
_AC_AND_CHROMA_MASK = (0, 1, 1, 1, 1, 1, 1, 1)  # every feature except the luma DC


@inline_kernel
def find_modal_gain(gains: np.ndarray) -> float:
    """Return the gain with the most similar gains.

    Unlike the median, it is robust when objects cover half the frame.
    """
    modal_gain, max_count = 1.0, 0
    for candidate in range(0, len(gains), _MODAL_CANDIDATE_STRIDE):
        low = gains[candidate] * np.float32(_MODAL_WINDOW_LOW)
        high = gains[candidate] * np.float32(_MODAL_WINDOW_HIGH)
        close_count = 0
        for other in range(len(gains)):
            close_count += (gains[other] > low) & (gains[other] < high)
        if close_count > max_count:
            modal_gain, max_count = gains[candidate], close_count
    return modal_gain


@inline_kernel
def fit_transform(
    modes: Modes, statistics: BlockStatistics, blocks: np.ndarray, initial_gain: float, feature_mask: Vector
) -> tuple[float, float, Vector, float]:
    """Fit luma as gain × old + offset and chroma as gain × old + tint, by iteratively reweighted least squares.

    `feature_mask` selects the features that determine the weights. Return the gain, offset, tint and inlier fraction,
    or the identity transform and 0 if the fit is rejected.
    """
    gain, offset = initial_gain, LUMA_OFFSET * (initial_gain - 1)
    tint = zero_tint = make_vector(ZERO_FEATURES)
    chroma_mask = make_vector(CHROMA_MASK)
    ac_mask = make_vector(AC_MASK)
    inlier_sum = identity_inlier_sum = 0.0
    for tolerance in _FIT_TOLERANCES:
        inlier_sum = identity_inlier_sum = 0.0
        weight_sum = sum_old = sum_new = old_old = old_new = 0.0
        residual_sum = zero_tint
        for sample in range(ILLUMINATION_SAMPLES):
            block = get_sample_index(sample, len(blocks))
            observed, background = load_vector(blocks, (block, 0), FEATURE_COUNT), get_mode_value(modes, 0, block)
            predicted = clip_to_white(apply_transform(background, gain, offset, tint))
            is_glare = max(extract_lane(observed, 0), extract_lane(background, 0)) > GLARE_LEVEL
            error = (observed - predicted) * (_GLARE_ERROR_FACTOR if is_glare else 1)
            error_scale = (
                tolerance
                + statistics.noise_level[block]
                + _RELATIVE_FIT_TOLERANCE * compute_distance(observed * make_vector(_AC_AND_CHROMA_MASK))
            )
            weight = 1 / (1 + (compute_distance(error * feature_mask) / error_scale) ** _WEIGHT_EXPONENT)
            identity_inlier_sum += 1 / (
                1 + (compute_distance((observed - background) * feature_mask) / error_scale) ** _WEIGHT_EXPONENT
            )
            inlier_sum += weight
            weight *= _GLARE_WEIGHT if is_glare else 1
            old, new = extract_lane(background, 0), extract_lane(observed, 0)
            weight_sum += weight
            sum_old += weight * old
            sum_new += weight * new
            # AC terms measure the gain independently of the offset, so two local lights do not fit as one contrast
            # change.
            model_energy = reduce_sum(background * background * ac_mask)
            cross_energy = reduce_sum(background * observed * ac_mask)
            old_old += weight * (old * old + _TEXTURE_WEIGHT * model_energy)
            old_new += weight * (old * new + _TEXTURE_WEIGHT * cross_energy)
            residual_sum += error * weight
        if inlier_sum < ILLUMINATION_SAMPLES * _ABORT_INLIER_FRACTION:
            break
        mean_old, mean_new = sum_old / weight_sum, sum_new / weight_sum
        # Regularise toward zero offset, which matters when the frame is nearly uniform or has few inliers.
        pure_gain = (mean_new + LUMA_OFFSET) / (mean_old + LUMA_OFFSET)
        prior_weight = (
            _WEAK_PRIOR if inlier_sum > _WEAK_PRIOR_INLIER_FRACTION * ILLUMINATION_SAMPLES else _STRONG_PRIOR
        ) ** 2
        covariance, variance = old_new / weight_sum - mean_old * mean_new, old_old / weight_sum - mean_old**2
        gain = (covariance + prior_weight * pure_gain) / (variance + prior_weight)
        offset = mean_new - gain * mean_old
        # Otherwise a few unclipped objects would determine the tint.
        if weight_sum > ILLUMINATION_SAMPLES * _MIN_TINT_FRACTION:
            tint += residual_sum * chroma_mask * (1 / (sum_new + weight_sum * LUMA_OFFSET))
    if (
        inlier_sum < ILLUMINATION_SAMPLES * _MIN_INLIER_FRACTION
        or inlier_sum < identity_inlier_sum
        or not _MIN_FIT_GAIN < gain < _MAX_FIT_GAIN
    ):
        return 1.0, 0.0, zero_tint, 0.0
    return gain, offset, tint, inlier_sum / ILLUMINATION_SAMPLES
