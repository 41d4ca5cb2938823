"""Maps the names of a camera's zones and lines to the series that store their counts.

A series keeps the name and the orientation that its shape had at first, so an edit rewrites no count.
"""

import json
from collections.abc import Container, Sequence
from itertools import count
from typing import NamedTuple

from sammi.config.rules import RuleSettings
from sammi.rules.shape_matching import Points, is_reversed, match_shapes
from sammi_services.store.connection import Command, Store
from sammi_services.store.generations import get_history_key
from sammi_services.store.versioning import parse_versioned_json

VERSION = 1
OPPOSITE_SIDE = {"left": "right", "right": "left"}


class Shape(NamedTuple):
    series: str  # the name under which its counts are stored
    points: Points  # as last configured
    reversed: bool = False  # a line's left side is the series' right


type ShapeIndex = dict[str, dict[str, Shape]]  # "line" or "zone" -> name -> shape; deleted shapes stay


def update_index(index: ShapeIndex, settings: RuleSettings) -> ShapeIndex:
    """Returns `index` after a change to `settings`."""
    lines = {line.name: [list(line.start), list(line.end)] for line in settings.lines}
    zones = {zone.name: [list(point) for point in zone.polygon] for zone in settings.zones}
    return {
        "line": _update_shapes(index.get("line", {}), dict(lines), directed=True),
        "zone": _update_shapes(index.get("zone", {}), dict(zones), directed=False),
    }


def encode_index(index: ShapeIndex) -> str:
    """Returns the stored record of `index`."""
    return json.dumps({"version": VERSION, "shapes": index})


def decode_index(record: str | bytes | None) -> ShapeIndex:
    """Returns an empty index for no record. Raises NewerFormatError."""
    if not record:
        return {}
    parsed = parse_versioned_json("shape index", record, VERSION)
    return {
        shape_type: {name: Shape(*row) for name, row in rows.items()} for shape_type, rows in parsed["shapes"].items()
    }


def create_index_write(history_id: str, index: ShapeIndex) -> Command:
    """Returns the write that stores `index` in the camera's commit."""
    return ("SET", _get_key(history_id), encode_index(index))


async def read_indexes(store: Store, history_ids: Sequence[str]) -> list[ShapeIndex]:
    """Returns the index of each history. Raises NewerFormatError."""
    return [decode_index(record) for record in await store.durable.run([("GET", _get_key(id)) for id in history_ids])]


def _get_key(history_id: str) -> str:
    return get_history_key(history_id, "analytics:shapes")


def _update_shapes(old: dict[str, Shape], new: dict[str, Points], directed: bool) -> dict[str, Shape]:
    matches = match_shapes({name: shape.points for name, shape in old.items()}, new)
    used_series = {shape.series for shape in old.values()}
    updated = {}
    for name, points in new.items():
        if name in matches:
            shape = old[matches[name]]
            swapped = directed and is_reversed(shape.points, points)
            updated[name] = Shape(shape.series, points, shape.reversed != swapped)
        else:
            updated[name] = Shape(_find_unused_name(name, used_series), points)
            used_series.add(updated[name].series)
    matched = set(matches.values())
    for name, shape in old.items():
        if name not in matched:  # deleted; a renamed shape may have taken its name
            updated[_find_unused_name(name, updated.keys() | old.keys() - {name})] = shape
    return updated


def _find_unused_name(name: str, used: Container[str]) -> str:
    if name not in used:
        return name
    return next(candidate for number in count(2) if (candidate := f"{name} ({number})") not in used)
