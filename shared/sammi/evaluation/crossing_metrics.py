"""Matches reported line crossings with those of labelled tracks."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from sammi.config.rules import Line
from sammi.evaluation.track_dataset import BoxesByFrame

BAND = 0.03  # fraction of the frame on each side of a line, within which a labelled position is on neither side
TOLERANCE_SECONDS = 1.0  # before and after a labelled track's passage through the band
DEFAULT_LINES = tuple(
    Line.model_validate({"name": f"{axis}{percent}", "from": start, "to": end})
    for percent in (30, 50, 70)
    for axis, start, end in (
        ("x", (percent / 100, 1), (percent / 100, 0)),
        ("y", (0, percent / 100), (1, percent / 100)),
    )
)


class Crossing(NamedTuple):
    line: str
    direction: str
    frame: int


class Passage(NamedTuple):
    """A labelled track's time in a line's band."""

    line: str
    direction: str  # the side on which it leaves, or empty if it does not pass through
    first_frame: int
    last_frame: int


def find_passages(boxes: BoxesByFrame, size: tuple[int, int], lines: Sequence[Line]) -> list[Passage]:
    """Return the passages of the bottom centres of `boxes`, in a frame of `size` pixels."""
    paths: dict[int, dict[int, tuple[float, float]]] = defaultdict(dict)
    for frame in sorted(boxes):
        for track_id, (x, y, width, height) in boxes[frame].items():
            paths[track_id][frame] = (x + width / 2) / size[0], (y + height) / size[1]
    return [passage for line in lines for path in paths.values() for passage in _follow_path(path, line)]


def match_crossings(passages: Sequence[Passage], crossings: Sequence[Crossing], fps: float) -> Counter[str]:
    """Return the `found`, `missed` and `false` counts.

    A track that enters a band without passing through it excuses one reported crossing in each direction.
    """
    unmatched: dict[tuple[str, str], list[int]] = defaultdict(list)
    for line, direction, frame in sorted(crossings):
        unmatched[line, direction].append(frame)

    def take_crossing(passage: Passage, direction: str) -> bool:
        frames, tolerance = unmatched[passage.line, direction], TOLERANCE_SECONDS * fps
        for index, frame in enumerate(frames):
            if passage.first_frame - tolerance <= frame <= passage.last_frame + tolerance:
                del frames[index]
                return True
        return False

    counts = Counter(found=0, missed=0)
    # Complete passages choose first, and in order of their ends, which gives the most matches.
    for passage in sorted(passages, key=lambda passage: (not passage.direction, passage.last_frame)):
        if passage.direction:
            counts["found" if take_crossing(passage, passage.direction) else "missed"] += 1
        else:
            take_crossing(passage, "left")
            take_crossing(passage, "right")
    counts["false"] = sum(map(len, unmatched.values()))
    return counts


def summarize_crossings(counts: Mapping[str, int]) -> dict[str, float | None]:
    """Return `counts` with their F1, and `total_error`: the reported total's excess as a fraction of the true one."""
    found, missed, false = (counts[key] for key in ("found", "missed", "false"))
    return {
        "found": found,
        "missed": missed,
        "false": false,
        "f": 2 * found / (2 * found + missed + false) if found + missed + false else None,
        "total_error": (false - missed) / (found + missed) if found + missed else None,
    }


def _follow_path(path: Mapping[int, tuple[float, float]], line: Line) -> Iterator[Passage]:
    (start_x, start_y), dx, dy = line.start, line.end[0] - line.start[0], line.end[1] - line.start[1]
    length = math.hypot(dx, dy)
    last_side, last_frame, has_touched = "", min(path), False
    for frame, (x, y) in path.items():
        distance = (dx * (y - start_y) - dy * (x - start_x)) / length
        if abs(distance) < BAND:
            has_touched = True
            continue
        side = "right" if distance > 0 else "left"
        is_within_segment = 0 <= (dx * (x - start_x) + dy * (y - start_y)) / length**2 <= 1
        if last_side not in ("", side) and is_within_segment:
            yield Passage(line.name, side, last_frame, frame)
        elif has_touched:
            yield Passage(line.name, "", last_frame, frame)
        last_side, last_frame, has_touched = side, frame, False
    if has_touched:
        yield Passage(line.name, "", last_frame, max(path))
