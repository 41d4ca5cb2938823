"""Returns a track to a person whom it has overshot, as after a sudden stop."""

import numpy as np

from sammi.jit.decorators import inline_kernel, no_alloc_kernel
from sammi.tracking.estimate import POSITION, VELOCITY_VARIANCE, Record, is_upright
from sammi.tracking.parameters import TrackerParameters

MAX_SUCCESSOR_SECONDS = 1.0  # the age up to which a track that has not moved can be on another track's person
MAX_OFFSET_X, MAX_OFFSET_Y = 0.7, 0.2  # between the feet of the two, in heights; higher values join more people
MAX_HIDDEN_FRACTION = 0.1  # of an overshot track; above it, an occlusion explains the low score


@inline_kernel
def _has_overshot(estimate: Record, successor: Record, parameters: TrackerParameters) -> bool:
    """Return whether `estimate` has moved, is now on background, and is beside `successor`."""
    return (
        estimate.displacement_count > 0
        and estimate.evidence >= 0
        and is_upright(estimate)
        and estimate.score < parameters.seen_score
        and estimate.hidden_fraction <= MAX_HIDDEN_FRACTION
        and estimate.inside_fraction == 1
        and abs(estimate.x[POSITION] - successor.x[POSITION]) <= MAX_OFFSET_X * successor.height
        and abs(estimate.y[POSITION] - successor.y[POSITION]) <= MAX_OFFSET_Y * successor.height
        and abs(estimate.height - successor.height) <= MAX_OFFSET_Y * successor.height
    )


@no_alloc_kernel
def recover_tracks(estimates: np.ndarray, parameters: TrackerParameters) -> None:
    """Move each overshot track onto the new track of its person, and end that one, which might never be confirmed."""
    for successor in estimates:
        is_new = not successor.displacement_count and successor.age <= MAX_SUCCESSOR_SECONDS
        if not (is_new and is_upright(successor) and successor.evidence >= parameters.min_evidence):
            continue
        for estimate in estimates:
            if _has_overshot(estimate, successor, parameters):
                estimate.x[POSITION], estimate.y[POSITION] = successor.x[POSITION], successor.y[POSITION]
                estimate.height, estimate.area, estimate.score = successor.height, successor.area, successor.score
                estimate.component, estimate.x[VELOCITY_VARIANCE] = successor.component, 0  # resets its motion
                successor.evidence = -1.0
                break
