"""Keeps a candidate after the detector has absorbed it into the background, until its contour disappears."""

from itertools import product

from sammi.result import Box, FrameResult
from sammi.rules.stationary.candidate import Candidate, Lifecycle, Presence
from sammi.rules.stationary.context import RuleContext
from sammi.rules.stationary.regions import is_ghost
from sammi.tracking.geometry import bounding_box, clip_box, intersection_area, intersection_over_area, iou

ABSORPTION_MARGIN_SECONDS = 1.0  # A blob's oldest blocks are absorbed this long before its mean age is reached.
MIN_AGE_RATIO = 0.9  # of `absorb_after`; relearned blocks lower a blob's mean age
FADING_MARGIN_SECONDS = 100.0  # likewise, for a blob that vanishes with nobody at it
COLLECTED_AREA_FRACTION = 0.5  # of a candidate's area, in which the contour must disappear
MIN_EXPLAINED_FRACTION = 0.3  # of a vanished region inside the candidates' boxes; below it, something larger has left
SAME_OBJECT_IOU = 0.6  # A vanished region that matches one candidate this well is attributed to no other.
EVIDENCE_TIMEOUT_SECONDS = 15.0  # after which a partly vanished contour is discarded


def is_being_absorbed(candidate: Candidate, presence: Presence, context: RuleContext) -> bool:
    """Return whether the detector absorbs `candidate` now. `presence` is what the current frame shows."""
    if candidate.kind != "left" or candidate.lifecycle is Lifecycle.TENTATIVE or candidate.presence is Presence.MISSING:
        return False
    age, blob_age = context.frame.timestamp - candidate.since, context.frame.timestamp - candidate.appeared_at
    is_fading = presence is Presence.MISSING and not candidate.was_occluded
    is_old = max(age, blob_age) >= context.absorb_after - (
        FADING_MARGIN_SECONDS if is_fading else ABSORPTION_MARGIN_SECONDS
    )
    return is_old and blob_age >= MIN_AGE_RATIO * context.absorb_after and not candidate.remaining


def find_collected(absorbed: list[Candidate], result: FrameResult) -> list[Candidate]:
    """Return those of `absorbed` whose contour has disappeared.

    Call it for every frame: a region that reverts to a known background is listed in only one.
    """
    reverted = [blob for blob in result.uncovered if not blob.settled]  # see `sammi.scene.reverted`
    for blob in (*reverted, *filter(is_ghost, (*result.uncovered, *result.blobs))):
        for candidate in _find_vacated(absorbed, blob.box):
            # Blocks accumulate over frames, because the collecting track uncovers its position gradually.
            x, y, width, height = clip_box(blob.box, candidate.box)
            blocks = set(product(range(x, x + width, result.block_size), range(y, y + height, result.block_size)))
            if candidate.missing_seconds < EVIDENCE_TIMEOUT_SECONDS:
                blocks.update(candidate.vanished_blocks)
            candidate.vanished_blocks, candidate.missing_seconds = sorted(blocks), 0.0
    return [
        candidate
        for candidate in absorbed
        if len(candidate.vanished_blocks) * result.block_size**2 >= COLLECTED_AREA_FRACTION * candidate.area
    ]


def _find_vacated(absorbed: list[Candidate], box: Box) -> list[Candidate]:
    """Return the candidates whose removal explains `box`. Of two at one position, the later is in front."""
    overlapping = [candidate for candidate in absorbed if intersection_area(candidate.box, box)]
    if matching := [candidate for candidate in overlapping if iou(candidate.box, box) >= SAME_OBJECT_IOU]:
        return matching[-1:]
    boxes = [candidate.box for candidate in overlapping]
    return overlapping if boxes and intersection_over_area(box, bounding_box(boxes)) >= MIN_EXPLAINED_FRACTION else []
