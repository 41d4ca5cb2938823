"""Selects the blobs that the rules process."""

import heapq
from collections.abc import Sequence

from sammi.config.rules import DEFAULT_MIN_SIZE, RuleSettings
from sammi.result import STATIONARY_AFTER_SECONDS, Blob, Box
from sammi.rules.stationary.candidate import Candidate
from sammi.tracking.frame_context import FrameContext
from sammi.tracking.geometry import PolygonIndex, iou

MAX_BLOBS = 64  # for moving and for stationary blobs; the largest are kept, which bounds the time per frame
MIN_OBJECT_IOU = 0.5  # with a reported object's box, from which a blob belongs to that object
MIN_DISTINCT_EDGE_SCORE = 0.5  # Most stationary blobs under `DEFAULT_MIN_SIZE` are noise, with a weaker contour.


def get_min_area(fraction: float, frame: FrameContext) -> float:
    """Return `fraction` of the frame in pixels, rounded down to whole blocks, in which blobs are measured."""
    return fraction * frame.width * frame.height // frame.block_size**2 * frame.block_size**2


class BlobFilter:
    """Applies `min_size`, `ignore` and `MAX_BLOBS` in the frame size of `context`."""

    def __init__(self, settings: RuleSettings, context: FrameContext) -> None:
        self._min_size, self._context = settings.min_size, context
        self._keeps_small_objects = settings.min_size <= DEFAULT_MIN_SIZE
        self._ignored_areas = [PolygonIndex(polygon) for polygon in settings.ignore]

    def get_min_area(self) -> float:
        """Return the area in pixels below which a moving blob is excluded."""
        return get_min_area(self._min_size, self._context)

    def is_excluded(self, box: Box, area: float, is_stationary: bool = False) -> bool:
        """Return whether a blob with this box and area, in pixels, is too small or centred in an ignored area."""
        is_exempt = is_stationary and self._keeps_small_objects
        return (area < self.get_min_area() and not is_exempt) or self._is_ignored(box)

    def split_blobs(self, blobs: list[Blob], candidates: Sequence[Candidate] = ()) -> tuple[list[Blob], list[Blob]]:
        """Return the moving blobs and the stationary blobs.

        The blob of a reported object in `candidates` is always kept and is not counted toward `MAX_BLOBS`, so no
        filter ends an open alarm, and open alarms do not displace a new object.
        """
        min_area = self.get_min_area()
        moving: list[Blob] = []
        stationary: list[Blob] = []
        for blob in blobs:
            is_eligible = blob.area >= min_area or (
                self._keeps_small_objects and abs(blob.outline) >= MIN_DISTINCT_EDGE_SCORE and not blob.adjacent_area
            )
            if is_eligible and not (self._ignored_areas and self._is_ignored(blob.box)):
                (stationary if blob.age >= STATIONARY_AFTER_SECONDS else moving).append(blob)
            elif candidates and blob.age >= STATIONARY_AFTER_SECONDS and _is_reported(blob, candidates):
                stationary.append(blob)
        if len(stationary) > MAX_BLOBS:
            reported: list[Blob] = []
            others: list[Blob] = []
            for blob in stationary:
                (reported if _is_reported(blob, candidates) else others).append(blob)
            stationary = reported + _select_largest(others)
        return _select_largest(moving), stationary

    def _is_ignored(self, box: Box) -> bool:
        x, y, width, height = box
        context = self._context
        return any(
            area.contains((x + width / 2) / context.width, (y + height / 2) / context.height)
            for area in self._ignored_areas
        )


def _is_reported(blob: Blob, candidates: Sequence[Candidate]) -> bool:
    return any(candidate.reported and iou(candidate.box, blob.box) >= MIN_OBJECT_IOU for candidate in candidates)


def _select_largest(blobs: list[Blob]) -> list[Blob]:
    return blobs if len(blobs) <= MAX_BLOBS else heapq.nlargest(MAX_BLOBS, blobs, key=lambda blob: blob.area)
