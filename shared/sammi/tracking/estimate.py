"""The kernels' record of one track, and its constant-velocity Kalman filter. The record is a checkpoint format.

Lengths are in cells of the foreground grid, and times in seconds.
"""

from typing import Any

import numpy as np

from sammi.jit.decorators import inline_kernel

Record = Any  # one item of a structured array
BAND_COUNT = 4  # horizontal bands of a silhouette, each with its own colour
MAX_TRACKS = 96  # including tentative tracks; bounds the time per frame

# The rows of an axis: the mean, then the covariance.
POSITION, VELOCITY, POSITION_VARIANCE, COVARIANCE, VELOCITY_VARIANCE = range(5)

ESTIMATE_DTYPE = np.dtype(
    [
        ("x", "<f8", 5),  # the axis of the centre column
        ("y", "<f8", 5),  # the axis of the bottom edge, which can be outside the frame
        ("height", "<f8"),
        ("height_variance", "<f8"),
        ("aspect", "<f8"),  # width / height
        ("colours", "<f8", (BAND_COUNT, 3)),  # luma, I and Q
        ("colour_weights", "<f8", BAND_COUNT),  # seconds for which each band's colour was observed
        ("uprightness", "<f8"),  # seconds seen as an upright person, minus seconds seen as a compact object
        ("evidence", "<f8"),  # the time integral of the score above its cost; the track ends below 0
        ("score", "<f8"),  # of the last fit: 1 if it alone explains foreground in its whole silhouette
        ("moving_fraction", "<f8"),  # of its foreground, in blocks that are not stationary
        ("inside_fraction", "<f8"),  # of its silhouette, in the frame
        ("hidden_fraction", "<f8"),  # of that part, on the foreground of a track in front
        ("area", "<f8"),  # of its foreground
        ("component", "<f8"),  # the label of the component that has most of its foreground, or 0
        ("component_height", "<f8"),  # of that component
        ("age", "<f8"),
        ("anchor", "<f8", 2),  # the centre at the last displacement
        ("displacement_count", "<f8"),
        ("displaced_age", "<f8"),  # `age` at the last displacement
        ("sampled_count", "<f8"),  # `displacement_count` at its last perspective sample
        ("parent", "<f8"),  # 1 + the index at its birth of the moving estimate in whose component it began, or 0
        ("seen_count", "<f8"),  # consecutive updates in which it was seen
    ]
)


@inline_kernel
def predict_axis(axis: np.ndarray, elapsed: float, acceleration: float, position_noise: float) -> None:
    """Advance `axis` by `elapsed`. The two noise terms are standard deviations after one second."""
    noise = acceleration**2 * elapsed
    axis[POSITION] += axis[VELOCITY] * elapsed
    axis[POSITION_VARIANCE] += elapsed * (
        2 * axis[COVARIANCE] + elapsed * (axis[VELOCITY_VARIANCE] + noise / 3) + position_noise**2
    )
    axis[COVARIANCE] += elapsed * (axis[VELOCITY_VARIANCE] + noise / 2)
    axis[VELOCITY_VARIANCE] += noise


@inline_kernel
def correct_axis(axis: np.ndarray, shift: float, variance: float) -> None:
    """Condition `axis` on a posterior position, which is `shift` from the prediction and has `variance`."""
    variance = min(variance, axis[POSITION_VARIANCE])
    gain = axis[COVARIANCE] / axis[POSITION_VARIANCE]
    axis[POSITION] += shift
    axis[VELOCITY] += gain * shift
    axis[VELOCITY_VARIANCE] -= gain**2 * (axis[POSITION_VARIANCE] - variance)
    axis[COVARIANCE], axis[POSITION_VARIANCE] = gain * variance, variance


@inline_kernel
def is_upright(estimate: Record) -> bool:
    """Return whether `estimate` has a person's silhouette, and not that of a compact object."""
    return estimate.uprightness > 0


@inline_kernel
def set_box(estimate: Record, component: Record, weight: float) -> None:
    """Move the box of `estimate` toward that of `component` by the fraction `weight`."""
    width = estimate.aspect * estimate.height
    width += weight * (component.right - component.left - width)
    estimate.height += weight * (component.bottom - component.top - estimate.height)
    estimate.aspect = width / estimate.height
    estimate.x[POSITION] += weight * ((component.left + component.right) / 2 - estimate.x[POSITION])
    estimate.y[POSITION] += weight * (component.bottom - estimate.y[POSITION])
