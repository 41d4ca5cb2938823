"""Identifies zones and lines across an edit, so that their counts follow a rename or a swap of a line's ends."""

from collections.abc import Mapping, Sequence

type Points = Sequence[Sequence[float]]  # a zone's corners, or a line's two ends


def match_shapes(old: Mapping[str, Points], new: Mapping[str, Points]) -> dict[str, str]:
    """Return the old name of each shape in `new` that existed in `old`.

    Equal name and points match first, then equal points in any order (a rename), then an equal name (a move).
    """
    old_points, new_points = ({name: frozenset(map(tuple, shapes[name])) for name in shapes} for shapes in (old, new))
    matches = {name: name for name in new if old_points.get(name) == new_points[name]}
    unmatched = {points: name for name, points in old_points.items() if name not in matches}
    for name, points in new_points.items():
        if name not in matches and points in unmatched:
            matches[name] = unmatched.pop(points)
    matched = set(matches.values())
    return matches | {name: name for name in new if name not in matches and name in old and name not in matched}


def is_reversed(old: Points, new: Points) -> bool:
    """Return whether a line has turned by more than 90 degrees, which exchanges its left and right sides."""
    return sum((old[1][axis] - old[0][axis]) * (new[1][axis] - new[0][axis]) for axis in (0, 1)) < 0
