"""Writes candidates.jsonl: one line for each stationary candidate, with its states and the reason for its outcome."""

import json
from collections import deque
from typing import Any, TextIO

from sammi.result import CHECK_INTERVAL_SECONDS, FrameResult
from sammi.rules import Candidate

MAX_STATES = 100  # of one candidate; the oldest are dropped
STATE_KEYS = ("presence", "ownership", "lifecycle", "reason")


class CandidateLog:
    """Records each candidate's changes of state, and writes its line to `file` when it ends."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._records: dict[str, tuple[Candidate, deque[tuple[int, tuple[str, ...]]]]] = {}  # by subject
        self._next_timestamp = 0.0

    def record_frame(self, candidates: list[Candidate], result: FrameResult) -> None:
        """Record the states of `candidates` after `result`, and write the candidates that have ended."""
        if result.timestamp < self._next_timestamp or not (candidates or self._records):
            return
        self._next_timestamp = result.timestamp + CHECK_INTERVAL_SECONDS
        previous, self._records = self._records, {}
        for candidate in candidates:
            record = previous.pop(candidate.subject, None) or (candidate, deque(maxlen=MAX_STATES))
            self._records[candidate.subject] = record
            state = (candidate.presence, candidate.owners.state, candidate.lifecycle, candidate.reason)
            if not record[1] or record[1][-1][1] != state:
                record[1].append((result.frame, state))
        self._write_records(previous)

    def flush(self) -> None:
        """Write the candidates that have not ended."""
        self._write_records(self._records)
        self._records = {}

    def _write_records(self, records: dict[str, Any]) -> None:
        for candidate, states in records.values():
            history = [{"frame": frame, **dict(zip(STATE_KEYS, state, strict=True))} for frame, state in states]
            line = candidate.to_dict() | {"reported": candidate.reason == "reported", "states": history}
            self._file.write(json.dumps(line, separators=(",", ":")) + "\n")
