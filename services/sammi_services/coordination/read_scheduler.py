"""Selects the cameras to read in each step, so that memory is bounded and a backlog delays no current camera."""

from collections.abc import Iterable
from operator import attrgetter
from typing import Any

from sammi_services.coordination.consumer_state import ConsumerState
from sammi_services.coordination.read_state import BATCH_FRAME_COUNT

READ_COUNT = BATCH_FRAME_COUNT + 4  # entries per step for a camera that is caught up
MAX_CATCH_UP_CAMERAS = 32  # cameras that are behind are read round-robin, this many per step
MAX_CATCH_UP_COUNT = 32  # additional entries per step for one camera that is behind
TOTAL_CATCH_UP_COUNT = 128  # additional entries per step for all cameras that are behind
STEP_BYTES = 3 << 20  # read per step for the cameras that are caught up, and again for those that are behind


class ReadScheduler:
    def __init__(self) -> None:
        self.has_deferred_cameras = False  # whether the last selection omitted a readable camera

    def select_reads[S: ConsumerState[Any]](self, states: Iterable[S], now: float) -> list[tuple[list[S], int]]:
        """Return groups of cameras to read at the monotonic time `now`, with the entry count per camera of each."""
        readable = [state for state in states if state.read_state.next_read_at <= now and not state.is_blocked]
        caught_up = [state for state in readable if not state.read_state.is_behind]
        behind = [state for state in readable if state.read_state.is_behind]
        behind_count = min(max(len(behind), 1), MAX_CATCH_UP_CAMERAS)
        catch_up_count = READ_COUNT + min(MAX_CATCH_UP_COUNT, TOTAL_CATCH_UP_COUNT // behind_count)
        caught_up = _select_within_budget(caught_up, now, READ_COUNT)
        behind = _select_within_budget(behind, now, catch_up_count)[:MAX_CATCH_UP_CAMERAS]
        self.has_deferred_cameras = len(readable) > len(caught_up) + len(behind)
        return [(caught_up, READ_COUNT), (behind, catch_up_count)]


def _select_within_budget[S: ConsumerState[Any]](states: list[S], now: float, max_count: int) -> list[S]:
    """Return the least recently read `states` whose reads of up to `max_count` entries fit in STEP_BYTES."""
    states, free_bytes = sorted(states, key=attrgetter("read_state.read_at")), float(STEP_BYTES)
    if max_count * sum(map(attrgetter("read_state.entry_bytes"), states)) <= free_bytes:
        return states
    for index, state in enumerate(states):
        if free_bytes <= 0:
            return states[:index]
        free_bytes -= state.read_state.estimate_read_bytes(now, max_count)
    return states
