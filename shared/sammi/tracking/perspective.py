"""Learns a person's height at each position of the feet, from the components of people who walk alone.

On flat ground that height is linear in the position. A robust Bayesian regression fits it, so its variance is large
where nobody has walked. Lengths are in cells.
"""

import math

import numpy as np

from sammi.jit.decorators import inline_kernel, no_alloc_kernel
from sammi.tracking.components import has_upright_shape
from sammi.tracking.estimate import POSITION, Record, is_upright
from sammi.tracking.parameters import TrackerParameters
from sammi.tracking.silhouette import UPRIGHT_FILL

MAX_SAMPLES = 192  # the most recent are kept
BOOTSTRAP_SAMPLE_COUNT = 16  # up to which a sample need not have travelled; more let one stationary blob set the plane
MIN_SAMPLE_HEIGHT = 6  # cells
MIN_SAMPLE_AREA_RATIO, MAX_SAMPLE_AREA_RATIO = 0.13, 0.36  # area / height² of one person
DEFAULT_AREA_RATIO = 0.23  # a person's area / height², before any sample
# A sample's standard deviation, which is more than its error, since consecutive samples are correlated.
SAMPLE_NOISE, SAMPLE_NOISE_CELLS = 0.15, 3.0  # a fraction of its height, plus a constant
OUTLIER_ERROR = 0.12  # relative error at which a sample has a quarter of its weight
PRIOR_SLOPE, PRIOR_SLOPE_SPREAD, PRIOR_TILT_SPREAD = 0.4, 0.3, 0.03  # height per cell downward, and to the right
MAX_UNCERTAINTY = 0.2  # standard deviation / height, up to which the plane alone gives a height
COMPONENT_SPREAD = 0.15  # standard deviation of a person's height, relative to that of their component
PRIOR_SAMPLE_COUNT = 3  # the weight of `DEFAULT_AREA_RATIO`
CANDIDATE_DISCOUNT = 0.85  # of a new plane's support, so that only a clearly better one replaces the fit
# A view is compact once `upright_share` is this far below 0. Heads and fragments give a new view some compact votes.
COMPACT_VIEW_SHARE = 0.2
CANDIDATE_SLOPES = (0.1, 0.35, 0.8, 1.4)  # from a high camera to one below eye level

# A checkpoint format.
PERSPECTIVE_DTYPE = np.dtype(
    [
        ("samples", "<f8", (MAX_SAMPLES, 5)),  # x, y, height, area and width, in a ring
        ("sample_count", "<f8"),
        ("centre", "<f8", 3),  # the weighted mean x, y and height
        ("slopes", "<f8", 2),  # height per cell along x and y
        ("variances", "<f8", 3),  # of the two slopes and the mean height
        ("area_ratio", "<f8"),  # a person's area / height²
        ("box_aspect", "<f8"),  # the width / height of a person's box
        ("upright_share", "<f8"),  # moving average of lone tracks' shapes: 1 for upright, -1 for compact
    ]
)


@inline_kernel
def predict_height(perspective: Record, x: float, y: float) -> tuple[float, float]:
    """Return the height of a person whose feet are at (`x`, `y`), and its variance, which is huge without samples."""
    if not perspective.sample_count:
        return 1.0, 1e12
    dx, dy, variances = x - perspective.centre[0], y - perspective.centre[1], perspective.variances
    height = perspective.centre[2] + perspective.slopes[0] * dx + perspective.slopes[1] * dy
    return max(height, 1.0), variances[0] * dx**2 + variances[1] * dy**2 + variances[2]


@inline_kernel
def is_height_known(perspective: Record, x: float, y: float) -> bool:
    """Return whether the plane alone gives the height of a person whose feet are at (`x`, `y`)."""
    height, variance = predict_height(perspective, x, y)
    return variance <= (MAX_UNCERTAINTY * height) ** 2


@inline_kernel
def estimate_height(perspective: Record, x: float, y: float, component_height: float) -> tuple[float, float]:
    """Return `predict_height`, but where that is uncertain, the height of the component that the person is in."""
    height, variance = predict_height(perspective, x, y)
    if variance > (MAX_UNCERTAINTY * height) ** 2 and component_height:
        component_variance = (COMPONENT_SPREAD * max(component_height, height)) ** 2
        gain = variance / (variance + component_variance)
        return height + gain * (component_height - height), gain * component_variance
    return height, variance


@inline_kernel
def is_compact_view(perspective: Record) -> bool:
    """Return whether most objects in this view are compact, as on a road or from overhead."""
    return perspective.upright_share < -COMPACT_VIEW_SHARE


@inline_kernel
def get_person_aspect(perspective: Record, parameters: TrackerParameters) -> float:
    """Return the width / height of a person's silhouette in this view."""
    aspect = parameters.width_ratio * (perspective.area_ratio or DEFAULT_AREA_RATIO) / UPRIGHT_FILL
    return min(aspect, perspective.box_aspect or aspect)


@no_alloc_kernel
def learn_perspective(
    perspective: Record, estimates: np.ndarray, components: np.ndarray, parameters: TrackerParameters
) -> None:
    """Sample the components that have the shape of one person, and the well-fitted people of other components.

    `components` is indexed by label. Once there are enough samples, only people who travel count.
    """
    previous_count = perspective.sample_count
    for component in components[1:]:
        width, height = component.right - component.left, component.bottom - component.top
        if (
            component.is_persistent
            and (component.has_moved or previous_count < BOOTSTRAP_SAMPLE_COUNT)
            and not component.is_clipped
            and has_upright_shape(component)
            and MIN_SAMPLE_AREA_RATIO < component.area / height**2 < MAX_SAMPLE_AREA_RATIO
            and 2 * component.moving_area > component.area
        ):
            _add_sample(perspective, component.left + width / 2, component.bottom, height, component.area, width)
    for estimate in estimates:
        if (
            previous_count > 0
            and is_upright(estimate)
            and estimate.displaced_age == estimate.age
            and estimate.score >= parameters.min_sample_score
            and estimate.inside_fraction == 1
            and components[int(estimate.component)].track_count > 1
        ):
            area, width = perspective.area_ratio * estimate.height**2, perspective.box_aspect * estimate.height
            _add_sample(perspective, estimate.x[POSITION], estimate.y[POSITION], estimate.height, area, width)
    if perspective.sample_count > previous_count:
        _fit_plane(perspective, parameters.foot_noise)


@no_alloc_kernel
def _add_sample(perspective: Record, x: float, y: float, height: float, area: float, width: float) -> None:
    if height >= MIN_SAMPLE_HEIGHT:
        sample = perspective.samples[int(perspective.sample_count) % MAX_SAMPLES]
        sample[0], sample[1], sample[2], sample[3], sample[4] = x, y, height, area, width
        perspective.sample_count += 1


@no_alloc_kernel
def _fit_plane(perspective: Record, foot_noise: float) -> None:
    """Refit the plane from the best of itself and some planes through the newest sample, which escapes a wrong fit."""
    samples = perspective.samples[: min(int(perspective.sample_count), MAX_SAMPLES)]
    newest = samples[int(perspective.sample_count - 1) % MAX_SAMPLES]
    centre, slopes = perspective.centre, perspective.slopes
    best_support = _measure_support(samples, centre, slopes[0], slopes[1])
    for slope in CANDIDATE_SLOPES:
        support = CANDIDATE_DISCOUNT * _measure_support(samples, newest, 0.0, slope)
        if support > best_support:
            best_support, slopes[0], slopes[1] = support, 0.0, slope
            centre[0], centre[1], centre[2] = newest[0], newest[1], newest[2]
    _refine_plane(perspective, samples, foot_noise)


@inline_kernel
def _weigh_inlier(height: float, expected: float) -> float:
    return 1 / (1 + ((height - expected) / (OUTLIER_ERROR * height + 1)) ** 2) ** 2


@no_alloc_kernel
def _measure_support(samples: np.ndarray, point: np.ndarray, slope_x: float, slope_y: float) -> float:
    """Return the weighted count of the inliers of a plane through `point`. Fragments are short, so they count less."""
    support = 0.0
    for index in range(len(samples)):
        x, y, height = samples[index, 0], samples[index, 1], samples[index, 2]
        support += math.sqrt(height) * _weigh_inlier(
            height, point[2] + slope_x * (x - point[0]) + slope_y * (y - point[1])
        )
    return support


@no_alloc_kernel
def _refine_plane(perspective: Record, samples: np.ndarray, foot_noise: float) -> None:
    """Apply one step of iteratively reweighted least squares."""
    centre, slopes, variances = perspective.centre, perspective.slopes, perspective.variances
    total = sx = sy = sh = sxx = sxy = syy = sxh = syh = inlier_sum = ratio_sum = aspect_sum = noise_sum = 0.0
    for index in range(len(samples)):
        x, y, height, area = samples[index, 0], samples[index, 1], samples[index, 2], samples[index, 3]
        inlier_weight = _weigh_inlier(height, centre[2] + slopes[0] * (x - centre[0]) + slopes[1] * (y - centre[1]))
        weight = inlier_weight / (SAMPLE_NOISE * height + SAMPLE_NOISE_CELLS) ** 2
        total, sx, sy, sh = total + weight, sx + weight * x, sy + weight * y, sh + weight * height
        sxx, sxy, syy = sxx + weight * x * x, sxy + weight * x * y, syy + weight * y * y
        sxh, syh = sxh + weight * x * height, syh + weight * y * height
        inlier_sum, ratio_sum = inlier_sum + inlier_weight, ratio_sum + inlier_weight * area / height**2
        noise_sum += weight * (foot_noise * height) ** 2
        aspect_sum += inlier_weight * samples[index, 4] / height
    sxx += 1 / PRIOR_TILT_SPREAD**2 - sx * sx / total
    # An error of the bottom edge is also one of the height, and would bias the slope toward 1. Discount it.
    syy, syh = syy - sy * sy / total, syh - sy * sh / total
    signal_fraction = max(1 - noise_sum / max(syy, 1e-9), 0.0)
    syh = (syh - min(noise_sum, syy)) * min(2 * signal_fraction, 1.0)
    syy = syy * signal_fraction * min(2 * signal_fraction, 1.0) + 1 / PRIOR_SLOPE_SPREAD**2
    sxy, sxh = (sxy - sx * sy / total) * signal_fraction, sxh - sx * sh / total
    syh += PRIOR_SLOPE / PRIOR_SLOPE_SPREAD**2
    determinant = sxx * syy - sxy**2
    centre[0], centre[1], centre[2] = sx / total, sy / total, sh / total
    slopes[0], slopes[1] = (syy * sxh - sxy * syh) / determinant, (sxx * syh - sxy * sxh) / determinant
    variances[0], variances[1], variances[2] = syy / determinant, sxx / determinant, 1 / total
    perspective.box_aspect = aspect_sum / inlier_sum
    perspective.area_ratio = (ratio_sum + PRIOR_SAMPLE_COUNT * DEFAULT_AREA_RATIO) / (inlier_sum + PRIOR_SAMPLE_COUNT)
