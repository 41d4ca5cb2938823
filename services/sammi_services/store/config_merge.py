"""Three-way merge of a config file's entry into a stored camera.

The baseline is the entry as it was last applied. It stores digests and no values, so it retains no password of a
deleted camera. All settings here are JSON data with only the fields that were set.
"""

import hashlib
import json
from collections.abc import Iterator
from itertools import islice, product
from typing import Any, NamedTuple

from sammi_services.store.applied_digests import CAMERA_DIGESTS, WHOLE_RECORD, matches_digest, resolve_salted_digests

MAX_BASELINE_CANDIDATES = 4096  # combinations of values that are compared with a version 1 digest
NAMED_LISTS = ("zones", "lines")  # merged item by item, by name
UNNAMED_LISTS = ("ignore", "privacy_masks")  # merged item by item, by value

type Settings = dict[str, Any]
type Baseline = dict[str, Any]  # setting -> its digest, or its items' digests by key


class Difference(NamedTuple):
    path: str  # such as "abandoned_after" or "lines[gate]"
    old: Any  # None if it was not set
    new: Any


def create_baseline(settings: Settings) -> Baseline:
    """Returns the digest of each setting, or of each of its items if they are merged separately."""
    return {
        name: _hash_value(value)
        if (items := _index_items(name, value)) is None
        else {key: _hash_value(item) for key, item in items.items()}
        for name, value in settings.items()
    }


def encode_baseline(settings: Settings) -> bytes:
    """Returns the stored record of the baseline of `settings`. Raises EncryptionKeyError."""
    return CAMERA_DIGESTS.encode_record({"digests": create_baseline(settings)})


def is_baseline_of(record: bytes, settings: Settings) -> bool:
    """Returns whether `record` has a digest of each of `settings`, and no other. Raises as `decode_baseline` does."""
    digests = create_baseline(settings)
    return resolve_salted_digests(CAMERA_DIGESTS.parse_record(record)["digests"], digests) == digests


def decode_baseline(record: bytes, stored: Settings, desired: Settings) -> Baseline:
    """Returns the baseline in `record`, for comparison with `desired`. Raises NewerFormatError and EncryptionKeyError.

    A version 1 digest is matched against combinations of the `stored` and `desired` values. If none matches, the
    baseline is empty: what the file sets is written, and everything else is unchanged.
    """
    digests = CAMERA_DIGESTS.parse_record(record)["digests"]
    if WHOLE_RECORD in digests:
        for candidate in islice(_combine_settings(stored, desired), MAX_BASELINE_CANDIDATES):
            if matches_digest(digests[WHOLE_RECORD], _hash_value({"version": 1, "config": candidate})):
                return create_baseline(candidate)
        return {}
    return resolve_salted_digests(digests, create_baseline(desired))


def merge_settings(stored: Settings, desired: Settings, baseline: Baseline) -> Settings:
    """Returns `stored` with the changes that lead from `baseline` to `desired`."""
    merged, digests = dict(stored), create_baseline(desired)
    for name in baseline.keys() | digests.keys():
        old, new = baseline.get(name), digests.get(name)
        if old == new:
            continue
        if isinstance(old or {}, dict) and isinstance(new or {}, dict):
            old, new = old or {}, new or {}
            items = _index_items(name, stored.get(name, {})) or {}
            items = {key: item for key, item in items.items() if key in new or key not in old}
            desired_items = _index_items(name, desired.get(name, {})) or {}
            items |= {key: item for key, item in desired_items.items() if new[key] != old.get(key)}
            merged[name] = list(items.values()) if name in NAMED_LISTS + UNNAMED_LISTS else items
            if not items and name not in desired:
                del merged[name]
        elif name in desired:
            merged[name] = desired[name]
        else:
            merged.pop(name, None)
    return merged


def list_differences(old: Settings, new: Settings) -> list[Difference]:
    """Returns each setting, or item of one, that differs."""
    differences = []
    for name in sorted(old.keys() | new.keys()):
        old_items, new_items = (_index_items(name, settings.get(name, {})) for settings in (old, new))
        if old_items is None or new_items is None:
            differences.append(Difference(name, old.get(name), new.get(name)))
            continue
        for key in old_items | new_items:
            path = name if name in UNNAMED_LISTS else f"{name}[{key}]"
            differences.append(Difference(path, old_items.get(key), new_items.get(key)))
    return [difference for difference in differences if difference.old != difference.new]


def select_differences(old: Settings, new: Settings) -> tuple[Settings, Settings]:
    """Returns `old` and `new` without the settings, and the separately merged items, that are equal in both."""
    return _remove_equal(old, new), _remove_equal(new, old)


def _remove_equal(settings: Settings, other: Settings) -> Settings:
    remaining = {}
    for name, value in settings.items():
        if (items := _index_items(name, value)) is not None:
            other_items = _index_items(name, other.get(name, {})) or {}
            if items := {key: item for key, item in items.items() if item != other_items.get(key)}:
                remaining[name] = list(items.values()) if isinstance(value, list) else items
        elif name not in other or value != other[name]:
            remaining[name] = value
    return remaining


def _index_items(name: str, value: Any) -> dict[str, Any] | None:
    """Returns the separately merged items of a setting by key, or None if it is merged as a whole."""
    if name in NAMED_LISTS:
        return {item["name"]: item for item in value}
    if name in UNNAMED_LISTS:
        return {_hash_value(item): item for item in value}
    return value if name in ("zhu", "metadata") and isinstance(value, dict) else None


def _combine_settings(stored: Settings, desired: Settings) -> Iterator[Settings]:
    """Yields every combination of the two, `stored` first. A setting that differs may also have been unset."""
    yield from (stored, desired)
    shared = {name: value for name, value in stored.items() if name in desired and desired[name] == value}
    differing = sorted((stored.keys() | desired.keys()) - shared.keys())
    options = [
        [*({name: settings[name]} for settings in (stored, desired) if name in settings), {}] for name in differing
    ]
    for choice in product(*options):
        yield shared | {name: value for option in choice for name, value in option.items()}


def _hash_value(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
