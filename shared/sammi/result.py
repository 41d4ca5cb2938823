"""The detector's output for one frame, and its wire encoding."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from sammi.classification.interface import ClassScores, decode_scores, encode_scores

Box = tuple[int, int, int, int]  # x, y, width, height, in pixels
Obstruction = Literal["covered", "blinded", "defocused"]

BLOCK_SIZE = 8  # pixels per side of a JPEG block
STATIONARY_AFTER_SECONDS = 2.0  # Blocks unchanged for this long form blobs separate from the moving foreground.
CHECK_INTERVAL_SECONDS = 0.19  # between periodic checks; just under 0.2, so that every frame at 5 fps is checked


class ViewStatus(NamedTuple):
    """Frame-level status of the camera's view."""

    obstructed: Obstruction | None = None  # While this is set, the scene model is not updated.
    # Set on the frame that resets the scene model. "resized" includes a change of the analysis scale.
    # "revealed" ends a view that was blank from its first frame.
    relearned: Literal["moved", "resized", "revealed"] | None = None


class Blob(NamedTuple):
    """A connected component of foreground blocks of similar age. The field order is the wire format."""

    box: Box
    area: int  # pixels
    age: float  # mean seconds since its blocks first had their current appearance
    # The remaining fields are 0 unless `settled` is true.
    still: float = 0.0  # fraction of `age` during which its blocks matched their current appearance
    outline: float = 0.0  # edge score, from -1 (a contour disappeared) to 1 (a contour appeared)
    background_age: float = 0.0  # mean seconds for which the background that it occludes was observed
    texture_correlation: float = 0.0  # with that background, from -1 to 1; high for an illumination change
    contrast: float = 0.0  # difference from that background, as a fraction of the luminance
    border_contact_count: float = 0.0  # number of image borders that it touches; a black margin counts as a border
    adjacent_area: float = 0.0  # pixels in the foreground blobs that touch it
    scores: ClassScores | None = None  # what it is; None until the classifier has seen it
    appearance: bytes | None = None  # from `compute_appearance`; set together with `scores`

    @property
    def settled(self) -> bool:
        """Whether `age` is at least `STATIONARY_AFTER_SECONDS`."""
        return self.age >= STATIONARY_AFTER_SECONDS


_SCORES_INDEX = Blob._fields.index("scores") - 1  # among the fields after `box`


@dataclass(eq=False)
class FrameResult:
    """The blobs, block ages and mask of one frame. Later frames do not modify it."""

    timestamp: float  # seconds
    frame: int  # 1-based count of valid frames
    width: int
    height: int
    blobs: list[Blob]
    # Regions recently reclassified as background, because the object that occluded them was removed.
    uncovered: list[Blob] = field(default_factory=list)
    view: ViewStatus = field(default_factory=ViewStatus)
    method: str = "refined"
    absorb_after: float = 3600.0  # seconds; the rules use it to distinguish absorbed from collected objects
    make_ages: Callable[[], np.ndarray] | None = field(default=None, repr=False)
    make_mask: Callable[[], np.ndarray] | None = field(default=None, repr=False)
    repeated: bool = False  # the frame is a byte-for-byte copy of the previous ones, as a frozen camera sends
    skip_reason: str | None = None  # set for an isolated frame of another size, which is not analysed
    scale: int = 1  # the factor by which each side was divided for analysis
    # The outline and colours of the foreground, as `sammi.foreground` defines them, in the frames that are tracked.
    foreground: bytes | None = field(default=None, repr=False)

    @property
    def block_size(self) -> int:
        """The side of one block in the camera's pixels, which is the resolution of boxes and ages."""
        return BLOCK_SIZE * self.scale

    @cached_property
    def ages(self) -> np.ndarray:
        """Seconds since each block first had its current appearance, as a [row, column] array.

        Raises ValueError for a result from `unpack`.
        """
        if self.make_ages is None:
            raise ValueError("ages are unavailable: the wire encoding of a FrameResult omits them")
        return self.make_ages()

    def mask(self) -> np.ndarray:
        """Return the foreground as a boolean [height, width] array. Raises ValueError for a result from `unpack`."""
        if self.make_mask is None:
            raise ValueError("the mask is unavailable: the wire encoding of a FrameResult omits it")
        return self.make_mask()

    def pack(self) -> list[Any]:
        """Return every field except the ages, the mask and `skip_reason`, as a list that msgpack can encode."""
        size, settings = (self.width, self.height), (self.method, self.absorb_after)
        regions = _pack_blobs(self.blobs), _pack_blobs(self.uncovered)
        later_fields = self.repeated, self.scale, self.foreground
        return [self.timestamp, self.frame, *size, *regions, self.view, *settings, *later_fields]

    @classmethod
    def unpack(cls, packed: list[Any]) -> FrameResult:
        """Return the result that `pack` encoded."""
        timestamp, frame, width, height, blobs, uncovered, view, method, absorb_after, *later_fields = packed
        regions = _unpack_blobs(blobs), _unpack_blobs(uncovered)
        result = cls(timestamp, frame, width, height, *regions, ViewStatus(*view), method, absorb_after)
        # Version 1 of the result stream has none of these fields, and version 2 has only the first.
        later_fields += (False, 1, None)[len(later_fields) :]
        result.repeated, result.scale, result.foreground = later_fields
        return result


def _pack_blobs(blobs: list[Blob]) -> list[tuple[Any, ...]]:
    return [(*blob[:-2], encode_scores(blob.scores), blob.appearance) if blob.scores else blob for blob in blobs]


def _unpack_blobs(rows: list[list[Any]]) -> list[Blob]:
    return [_unpack_blob(row) for row in rows]


def _unpack_blob(row: list[Any]) -> Blob:
    box, *fields = row
    if len(fields) > _SCORES_INDEX and fields[_SCORES_INDEX]:  # absent in version 1 of the result stream
        fields[_SCORES_INDEX] = decode_scores(fields[_SCORES_INDEX])
    return Blob(tuple(box), *fields)
