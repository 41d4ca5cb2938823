"""Starts tracks on the foreground that no track explains."""

import math

import numpy as np

from sammi.jit.decorators import inline_kernel, no_alloc_kernel
from sammi.tracking.components import UNLABELLED, has_upright_shape, label_components
from sammi.tracking.estimate import (
    POSITION,
    POSITION_VARIANCE,
    VELOCITY,
    VELOCITY_VARIANCE,
    Record,
    is_upright,
    set_box,
)
from sammi.tracking.parameters import TrackerParameters
from sammi.tracking.perspective import estimate_height, get_person_aspect, is_compact_view, is_height_known
from sammi.tracking.search import fit_estimate
from sammi.tracking.shapes import INITIAL_UPRIGHTNESS, MIN_GROUP_JAGGEDNESS, has_compact_shape, is_vehicle_like
from sammi.tracking.silhouette import UPRIGHT_FILL, get_span
from sammi.tracking.workspace import Workspace

MIN_AREA = 4  # cells
MAX_LONE_AREA_RATIO = 1.2  # of an upright component to its track's silhouette, up to which it has no second person
MIN_MOVING_FRACTION = 0.3  # of a residual's area; a stationary one is an object or a ghost
MAX_ATTEMPTS = 12  # per update; bounds the time in rain
MAX_HEAD_SLOPE = 0.7  # of the perspective; nearer to eye level, a head's row says nothing about the feet
MIN_NEIGHBOUR_AREA_RATIO = 0.5  # of a residual to an adjacent track; a smaller one is a part of that track
MIN_COMPONENT_FRACTION = 0.25  # of a residual to its tracked component, where no known size tells a part from a person
INITIAL_SPREAD = 0.1  # standard deviation of a new person's position, in heights
INITIAL_COLOUR_SECONDS = 0.01  # the weight of the colours at birth
FIT_PASS_COUNT = 2
LONE_INITIAL_SPEED = 0.9  # standard deviation for a new person outside a group, in heights per second; allows running
COMPACT_INITIAL_SPEED = 3.0  # standard deviation of a new compact track's speed, in its own size per second
CLIPPED_AREA_FACTOR = 0.5  # of the minimum area, for a residual at the frame's border
MAX_GROUP_HEIGHT_RATIO = 1.5  # to a person's height, for a group in a view of compact objects


@no_alloc_kernel
def _label_residuals(estimates: np.ndarray, cell_count: int, workspace: Workspace, margin: float) -> int:
    labels, (rows, columns) = workspace.residual_labels, workspace.labels.shape
    for cell in range(cell_count):
        y, x = workspace.cells[cell, 0], workspace.cells[cell, 1]
        labels[y, x] = UNLABELLED if workspace.labels[y, x] else 0
    for estimate in estimates:
        padding, bottom = margin * estimate.aspect * estimate.height, estimate.y[POSITION]
        if estimate.evidence >= 0:
            for y in range(max(int(bottom - estimate.height - padding), 0), min(int(bottom + padding) + 1, rows)):
                half_width, centre = get_span(estimate, y + 0.5)[1] + padding, estimate.x[POSITION]
                for x in range(max(int(centre - half_width + 0.5), 0), min(int(centre + half_width + 0.5), columns)):
                    # A compact track explains one component only, so that vehicles that draw apart are separated.
                    if is_upright(estimate) or workspace.labels[y, x] == estimate.component:
                        labels[y, x] = 0
    return label_components(labels, cell_count, workspace.residuals, workspace)


@no_alloc_kernel
def _propose_person(estimate: Record, residual: Record, perspective: Record, rows: int) -> bool:
    """Place a person's head on the top of `residual`. Return whether the perspective alone gave the height."""
    x, bottom, slope = residual.top_x + 0.5, residual.bottom, perspective.slopes[1]
    is_known = is_height_known(perspective, x, bottom)
    height = estimate_height(perspective, x, bottom, estimate.component_height)[0]
    if residual.top > 1 and slope < MAX_HEAD_SLOPE and is_known:
        bottom += (height - (bottom - residual.top)) / (1 - slope)
        height = max(bottom - residual.top, 2.0)
    elif bottom >= rows - 1:
        bottom = max(residual.top + height, bottom)
        height = bottom - residual.top
    half_width = min(estimate.aspect * height, residual.right - residual.left) / 2
    estimate.x[POSITION] = min(max(x, residual.left + half_width), residual.right - half_width)
    estimate.y[POSITION], estimate.height = bottom, height
    return is_known


@inline_kernel
def _find_parent(estimates: np.ndarray, label: int, x: float) -> int:
    """Return the index of the estimate in component `label` that is nearest to column `x`, or -1."""
    parent, min_distance = -1, np.inf
    for index in range(len(estimates)):
        distance = abs(estimates[index].x[POSITION] - x)
        if estimates[index].component == label and estimates[index].evidence >= 0 and distance < min_distance:
            parent, min_distance = index, distance
    return parent


@inline_kernel
def _is_compact_birth(component: Record, person_height: float, is_known: bool, perspective: Record) -> bool:
    """Return whether the first track of `component` is compact. A doubtful shape follows the view's usual one."""
    if not is_compact_view(perspective):
        # Without a perspective, the size of what is partly outside the frame is unknown, so it stays in one piece.
        return not is_known if component.is_clipped else has_compact_shape(component, perspective)
    is_low = component.bottom - component.top < MAX_GROUP_HEIGHT_RATIO * person_height
    return not (has_upright_shape(component) or (is_known and is_low and component.jaggedness >= MIN_GROUP_JAGGEDNESS))


@inline_kernel
def initialize_motion(estimate: Record, parameters: TrackerParameters) -> None:
    """Give `estimate` the velocity variances of a new track, and measure displacements from its position."""
    speed_x = (parameters.initial_speed if estimate.parent else LONE_INITIAL_SPEED) * estimate.height
    speed_y = speed_x / 2
    if not is_upright(estimate):
        speed_x = speed_y = COMPACT_INITIAL_SPEED * estimate.height * math.sqrt(estimate.aspect)
    estimate.x[VELOCITY_VARIANCE], estimate.y[VELOCITY_VARIANCE] = speed_x**2, speed_y**2
    estimate.anchor[0], estimate.anchor[1] = estimate.x[POSITION], estimate.y[POSITION] - estimate.height / 2


@no_alloc_kernel
def start_tracks(
    count: int, cell_count: int, perspective: Record, workspace: Workspace, parameters: TrackerParameters
) -> int:
    """Append an estimate to the first `count` for each residual that can be an object, and return the new count."""
    estimates, attempt_count = workspace.estimates, 0
    for label in range(1, _label_residuals(estimates[:count], cell_count, workspace, parameters.birth_margin) + 1):
        residual = workspace.residuals[label]
        if residual.area < MIN_AREA or residual.moving_area < MIN_MOVING_FRACTION * residual.area:
            continue
        if count == len(estimates) or attempt_count == MAX_ATTEMPTS:
            break
        component_label = workspace.labels[int(residual.top), int(residual.top_x)]
        component, estimate = workspace.components[component_label], estimates[count]
        parent = _find_parent(estimates[:count], component_label, residual.top_x)
        estimates[count : count + 1].view(np.float64)[:] = 0
        estimate.aspect, estimate.uprightness = get_person_aspect(perspective, parameters), INITIAL_UPRIGHTNESS
        estimate.component_height = component.bottom - component.top
        is_known = _propose_person(estimate, residual, perspective, workspace.labels.shape[0])
        is_compact = _is_compact_birth(component, estimate.height, is_known, perspective)
        person_area = UPRIGHT_FILL * estimate.aspect * estimate.height**2
        min_area = parameters.min_person_fraction * person_area
        min_area *= CLIPPED_AREA_FACTOR if residual.is_clipped else 1.0
        if is_vehicle_like(residual, perspective):  # whatever it touches
            is_compact, parent = True, -1
        elif parent >= 0:
            is_compact = not is_upright(estimates[parent])
            min_area = MIN_NEIGHBOUR_AREA_RATIO * estimates[parent].area if is_compact else min_area
            other = estimates[parent]
            silhouette_area = UPRIGHT_FILL * other.aspect * other.height**2
            if (
                not is_compact
                and has_upright_shape(component)
                and component.area <= MAX_LONE_AREA_RATIO * silhouette_area
            ):
                continue  # One person has turned or stopped, and their track has not followed yet.
            if not is_known or (is_compact and not is_compact_view(perspective)):
                min_area = max(min_area, MIN_COMPONENT_FRACTION * component.area)
        elif not is_known or (is_compact and is_compact_view(perspective)):
            min_area = 0.0
        if residual.area < min_area:
            continue

        attempt_count += 1
        if is_compact:
            estimate.uprightness, estimate.component = -INITIAL_UPRIGHTNESS, component_label
            estimate.area, estimate.moving_fraction = residual.area, residual.moving_area / residual.area
            estimate.score = estimate.x[POSITION_VARIANCE] = estimate.y[POSITION_VARIANCE] = 1.0
            set_box(estimate, residual, 1.0)
        for _ in range(0 if is_compact else FIT_PASS_COUNT):
            estimate.colour_weights[:] = 0
            estimate.height_variance = (INITIAL_SPREAD * estimate.height) ** 2
            estimate.x[POSITION_VARIANCE] = estimate.y[POSITION_VARIANCE] = estimate.height_variance
            fit_estimate(estimates[: count + 1], count, INITIAL_COLOUR_SECONDS, perspective, workspace, parameters)
        # A thin person has a low score, but an outline of their own is evidence enough.
        is_lone_person = parent < 0 and has_upright_shape(component)
        if estimate.score >= (parameters.seen_score if is_lone_person else parameters.min_birth_score):
            if parent >= 0:
                estimate.parent = (parent + 1) * (estimates[parent].displacement_count > 0)
                estimate.x[VELOCITY] = estimates[parent].x[VELOCITY] / 2
                estimate.y[VELOCITY] = estimates[parent].y[VELOCITY] / 2
            initialize_motion(estimate, parameters)
            count += 1
    return count
