"""Matches regions with candidates, and follows whether each candidate is still there."""

from sammi.rules.stationary.absorption import is_being_absorbed
from sammi.rules.stationary.candidate import Candidate, Lifecycle, Presence
from sammi.rules.stationary.context import RuleContext
from sammi.rules.stationary.regions import GHOST_EDGE_SCORE, Region, is_ghost, is_illumination
from sammi.tracking.geometry import box_area, intersection_over_area, iou, overlap_coefficient

MIN_MATCH_IOU, MIN_TENTATIVE_MATCH_IOU = 0.5, 0.3
MIN_NESTED_OVERLAP = 0.7  # overlap coefficient from which one box is inside another
MAX_NESTED_AGE_DIFFERENCE = 10.0  # seconds; a nested region of another age is another object
MIN_OCCLUDED_FRACTION = 0.2  # of the candidate
MAX_AREA_CHANGE = 1.3  # A region that differs from a candidate by more than this factor has another shape.
MIN_GROWN_FILL = 0.5  # fraction of its box that a larger region must fill, to replace the shape of a removal
RESHAPE_SECONDS = 1.0  # A confirmed candidate adopts a shape that lasts this long; rain changes it for less.
# Seconds without support after which a candidate ends.
MISSING_TIMEOUT = 2.0
OCCLUDED_TIMEOUT = 5.0  # of a tentative candidate
VANISHED_TIMEOUT = 5.0  # of a confirmed candidate that nobody was seen to take
REMOVED_TIMEOUT = 30.0  # of a reported removal, which accounts for parts that are uncovered later


def match_regions(
    candidates: list[Candidate], regions: list[Region], timestamp: float
) -> tuple[dict[str, Region], list[Region]]:
    """Return each candidate's region by subject, and the unmatched regions. Matching is greedy, by IoU."""
    pairs = []
    for candidate in candidates:
        is_tentative = candidate.lifecycle is Lifecycle.TENTATIVE
        for index, region in enumerate(regions):
            if region.kind != candidate.kind or not (overlap := iou(candidate.box, region.box)):
                continue
            is_contemporary = abs(timestamp - region.age - candidate.appeared_at) <= MAX_NESTED_AGE_DIFFERENCE
            if candidate.presence is Presence.ABSORBED and not is_contemporary:
                continue
            is_flexible = is_contemporary and (is_tentative or candidate.kind == "removed")
            is_nested = is_flexible and overlap_coefficient(candidate.box, region.box) >= MIN_NESTED_OVERLAP
            if overlap >= (MIN_TENTATIVE_MATCH_IOU if is_tentative else MIN_MATCH_IOU) or is_nested:
                pairs.append((is_tentative, -overlap, candidate.subject, index))
    matches: dict[str, Region] = {}
    unmatched = dict(enumerate(regions))
    for _, _, subject, index in sorted(pairs):
        if subject not in matches and index in unmatched:
            matches[subject] = unmatched.pop(index)
    return matches, list(unmatched.values())


def update_presence(candidate: Candidate, region: Region | None, context: RuleContext) -> bool:
    """Update the presence and the box of `candidate` from its `region`. Return False once it has gone."""
    previous = candidate.presence
    presence = Presence.VISIBLE if region and region.kind == "left" else _find_presence(candidate, context)
    if previous is Presence.ABSORBED or is_being_absorbed(candidate, presence, context):
        candidate.presence = Presence.ABSORBED
        candidate.missing_seconds += context.elapsed
        return True
    if presence is Presence.MERGED and _is_uncovered(candidate, context):
        return False
    if region:
        presence = Presence.OCCLUDED if presence is Presence.OCCLUDED else Presence.VISIBLE
        candidate.appeared_at = context.frame.timestamp - region.age
        _update_shape(candidate, region, context)
    candidate.presence = presence
    if presence is not Presence.MISSING:
        candidate.was_occluded = presence is Presence.OCCLUDED
    candidate.missing_seconds += context.elapsed
    timeout = _get_timeout(candidate, context)
    if region or timeout is None:
        candidate.missing_seconds = 0.0
        return True
    return candidate.missing_seconds < timeout


def _is_uncovered(candidate: Candidate, context: RuleContext) -> bool:
    """Return whether the contour of a reported `candidate` has disappeared, whatever large box still overlaps it."""
    return candidate.lifecycle is Lifecycle.REPORTED and any(
        is_ghost(blob) and iou(blob.box, candidate.box) >= MIN_MATCH_IOU for blob in context.uncovered
    )


def _get_timeout(candidate: Candidate, context: RuleContext) -> float | None:
    """Return the seconds for which `candidate` lasts without a region, or None if its presence supports it."""
    is_missing = candidate.presence is Presence.MISSING
    if candidate.lifecycle is Lifecycle.TENTATIVE:
        return MISSING_TIMEOUT if is_missing else OCCLUDED_TIMEOUT
    if candidate.kind == "left":
        return (MISSING_TIMEOUT if candidate.was_occluded else VANISHED_TIMEOUT) if is_missing else None
    if not candidate.is_pending:
        return REMOVED_TIMEOUT
    # The detector lists uncovered background for a limited time, and `removed_after` may be longer.
    isolated = (blob for blob in context.stationary if blob.outline > 0 and not blob.adjacent_area)
    return 0.0 if any(iou(blob.box, candidate.box) >= MIN_MATCH_IOU for blob in isolated) else None  # put back


def _update_shape(candidate: Candidate, region: Region, context: RuleContext) -> None:
    if not candidate.is_pending:
        return
    ratio = region.area / candidate.area
    is_sparse = region.area < MIN_GROWN_FILL * box_area(region.box)
    if candidate.kind == "removed" and (ratio < 1 or is_sparse):
        return  # uncovered background fades from its edges, so its largest compact extent is the object's
    is_reshaped = not 1 / MAX_AREA_CHANGE <= ratio <= MAX_AREA_CHANGE
    if candidate.lifecycle is Lifecycle.CONFIRMED and candidate.kind == "left":
        candidate.reshaped_seconds = candidate.reshaped_seconds + context.elapsed if is_reshaped else 0.0
        # Whatever an object gains after its owner has gone belongs to a neighbour.
        if candidate.reshaped_seconds < RESHAPE_SECONDS or (ratio > 1 and not candidate.attended):
            return
    elif candidate.kind == "left":
        candidate.since = candidate.appeared_at
    if iou(candidate.box, region.box) < MIN_MATCH_IOU:
        candidate.observed_seconds = candidate.confident_seconds = 0.0
    candidate.box, candidate.area, candidate.reshaped_seconds = region.box, region.area, 0.0


def _find_presence(candidate: Candidate, context: RuleContext) -> Presence:
    box = candidate.box
    opaque_area = sum(
        blob.area * fraction
        for blob in context.stationary
        if (fraction := intersection_over_area(blob.box, box))
        and blob.outline > GHOST_EDGE_SCORE
        and not is_illumination(blob)
    )
    if opaque_area >= MIN_OCCLUDED_FRACTION * candidate.area:
        return Presence.MERGED if candidate.kind == "left" else Presence.OCCLUDED
    is_occluded = any(intersection_over_area(box, blob.box) >= MIN_OCCLUDED_FRACTION for blob in context.moving)
    return Presence.OCCLUDED if is_occluded else Presence.MISSING
