"""Checks on the sequence of frames that precede the background model: frame size, and repeated frames."""

import zlib
from dataclasses import dataclass

import numpy as np

RESIZE_SECONDS = 3.0  # how long frames of another size must predominate before the model is rebuilt at that size
RESIZE_FRAME_COUNT = 3  # and the minimum `mismatch_score`, so that a slow camera's single frame is no resize
MATCH_WEIGHT = 2  # mismatched frames that one frame of the current size cancels; a resize needs over 2 in 3
MIN_DETAILED_FRACTION = 0.1  # of blocks; a picture with less detail can repeat exactly on a working camera
MIN_LUMA_LEVEL = 40  # of 255; a darker block does not count as detailed

# A JPEG comment segment. Video codecs discard sensor noise, so a still scene decodes to identical frames.
TRANSCODED_SEGMENT = b"\xff\xfe\x00\x12SAMMI transcoded"

_START_OF_SCAN = b"\xff\xda"
_TRANSCODED_SEARCH_BYTES = 64


@dataclass(slots=True)
class ResizeDebouncer:
    """Distinguishes a lasting change of frame size from isolated or alternating frames of another size."""

    mismatch_score: int = 0
    mismatch_since: float = 0.0

    def should_skip(self, size_matches: bool, timestamp: float, frame_count: int) -> bool:
        """Return whether to leave this frame out of the model, which has learned from `frame_count` frames.

        False for a frame whose size does not match means that its size is now the camera's.
        """
        if size_matches:
            self.mismatch_score = max(self.mismatch_score - MATCH_WEIGHT, 0)
            return False
        if not self.mismatch_score:
            self.mismatch_since = timestamp
        self.mismatch_score += 1
        lasting = self.mismatch_score >= RESIZE_FRAME_COUNT and timestamp - self.mismatch_since >= RESIZE_SECONDS
        # The first frames may themselves have been the outliers.
        if lasting or self.mismatch_score > frame_count:
            self.mismatch_score = 0
            return False
        return True


@dataclass(slots=True)
class RepeatDetector:
    """Detects a lit, detailed picture that is encoded to the same bytes twice, which sensor noise rules out."""

    scan_length: int = 0
    scan_checksum: int | None = None  # computed only when two consecutive scans have the same length
    detailed: bool | None = None  # computed once for each repeated picture

    def is_repeat(self, jpeg: bytes, blocks: np.ndarray) -> bool:
        """Return whether `jpeg` equals the two previous frames from its first start-of-scan marker on."""
        scan_start = jpeg.find(_START_OF_SCAN)
        scan_length = len(jpeg) - scan_start
        if scan_length != self.scan_length or TRANSCODED_SEGMENT in jpeg[:_TRANSCODED_SEARCH_BYTES]:
            self.scan_length, self.scan_checksum = scan_length, None
            return False
        checksum = zlib.crc32(memoryview(jpeg)[scan_start:])
        if checksum != self.scan_checksum:
            self.scan_checksum, self.detailed = checksum, None
            return False
        if self.detailed is None:
            self.detailed = _is_detailed(blocks)
        return self.detailed


def _is_detailed(blocks: np.ndarray) -> bool:
    lit = blocks[..., 0] >= 8 * (MIN_LUMA_LEVEL - 128)
    return bool((lit & blocks[..., 1:3].any(axis=-1)).mean() >= MIN_DETAILED_FRACTION)
