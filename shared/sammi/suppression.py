"""Matches stationary candidates with remembered false alarms."""

import math
from collections.abc import Iterable

from sammi.config.suppression import Suppression
from sammi.result import Blob, Box
from sammi.tracking.frame_context import FrameContext
from sammi.tracking.geometry import iou

MIN_REGION_IOU = 0.5  # A lower value also suppresses an object that was put back less exactly.
# On real footage, one object's descriptors differ by up to 0.17, and those of two dark bags by 0.3 or more.
MAX_APPEARANCE_DISTANCE = 0.2
MAX_NEW_BLOB_AGE = 20.0  # seconds; by then the classifier has seen a blob twice
MAX_REPLACEMENT_AGE_RATIO = 0.7  # to the age of its candidate; a younger blob is another object in the same position


def compute_appearance_distance(first: bytes, second: bytes) -> float:
    """Return the Euclidean distance of two appearances as a fraction of the longer one: 0 if they are equal."""
    vectors = memoryview(first).cast("b"), memoryview(second).cast("b")
    return math.dist(*vectors) / max(math.hypot(*vectors[0]), math.hypot(*vectors[1]), 1)


def is_appearance_new(blob: Blob, candidate_age: float) -> bool:
    """Return whether a due candidate, `candidate_age` seconds old, must take the appearance of its `blob`.

    Otherwise it retains its own, so that neither a passer-by nor a drift of the light ends its suppression.
    """
    is_replacement = blob.age < MAX_REPLACEMENT_AGE_RATIO * candidate_age
    return blob.age < MAX_NEW_BLOB_AGE and (is_replacement or not blob.adjacent_area)


def find_suppression(
    suppressions: Iterable[Suppression], event_type: str, box: Box, appearance: bytes | None, frame: FrameContext
) -> Suppression | None:
    """Return the first unexpired suppression that matches a candidate in `frame`, or None. `box` is in pixels."""
    if not appearance:
        return None
    for suppression in suppressions:
        x, y, width, height = suppression.region
        region = (
            round(x * frame.width),
            round(y * frame.height),
            round(width * frame.width),
            round(height * frame.height),
        )
        if (
            suppression.event_type == event_type
            and frame.timestamp + frame.clock_offset < suppression.expires_at
            and iou(region, box) >= MIN_REGION_IOU
            and compute_appearance_distance(bytes.fromhex(suppression.appearance), appearance)
            <= MAX_APPEARANCE_DISTANCE
        ):
            return suppression
    return None
