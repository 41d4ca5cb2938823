"""The inputs of a camera's rules that are not stream entries: dismissals, and the start and end of a stall.

Each one advances the event sequence, on which all later event IDs depend. If Redis loses its commit, the replay must
repeat it at the same stream position and with the same timestamp, or the later events would be sent under new IDs.
"""

from collections import deque
from collections.abc import Iterable
from typing import Literal, NamedTuple

MAX_ACTIONS = 100  # per camera; older ones are not replayed

type ActionType = Literal["dismiss", "start_stall", "end_stall"]


class Action(NamedTuple):
    type: ActionType
    argument: str  # the dismissed subject, or the cause of the stall
    timestamp: float  # seconds on the stream clock
    position: int  # the ID of the last stream entry at that time
    sequence: int  # of the event that it emitted


class ActionLog:
    """One processor's applied actions, and those that it has yet to replay. It is not part of the checkpoint."""

    def __init__(self) -> None:
        self.applied: deque[Action] = deque(maxlen=MAX_ACTIONS)
        self.pending: deque[Action] = deque()

    def load(self, actions: Iterable[Action], sequence: int) -> None:
        """Add the `actions` of a previous processor. Those after the restored event `sequence` become pending."""
        for action in actions:
            (self.pending if action.sequence > sequence else self.applied).append(action)

    def pop_due(self, position: int) -> list[Action]:
        """Remove the pending actions up to `position`, and return those at it. The others' entries were lost."""
        due = []
        while self.pending and self.pending[0].position <= position:
            due.append(self.pending.popleft())
        return [action for action in due if action.position == position]

    def find_timestamp(self, action_type: ActionType, position: int) -> float | None:
        """Return the timestamp of the pending action of `action_type` at `position`, or None."""
        matches = (action for action in self.pending if (action.type, action.position) == (action_type, position))
        return next((action.timestamp for action in matches), None)
