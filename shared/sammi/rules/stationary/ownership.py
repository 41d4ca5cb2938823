"""Associates a candidate with the tracks that were at it when it appeared, and follows whether they attend it."""

import math

from sammi.result import Blob, Box
from sammi.rules.stationary.candidate import Candidate, Ownership
from sammi.rules.stationary.context import RuleContext
from sammi.rules.stationary.regions import GHOST_EDGE_SCORE, Region
from sammi.tracking.geometry import axis_gaps, box_distance, intersection_over_area, iou
from sammi.tracking.track import MIN_UPRIGHT_ASPECT_RATIO, Track

MAX_OWNERS = 8
REACH = 2.0  # candidate widths within which an owner attends it
DEPTH_WEIGHT = 1.5  # Vertical distance counts this much more, because the floor is foreshortened.
MIN_HEIGHT_RATIO, MAX_HEIGHT_RATIO = 0.4, 1.4  # A track outside this range of `Owners.height` is a fragment or a group.
SEATED_HEIGHT_RATIO = 0.6  # Once one owner is clear of the candidate, a shorter track does not attend it.
MIN_COVERING_HEIGHT_RATIO = 1.4  # A track on the candidate that is this much taller is more than the candidate.
MIN_SUPPORT = 0.25  # fraction of a track's area that must be foreground other than the candidate
CLEAR_SEPARATION = 0.5  # owner heights; beyond this, no further track becomes an owner
MIN_ORIGIN_FRACTION = 0.5  # see `_is_origin`
HAND_HEIGHT = 0.35  # fraction of a track's box, from the top; a region that ends above it lies behind the track
# A blob that predates the candidate attends it only with one of these. Otherwise it is a ghost that holds a track.
MIN_PERSON_EDGE_SCORE, MIN_PERSON_SCORE = 0.6, 0.3
SCENERY_AGE_MARGIN = 5.0  # seconds by which a blob predates a track and the candidate, to be part of neither


def find_owners(candidate: Candidate, age: float, context: RuleContext) -> None:
    """Add as owners the tracks that touched `candidate` `age` seconds ago."""
    owners, box = candidate.owners, candidate.box
    for observation in context.history.find_adjacent(box, age, context.frame):
        _, top, width, height = observation.box
        if _is_origin(box, observation.first_box):
            owners.has_originated = True
        elif observation.area >= candidate.area:
            owners.has_arrived = True
        if box[1] + box[3] >= top + HAND_HEIGHT * height:
            add_owner(candidate, observation.track_id)
            owners.height = max(owners.height, observation.height)
            owners.area = max(owners.area, observation.area)
            owners.is_upright |= height >= MIN_UPRIGHT_ASPECT_RATIO * width
            # The track may already have left the view.
            for later_box in context.history.list_boxes_since_contact(observation.track_id, box, context.frame):
                if later_box[3] >= MIN_HEIGHT_RATIO * owners.height:
                    owners.separation = max(owners.separation, box_distance(later_box, box) / owners.height)
    for track in context.tracks:  # One track may have been two people, who have separated since.
        if track.parent_id in owners.track_ids and track.since > candidate.since:
            add_owner(candidate, track.id)


def add_owner(candidate: Candidate, track_id: int) -> None:
    """Add `track_id` to the owners. Beyond `MAX_OWNERS`, it replaces the oldest but the first."""
    track_ids = candidate.owners.track_ids
    if track_id not in track_ids:
        track_ids.append(track_id)
        del track_ids[1 : 1 + max(len(track_ids) - MAX_OWNERS, 0)]
    candidate.track = candidate.track or track_id


def update_ownership(candidate: Candidate, region: Region | None, context: RuleContext) -> None:
    """Update `candidate.owners` from the current tracks. `region` is the one that matches it."""
    owners, box = candidate.owners, candidate.box
    if region and not owners.separation and not candidate.observed_seconds:
        find_owners(candidate, region.age if candidate.kind == "left" else 0.0, context)
    if not owners.track_ids:
        return
    was_clear = owners.separation >= CLEAR_SEPARATION
    attending_ids, departing_ids, covering_ids = set(), set(), set()
    for track in context.tracks:
        if track.id not in owners.track_ids and _is_split_from_owner(track, candidate):
            add_owner(candidate, track.id)
        if track.id not in owners.track_ids or track.box[3] < MIN_HEIGHT_RATIO * owners.height:
            continue
        if not was_clear:
            owners.height, owners.area = max(owners.height, track.height), max(owners.area, track.area)
        elif not _has_owner_shape(track.box, candidate):
            continue
        gap = box_distance(track.box, box)
        if gap > context.frame.block_size and not track.is_stationary and track.last_seen_at == context.frame.clock:
            separation = gap / max(owners.height, context.frame.block_size)
            owners.separation = max(owners.separation, separation)
            departing_ids |= {track.id} if separation >= CLEAR_SEPARATION else set()
        is_tall = track.box[3] >= SEATED_HEIGHT_RATIO * owners.height or owners.separation < CLEAR_SEPARATION
        if is_tall and _is_within_reach(track.box, box) and _has_support(track, candidate, context):
            attending_ids.add(track.id)
        elif not gap and track.box[3] >= MIN_COVERING_HEIGHT_RATIO * box[3]:
            covering_ids.add(track.id)  # the candidate may be all of its foreground for a moment
    if departing_ids:
        # Any other owner is a track that stayed on the candidate or on clutter when its person left.
        owners.track_ids = sorted(attending_ids | departing_ids | covering_ids)
    if attending_ids:
        owners.state = Ownership.ATTENDED
    else:
        owners.state = Ownership.DEPARTED if owners.separation else Ownership.LOST


def _is_origin(box: Box, first_box: Box) -> bool:
    """Return whether a track that began at `first_box` may have begun as `box`, and not beside a much lower object."""
    if box[3] >= MIN_ORIGIN_FRACTION * first_box[3]:
        return box_distance(first_box, box) == 0
    return intersection_over_area(box, first_box) >= MIN_ORIGIN_FRACTION


def _is_split_from_owner(track: Track, candidate: Candidate) -> bool:
    """Return whether `track` began on an owner or beside the candidate, before any owner was clear of it."""
    owners = candidate.owners
    if owners.separation >= CLEAR_SEPARATION or track.since <= candidate.since:
        return False
    return track.parent_id in owners.track_ids or box_distance(track.first_box, candidate.box) <= owners.height / 3


def _has_owner_shape(box: Box, candidate: Candidate) -> bool:
    owners = candidate.owners
    return box[3] <= MAX_HEIGHT_RATIO * owners.height and (box[3] >= box[2] or not owners.is_upright)


def _is_within_reach(track_box: Box, box: Box) -> bool:
    """Measure from the lowest third of the track: a head that is near in the image can be far on the floor."""
    x, y, width, height = track_box
    dx, dy = axis_gaps((x, y + height * 2 // 3, width, height // 3), box)
    return math.hypot(max(dx, 0), DEPTH_WEIGHT * max(dy, 0)) <= REACH * box[2]


def _has_support(track: Track, candidate: Candidate, context: RuleContext) -> bool:
    """Return False if `track` has drifted onto the candidate or onto an older stationary blob."""
    object_age = context.frame.timestamp - candidate.since + SCENERY_AGE_MARGIN
    max_age = max(object_age, context.frame.timestamp - track.since + SCENERY_AGE_MARGIN)

    def is_person_part(blob: Blob) -> bool:
        is_candidate = intersection_over_area(blob.box, candidate.box) >= 0.6 or iou(blob.box, candidate.box) >= 0.5
        is_person = blob.outline >= MIN_PERSON_EDGE_SCORE or (blob.scores and blob.scores.person >= MIN_PERSON_SCORE)
        is_recent = blob.age <= (max_age if is_person else object_age)
        return not is_candidate and is_recent and blob.outline > GHOST_EDGE_SCORE

    blobs = (*context.moving, *context.stationary)
    overlaps = ((blob, fraction) for blob in blobs if (fraction := intersection_over_area(blob.box, track.box)))
    return sum(blob.area * fraction for blob, fraction in overlaps if is_person_part(blob)) >= MIN_SUPPORT * track.area
