"""Decides which of one camera's stationary blobs to classify in each frame, and caches their scores."""

import logging
import math
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, fields
from heapq import nlargest
from typing import Any

from sammi.classification.appearance import compute_appearance
from sammi.classification.cropper import FrameCropper
from sammi.classification.interface import Classifier, ClassScores, decode_scores, encode_scores
from sammi.frames.reader import Frame
from sammi.result import BLOCK_SIZE, STATIONARY_AFTER_SECONDS, Blob, Box, FrameResult
from sammi.serialization import check_keys

log = logging.getLogger(__name__)

# These bound a camera's cost. Raising any of them shortens the wait for scores in a crowd.
CROPS_PER_SECOND = 0.67  # the long-run maximum
MAX_CROPS_PER_FRAME = 4
MAX_BURST_CROPS = 6  # unused crops that a camera can accumulate
MAX_SCORED_BLOBS = 128  # of each kind in a frame; the oldest are chosen
MAX_ENTRIES = 256

SCHEDULE_INTERVAL_SECONDS = 0.9  # between frames in which crops are decoded
FIRST_REFRESH_SECONDS = 4.0  # between a blob's first two classifications
REFRESH_BACKOFF = 3  # the factor by which each later interval grows
MAX_REFRESH_SECONDS = 120.0
# A fragment is a blob of one block, or one that touches other foreground. Most are noise or parts of people.
FRAGMENT_DELAY_SECONDS = 2.5  # from its settling to its first classification, by when most have vanished
FRAGMENT_COST = 3  # crops of the allowance that one fragment uses
# A fragment goes last, unless it has no scores yet and reaches both of these, as an object beside a ghost does.
MIN_DISTINCT_BLOCKS, MIN_DISTINCT_EDGE_SCORE = 4, 0.35
ENTRY_TIMEOUT_SECONDS = 3.0  # for which scores outlast their blob, as when someone walks in front of it
MIN_MATCH_IOU = 0.5  # A blob takes the scores of a box that it overlaps by this much.
MIN_UNCHANGED_IOU = 0.7  # Below this overlap, the blob is classified again.
# A moving blob is classified only if its shape is not that of a person or a group, which the tracker recognises.
MAX_COMPACT_RATIO = 1.5  # height / width
MIN_COMPACT_FILL = 0.7  # of its box
MIN_MOVING_BLOCKS = 6
_MAX_MEMO_SIZE = 2048
_BLOCK_AREA = BLOCK_SIZE**2


@dataclass(slots=True, eq=False)
class _Entry:
    """One blob's cached scores. The field names are part of the detector's checkpoint."""

    box: Box  # at `classified_at`, or before that at `seen_at`
    is_uncovered: bool
    due_at: float
    seen_at: float
    classified_at: float = -math.inf
    has_neighbour: bool = False  # whether another blob touched it at `classified_at`
    refresh_seconds: float = FIRST_REFRESH_SECONDS
    scores: ClassScores | None = None
    appearance: bytes | None = None

    def is_outdated(self, blob: Blob, now: float) -> bool:
        """Return whether `blob` has been replaced, changed shape or lost its neighbours since it was classified."""
        is_replaced = now - blob.age > self.classified_at
        is_reshaped = blob.box != self.box and not _find_entry([self], blob.box, MIN_UNCHANGED_IOU)
        return is_replaced or is_reshaped or (self.has_neighbour and not blob.adjacent_area)


type _Classification = tuple[ClassScores | None, bytes | None]  # the last two fields of a Blob


class _ScoreLookup(dict[Box, _Classification | None]):
    """Maps a box to the scores and the appearance of the entry that it overlaps, and memoizes the search."""

    def __init__(self) -> None:
        self.entries: list[_Entry] = []
        self._contents: list[tuple[Box, ClassScores | None, bytes | None]] = []

    def set_entries(self, entries: list[_Entry]) -> None:
        """Search those of `entries` that have scores. The memo is kept if their boxes and scores are unchanged."""
        self.entries = sorted((entry for entry in entries if entry.scores), key=lambda entry: entry.box)
        contents = [(entry.box, entry.scores, entry.appearance) for entry in self.entries]
        if contents != self._contents or len(self) >= _MAX_MEMO_SIZE:
            self._contents = contents
            self.clear()

    def __missing__(self, box: Box) -> _Classification | None:
        entry = _find_entry(self.entries, box, MIN_MATCH_IOU)
        classification = (entry.scores, entry.appearance) if entry else None
        if len(self) < _MAX_MEMO_SIZE:
            self[box] = classification
        return classification

    def attach_scores(self, blobs: list[Blob]) -> None:
        """Replace each settled blob in `blobs` that has scores by a copy that carries them."""
        # This runs in every frame, so the usual case builds no list.
        for index, blob in enumerate(blobs) if len(blobs) <= MAX_SCORED_BLOBS else _select_blobs(blobs):
            if (
                blob.age >= STATIONARY_AFTER_SECONDS
                and (blob.area > _BLOCK_AREA or not blob.adjacent_area)
                and (classification := self[blob.box])
            ):
                blobs[index] = tuple.__new__(Blob, blob[:-2] + classification)  # the fastest copy


class BlobScorer:
    """Its decisions depend only on blobs and their timestamps, so a restored copy makes the same ones."""

    def __init__(self) -> None:
        self._scheduled_at = -math.inf
        self._crop_allowance = float(MAX_BURST_CROPS)
        self._has_logged_failure = False
        self._entries: list[_Entry] = []
        self._settled_lookup, self._uncovered_lookup = _ScoreLookup(), _ScoreLookup()

    def update(
        self, result: FrameResult, classifier: Classifier, get_cropper: Callable[[Frame], FrameCropper], frame: Frame
    ) -> None:
        """Replace each settled or uncovered blob of `result` by a copy with its scores, if it has any yet."""
        if result.timestamp >= self._scheduled_at + SCHEDULE_INTERVAL_SECONDS:
            self._classify_due_blobs(result, classifier, cropper := get_cropper(frame))
            self._classify_moving_blob(result, classifier, cropper)
        if self._settled_lookup.entries:
            self._settled_lookup.attach_scores(result.blobs)
        if result.uncovered and self._uncovered_lookup.entries:
            self._uncovered_lookup.attach_scores(result.uncovered)

    def get_state(self) -> dict[str, Any]:
        """Return the cache and the schedule, as plain data."""
        entries = [asdict(entry) | {"scores": entry.scores and encode_scores(entry.scores)} for entry in self._entries]
        return {"entries": entries, "scheduled_at": self._scheduled_at, "crop_allowance": self._crop_allowance}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> BlobScorer:
        """Return a scorer that continues from `get_state`. Raises `CheckpointError` for a missing or unknown key."""
        check_keys(state, ("entries", "scheduled_at", "crop_allowance"), "scorer")
        scorer, entries = cls(), []
        scorer._scheduled_at, scorer._crop_allowance = state["scheduled_at"], state["crop_allowance"]
        for entry in state["entries"]:
            check_keys(entry, [field.name for field in fields(_Entry)], "scorer entry")
            decoded = {"box": tuple(entry["box"]), "scores": entry["scores"] and decode_scores(entry["scores"])}
            entries.append(_Entry(**entry | decoded))
        scorer._set_entries(entries)
        return scorer

    def _set_entries(self, entries: list[_Entry]) -> None:
        self._entries = entries
        self._settled_lookup.set_entries([entry for entry in entries if not entry.is_uncovered])
        self._uncovered_lookup.set_entries([entry for entry in entries if entry.is_uncovered])

    def _classify_due_blobs(self, result: FrameResult, classifier: Classifier, cropper: FrameCropper) -> None:
        """Classify the blobs that have waited longest, as far as the camera's allowance permits."""
        now = result.timestamp
        earned = CROPS_PER_SECOND * (now - self._scheduled_at)
        self._crop_allowance, self._scheduled_at = min(self._crop_allowance + earned, MAX_BURST_CROPS), now
        visible = self._match_entries(result.blobs, False, now) | self._match_entries(result.uncovered, True, now)
        if not visible and not self._entries:
            return

        def get_priority(entry: _Entry) -> tuple[bool, float, int]:
            blob = visible[entry]
            is_distinct = (
                blob.area >= MIN_DISTINCT_BLOCKS * _BLOCK_AREA and abs(blob.outline) >= MIN_DISTINCT_EDGE_SCORE
            )
            return _is_fragment(blob) and not (is_distinct and entry.scores is None), entry.due_at, -blob.area

        due = sorted((entry for entry in visible if entry.due_at <= now), key=get_priority)
        for entry in due[:MAX_CROPS_PER_FRAME]:
            cost = FRAGMENT_COST if _is_fragment(visible[entry]) else 1
            if cost > self._crop_allowance:
                break
            self._crop_allowance -= cost
            blob = visible[entry]
            if not blob.adjacent_area or entry.is_outdated(blob, now):  # a passer-by would distort the appearance
                entry.appearance = None
            entry.box, entry.has_neighbour = blob.box, blob.adjacent_area > 0
            entry.scores = self._try_classify(entry, classifier, cropper)
            entry.classified_at, entry.due_at = now, now + entry.refresh_seconds
            entry.refresh_seconds = min(REFRESH_BACKOFF * entry.refresh_seconds, MAX_REFRESH_SECONDS)
        hidden = [
            entry for entry in self._entries if entry.scores and now - ENTRY_TIMEOUT_SECONDS <= entry.seen_at < now
        ]
        self._set_entries([*visible, *hidden][:MAX_ENTRIES])

    def _classify_moving_blob(self, result: FrameResult, classifier: Classifier, cropper: FrameCropper) -> None:
        """Score the largest compact moving blob, for its track's class, if no stationary blob needs the allowance."""
        if self._crop_allowance < MAX_BURST_CROPS:
            return
        if compact := [index for index, blob in enumerate(result.blobs) if _is_compact_and_moving(blob, result)]:
            blob = result.blobs[index := max(compact, key=lambda index: result.blobs[index].area)]
            self._crop_allowance -= 1
            entry = _Entry(blob.box, False, result.timestamp, result.timestamp)
            result.blobs[index] = blob._replace(scores=self._try_classify(entry, classifier, cropper))

    def _match_entries(self, blobs: list[Blob], is_uncovered: bool, now: float) -> dict[_Entry, Blob]:
        """Return each settled blob by its entry, which is new if it overlaps none."""
        if not blobs:
            return {}
        by_box = {entry.box: entry for entry in self._entries if entry.is_uncovered == is_uncovered}
        visible = {}
        for _, blob in _select_blobs(blobs):
            entry = by_box.get(blob.box) or _find_entry(by_box.values(), blob.box, MIN_MATCH_IOU)
            if entry is None:
                delay = FRAGMENT_DELAY_SECONDS * _is_fragment(blob) - (blob.age - STATIONARY_AFTER_SECONDS)
                entry = _Entry(blob.box, is_uncovered, now + max(delay, 0), now)
            elif entry.classified_at == -math.inf:
                entry.box, entry.due_at = blob.box, entry.due_at if _is_fragment(blob) else min(entry.due_at, now)
            elif entry.scores and entry.is_outdated(blob, now):
                entry.due_at = min(entry.due_at, now + FRAGMENT_DELAY_SECONDS * _is_fragment(blob))
            entry.seen_at = now
            visible[entry] = blob
        return visible

    def _try_classify(self, entry: _Entry, classifier: Classifier, cropper: FrameCropper) -> ClassScores | None:
        """Return the scores as they are after encoding, or None if a plug-in fails: it must not stop the detector."""
        try:
            crop = cropper.get_crop(entry.box, entry.is_uncovered, classifier.crop_size)
            entry.appearance = entry.appearance or compute_appearance(crop)
            return decode_scores(encode_scores(ClassScores(*classifier.classify(crop))))
        except Exception:
            if not self._has_logged_failure:
                log.exception("The classifier failed on box %s. Blobs on which it fails have no scores.", entry.box)
            self._has_logged_failure = True
            return None


def _is_compact_and_moving(blob: Blob, result: FrameResult) -> bool:
    x, y, width, height = blob.box
    is_whole = 0 < x < result.width - width and 0 < y < result.height - height
    is_compact = height <= MAX_COMPACT_RATIO * width and blob.area >= MIN_COMPACT_FILL * width * height
    return is_whole and is_compact and blob.area >= MIN_MOVING_BLOCKS * _BLOCK_AREA and not blob.settled


def _is_fragment(blob: Blob) -> bool:
    return blob.area <= _BLOCK_AREA or blob.adjacent_area > 0


def _select_blobs(blobs: list[Blob]) -> list[tuple[int, Blob]]:
    """Return the oldest `MAX_SCORED_BLOBS` settled blobs with their indices, except single blocks of larger shapes."""
    selected = [
        (index, blob)
        for index, blob in enumerate(blobs)
        if blob.age >= STATIONARY_AFTER_SECONDS and (blob.area > _BLOCK_AREA or not blob.adjacent_area)
    ]
    return (
        selected
        if len(selected) <= MAX_SCORED_BLOBS
        else nlargest(MAX_SCORED_BLOBS, selected, lambda item: item[1].age)
    )


def _find_entry(entries: Iterable[_Entry], box: Box, min_iou: float) -> _Entry | None:
    """Return the last entry whose box has the highest intersection over union with `box`, if at least `min_iou`."""
    left, top, width, height = box
    right, bottom, best = left + width, top + height, None
    for entry in entries:
        x, y, entry_width, entry_height = entry.box
        if x < right and y < bottom and x + entry_width > left and y + entry_height > top:
            overlap = (min(x + entry_width, right) - max(x, left)) * (min(y + entry_height, bottom) - max(y, top))
            iou = overlap / (width * height + entry_width * entry_height - overlap)
            if iou >= min_iou:
                best, min_iou = entry, iou
    return best
