"""Serializes the rules' tracks, candidates and counts for the live view."""

from typing import Any

from sammi.rules import Candidate, Rules

MAX_TRAIL_POINTS = 32  # the newest points of each track


def describe_live_state(rules: Rules) -> dict[str, Any]:
    """Return the state of `rules` as JSON data. Boxes and points are in pixels, and `since` is in Unix seconds."""
    candidates = rules.candidates
    subjects = {candidate.subject for candidate in candidates}
    return {
        "tracks": [
            {
                "id": track.id,
                "label": track.label,
                "box": track.box,
                "since": track.since + rules.clock_offset,
                "resting": track.is_stationary,
                "trail": [[round(x), round(y)] for _, x, y in track.trail[-MAX_TRAIL_POINTS:]],
            }
            for track in rules.tracks
        ],
        "objects": [_describe_candidate(candidate, rules) for candidate in candidates],
        "rejected_objects": [
            _describe_candidate(candidate, rules)
            for candidate in rules.all_candidates
            if candidate.subject not in subjects
        ],
        "occupancy": rules.occupancy,
        "line_counts": rules.line_counts,
    }


def _describe_candidate(candidate: Candidate, rules: Rules) -> dict[str, Any]:
    return candidate.to_dict() | {"since": candidate.since + rules.clock_offset}
