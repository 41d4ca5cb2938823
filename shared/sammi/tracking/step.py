"""One update of all estimates: predict, fit, vote on shapes, learn the perspective, and start tracks."""

import math

import numpy as np

from sammi.jit.decorators import entry_kernel, inline_kernel
from sammi.tracking.births import initialize_motion, start_tracks
from sammi.tracking.components import (
    clear_cells,
    decode_cells,
    erase_scenery,
    exclude_components,
    has_upright_shape,
    label_components,
)
from sammi.tracking.estimate import COVARIANCE, POSITION, VELOCITY, VELOCITY_VARIANCE, Record, is_upright, predict_axis
from sammi.tracking.parameters import TrackerParameters
from sammi.tracking.perspective import (
    MAX_UNCERTAINTY,
    estimate_height,
    get_person_aspect,
    is_compact_view,
    learn_perspective,
    predict_height,
)
from sammi.tracking.recovery import recover_tracks
from sammi.tracking.reports import write_report
from sammi.tracking.search import MIN_HEIGHT, fit_estimate
from sammi.tracking.shapes import ESTABLISHED_UPRIGHTNESS, update_shapes
from sammi.tracking.silhouette import UPRIGHT_FILL
from sammi.tracking.workspace import Workspace

COMPACT_ACCELERATION = 2.0  # standard deviation of a compact track's change of speed in one second, in its own size
MIN_INSIDE_FRACTION = 0.1  # of a silhouette; with less inside the frame, the track has left
DISPLACEMENT_FRACTION = 0.25  # A displacement is this fraction of the square root of the box's area, plus one cell.
FIRST_DISPLACEMENT_FACTOR = 0.5  # of that distance, for a person's first; a lower value confirms sooner, and more noise
MIN_SETTLED_SECONDS = 0.5  # the age from which that factor applies; until then, a fit still converges on its blob
SPEED_EVIDENCE_GAIN = 3.0  # the added multiple of a person's positive evidence for each height per second of speed
# A track with this fraction of an upright component has at least this score, however thin the person is.
MIN_OUTLINE_FRACTION, MIN_OUTLINE_SCORE = 0.6, 0.45
DISPLACEMENT_SECONDS = 0.1  # A displacement that is that many times larger is worth this much time as evidence.
MAX_UNMOVED_SECONDS = 3.0  # after which a track that has never moved ends, once its foreground is stationary
MIN_MOVING_FRACTION = 0.3
# A person who appears in a group that has moved need not move, from this age and score.
MIN_MEMBER_SECONDS, MIN_MEMBER_SCORE = 0.7, 0.55
MIN_FITTED_COVERAGE = 0.6  # the fraction of a silhouette on foreground, below which its motion is doubted


@inline_kernel
def _predict_estimate(estimate: Record, elapsed: float, perspective: Record, parameters: TrackerParameters) -> None:
    size, acceleration_x, acceleration_y = estimate.height, parameters.acceleration_x, parameters.acceleration_y
    if not estimate.x[VELOCITY_VARIANCE]:  # its motion was reset
        estimate.x[VELOCITY] = estimate.y[VELOCITY] = estimate.x[COVARIANCE] = estimate.y[COVARIANCE] = 0
        initialize_motion(estimate, parameters)
    if is_upright(estimate):
        growth = perspective.slopes[0] * estimate.x[VELOCITY] + perspective.slopes[1] * estimate.y[VELOCITY]
        estimate.height = max(size + growth * elapsed, size / 2, MIN_HEIGHT)
        # A silhouette that has slipped off the foreground means a sudden turn or stop.
        coverage = estimate.area / (UPRIGHT_FILL * estimate.aspect * size**2 * max(estimate.inside_fraction, 0.1))
        size *= 1 + parameters.manoeuvre_gain * max(1 - coverage / MIN_FITTED_COVERAGE, 0)
        estimate.aspect = get_person_aspect(perspective, parameters)
    else:
        size *= math.sqrt(estimate.aspect)
        acceleration_x = acceleration_y = COMPACT_ACCELERATION
    if estimate.score < parameters.seen_score:
        estimate.x[VELOCITY] *= math.exp(-parameters.hidden_damping * elapsed)
        estimate.y[VELOCITY] *= math.exp(-parameters.hidden_damping * elapsed)
    predict_axis(estimate.x, elapsed, acceleration_x * size, parameters.position_noise * size)
    predict_axis(estimate.y, elapsed, acceleration_y * size, parameters.position_noise * size)
    estimate.height_variance += (parameters.height_noise * estimate.height) ** 2 * elapsed
    estimate.age += elapsed


@inline_kernel
def _credit_outline(estimate: Record, component: Record) -> None:
    """Raise the score of a person who is not hidden, and whose `component` has the shape of one person."""
    is_visible = estimate.component > 0 and is_upright(estimate) and not estimate.hidden_fraction
    if is_visible and has_upright_shape(component) and estimate.area >= MIN_OUTLINE_FRACTION * component.area:
        estimate.score = max(estimate.score, MIN_OUTLINE_SCORE)


@inline_kernel
def _discount_fragment(estimate: Record, perspective: Record, parameters: TrackerParameters) -> None:
    """Reduce the score of a track that is much smaller than a person at its position, however well it fits."""
    is_compact = estimate.uprightness < -ESTABLISHED_UPRIGHTNESS
    if not is_upright(estimate) and is_compact_view(perspective):
        return
    component_height = 0.0 if is_compact else estimate.component_height
    height, variance = estimate_height(perspective, estimate.x[POSITION], estimate.y[POSITION], component_height)
    min_area = get_person_aspect(perspective, parameters) * max(height - math.sqrt(variance), 1.0) ** 2
    estimate.score *= min(estimate.aspect * estimate.height**2 / (parameters.fragment_ratio * min_area), 1.0) ** 2


@inline_kernel
def _update_evidence(estimate: Record, elapsed: float, parameters: TrackerParameters) -> None:
    x, y = estimate.x[POSITION], estimate.y[POSITION] - estimate.height / 2
    min_distance = 1 + DISPLACEMENT_FRACTION * estimate.height * math.sqrt(estimate.aspect)
    if is_upright(estimate) and not estimate.displacement_count and estimate.age >= MIN_SETTLED_SECONDS:
        min_distance *= FIRST_DISPLACEMENT_FACTOR
    distance_ratio = math.hypot(x - estimate.anchor[0], y - estimate.anchor[1]) / min_distance
    seconds = elapsed
    estimate.seen_count = (estimate.seen_count + 1) * (estimate.score >= parameters.seen_score)
    if estimate.seen_count and distance_ratio >= 1:
        estimate.anchor[0], estimate.anchor[1], estimate.displaced_age = x, y, estimate.age
        estimate.displacement_count += 1
        if not is_upright(estimate):  # A fast vehicle is in view for few updates.
            seconds = max(elapsed, DISPLACEMENT_SECONDS * distance_ratio)
    is_clear = estimate.age >= MIN_MEMBER_SECONDS and estimate.score >= MIN_MEMBER_SCORE
    if estimate.parent and is_upright(estimate) and is_clear:
        estimate.displacement_count = max(estimate.displacement_count, 1)
    cost = parameters.existence_cost + estimate.hidden_fraction * (parameters.hidden_cost - parameters.existence_cost)
    # A fit at a new position is more independent of the last one.
    if is_upright(estimate) and estimate.displacement_count > 0 and estimate.score > cost:
        seconds *= 1 + SPEED_EVIDENCE_GAIN * math.hypot(estimate.x[VELOCITY], estimate.y[VELOCITY]) / estimate.height
    estimate.evidence = min(estimate.evidence + seconds * (estimate.score - cost), parameters.max_evidence)
    is_scenery = estimate.age > MAX_UNMOVED_SECONDS and estimate.moving_fraction < MIN_MOVING_FRACTION
    if estimate.inside_fraction < MIN_INSIDE_FRACTION or (is_scenery and not estimate.displacement_count):
        estimate.evidence = -1.0


@inline_kernel
def _remove_ended(estimates: np.ndarray) -> int:
    """Move the `estimates` that have not ended to the front, in order, and return their count."""
    count = 0
    for index in range(len(estimates)):
        if estimates[index].evidence >= 0:
            if count < index:
                estimates[count] = estimates[index]
            count += 1
    return count


@entry_kernel
def update_estimates(
    count: int,
    perspectives: np.ndarray,
    blocks: np.ndarray,
    scenery: np.ndarray,
    ignored: np.ndarray,
    min_area: float,
    frame: tuple[float, float, float],
    elapsed: float,
    workspace: Workspace,
    parameters: TrackerParameters,
) -> tuple[int, int]:
    """Update the first `count` of `workspace.estimates`, append new ones, fill `reports`, and remove those that ended.

    Returns the counts of the reports and of the remaining estimates.
    `blocks` is the foreground, `elapsed` the seconds since the last update, and `perspectives` has one record.
    `frame` is the width, the height and a cell's side in pixels. See `components.py` for the other arguments.
    """
    perspective, estimates = perspectives[0], workspace.estimates[:count]
    cell_count = decode_cells(blocks, workspace)
    erase_scenery(scenery, frame[2], estimates, workspace)
    component_count = label_components(workspace.labels, cell_count, workspace.components, workspace)
    exclude_components(component_count, cell_count, min_area, ignored, workspace)
    for estimate in estimates:
        _predict_estimate(estimate, elapsed, perspective, parameters)
    for index in range(count):
        fit_estimate(estimates, index, elapsed, perspective, workspace, parameters)
        _credit_outline(estimates[index], workspace.components[int(estimates[index].component)])
        _discount_fragment(estimates[index], perspective, parameters)
        _update_evidence(estimates[index], elapsed, parameters)
    recover_tracks(estimates, parameters)
    update_shapes(estimates, elapsed, perspective, workspace.components)
    learn_perspective(perspective, estimates, workspace.components[: component_count + 1], parameters)
    new_count = start_tracks(count, cell_count, perspective, workspace, parameters)
    for index in range(new_count):
        estimate = workspace.estimates[index]
        height, variance = predict_height(perspective, estimate.x[POSITION], estimate.y[POSITION])
        person_area = perspective.area_ratio * height**2 * (variance <= (MAX_UNCERTAINTY * height) ** 2)
        write_report(estimate, person_area, frame, parameters, workspace.reports[index])
    clear_cells(blocks, workspace)
    return new_count, _remove_ended(workspace.estimates[:new_count])
