"""Labels the detector's blobs from a clip's annotations.

A label is the set of classes that a blob may have, since most annotations only exclude some: a blob in a clip without
objects is not an object, whatever else it is.
"""

from typing import Literal, NamedTuple

import numpy as np

from sammi.result import BLOCK_SIZE, Blob, Box
from sammi.tracking.geometry import box_area, intersection_area
from sammi.training.classifier.dataset import Clip

BlobKind = Literal["moving", "settled", "uncovered"]
Label = frozenset[str]  # of `sammi.classification.weights.LABELS`

_EMPTY_SCENE = frozenset({"light", "departed"})
_MIN_MOVING_AREA = 6 * BLOCK_SIZE**2  # pixels; a smaller moving blob is too often a shadow or noise
_MIN_BOX_COVERAGE = 0.7  # of a blob's box by an annotation's box, for the blob to take its label
_MIN_MASK_COVERAGE = 0.35  # likewise, by the foreground of a mask
_MIN_OBJECT_COVERAGE = 0.3  # A blob whose box an object's region covers by this much is that object, or is not used.


class FrameAnnotation(NamedTuple):
    number: int  # from 1
    boxes: list[tuple[str, Box]] | None  # None if the frame has no tracks or detections
    mask: np.ndarray | None  # in CDnet's values


def compute_coverage(box: Box, cover: Box) -> float:
    """Return the fraction of `box` that lies within `cover`, or 0 if `box` is empty."""
    return intersection_area(box, cover) / max(box_area(box), 1)


def label_blob(blob: Blob, box: Box, kind: BlobKind, clip: Clip, annotation: FrameAnnotation) -> Label | None:
    """Return the classes that `blob` may have, or None to leave it out. `box` is its box in the clip's own pixels."""
    if kind == "moving" and blob.area < _MIN_MOVING_AREA:
        return None
    is_near_object = False
    for region in clip.regions:
        coverage = compute_coverage(box, region.box)
        is_current = region.frames[0] <= annotation.number <= region.frames[1]
        if region.label == "object":
            is_complete = coverage >= _MIN_OBJECT_COVERAGE and compute_coverage(region.box, box) >= _MIN_BOX_COVERAGE
            if is_current and kind == "settled" and (is_complete or coverage >= _MIN_BOX_COVERAGE):
                return frozenset({"object"})
            is_near_object |= coverage >= _MIN_OBJECT_COVERAGE or (kind != "moving" and coverage > 0)
        elif is_current and coverage >= _MIN_BOX_COVERAGE and (kind != "uncovered" or region.label == "light"):
            return frozenset({region.label})
    if is_near_object:
        return None
    if kind == "uncovered":
        return _EMPTY_SCENE | set(clip.actors) if _find_actors(box, clip, annotation) else _EMPTY_SCENE
    if actors := _find_actors(box, clip, annotation):
        return actors
    if annotation.mask is not None:
        x, y, width, height = box
        return _EMPTY_SCENE if annotation.mask[y : y + height, x : x + width].max() <= 50 else None
    if kind == "settled":
        return _EMPTY_SCENE | set(clip.actors)
    return None if clip.tracks or clip.detections or clip.path.is_dir() else frozenset(clip.actors)


def _find_actors(box: Box, clip: Clip, annotation: FrameAnnotation) -> Label:
    """Return the classes of the annotated people and vehicles that fill `box`."""
    x, y, width, height = box
    if annotation.mask is not None:
        is_filled = (annotation.mask[y : y + height, x : x + width] == 255).mean() >= _MIN_MASK_COVERAGE
        return frozenset(clip.actors if is_filled else ())
    coverages = [(label, compute_coverage(box, actor_box)) for label, actor_box in annotation.boxes or ()]
    # A box in whole blocks is larger than a small actor, so the test is also made the other way.
    contained = {
        label
        for label, actor_box in annotation.boxes or ()
        if compute_coverage(actor_box, box) >= _MIN_BOX_COVERAGE and compute_coverage(box, actor_box) >= 0.3
    }
    covering = {
        actor
        for actor in clip.actors
        if sum(coverage for label, coverage in coverages if label == actor) >= _MIN_BOX_COVERAGE
    }
    return frozenset(contained | covering)
