"""Lowers the frame rate of the part of a camera's stream that is retained only for evidence."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

MAX_TRACKED_COUNT = 2000  # frames that wait for a checkpoint; older ones are deleted only when the stream is trimmed


class Tier(NamedTuple):
    min_age_ms: int  # measured from the rules' position, so that a delayed alarm finds the same frames
    interval_ms: int  # between the frames that are retained; a multiple of the previous tier's


# A live view reads frames of up to a second ago. A clip starts 5 s before its alarm, and a cause is pinned within 15 s.
TIERS = (Tier(1000, 250), Tier(5500, 500), Tier(15_000, 2000))


class FrameThinner:
    def __init__(self) -> None:
        # By tier: the IDs of the frames that have not reached it, and the last interval that has a retained frame.
        self._queues = [deque[int](maxlen=MAX_TRACKED_COUNT) for _ in TIERS]
        self._last_intervals = [-1] * len(TIERS)

    def add_frame(self, frame_id: int) -> None:
        """Record a frame of the stream. IDs must increase."""
        self._queues[0].append(frame_id)

    def select_deletions(self, checkpoint_position: int, rules_position: int, clip_range: Sequence[int]) -> list[int]:
        """Return, once, the IDs of the frames to delete.

        No frame above `checkpoint_position`, the detector's, is selected, because a replay needs them all. Nor is any
        from the first to the last ID of `clip_range`.
        """
        deletions, queues, (clip_first_id, clip_last_id) = [], self._queues, clip_range
        for index, (min_age_ms, interval_ms) in enumerate(TIERS):
            queue, max_id = queues[index], min(checkpoint_position, rules_position - min_age_ms)
            while queue and queue[0] <= max_id:
                frame_id = queue.popleft()
                if clip_first_id <= frame_id <= clip_last_id:
                    continue
                if frame_id // interval_ms == self._last_intervals[index]:
                    deletions.append(frame_id)
                    continue
                self._last_intervals[index] = frame_id // interval_ms
                if index + 1 < len(TIERS):
                    queues[index + 1].append(frame_id)
        return deletions
