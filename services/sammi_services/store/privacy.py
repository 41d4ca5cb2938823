"""A camera's privacy settings, which also apply after its deletion and while its other settings are invalid."""

import hashlib
import json
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from sammi_services.store import camera_records, keys
from sammi_services.store.analytics.settings import DAY_MS
from sammi_services.store.connection import Command, Store, build_script_command, parse_hash
from sammi_services.store.scripts import load_script
from sammi_services.store.versioning import parse_versioned_json
lazy from sammi.render.privacy import Masks  # imports Pillow

VERSION = 1  # `created_at` and `deleted_at` are optional, and present wherever `max_retention_days` is
_RETAINED = keys.build_site_key("privacy")  # hash: deleted camera -> its last privacy settings

_RETAIN_SCRIPT = load_script("cameras/retain_privacy", VERSION=VERSION)


class _PrivacyRecord(NamedTuple):
    settings: dict[str, Any]
    predecessor: dict[str, Any]  # the settings of a deleted camera whose ID this one reuses
    created_at_ms: int


class RetentionLimit(NamedTuple):
    """The `max_retention_days` of one existing or deleted camera."""

    camera: str
    days: float
    created_at_ms: int
    deleted_at_ms: float = math.inf


def build_retain_command(camera: str) -> Command:
    """Returns the write that must precede the deletion of `camera`."""
    return build_script_command(_RETAIN_SCRIPT, [keys.CAMERAS, _RETAINED, keys.REVISIONS], camera)


async def read_masks(store: Store, camera: str, recorded_at_ms: float = math.inf) -> Masks:
    """Returns the privacy masks of an existing or deleted camera. Raises NewerFormatError and RedisUnavailableError.

    For an image from before the camera's creation, they include those of the deleted camera that had its ID.
    """
    (record,) = await _read_records(store, [camera])
    applicable = [record.settings, record.predecessor] if recorded_at_ms < record.created_at_ms else [record.settings]
    polygons = (polygon for settings in applicable for polygon in settings.get("privacy_masks") or ())
    return tuple(tuple((float(x), float(y)) for x, y in polygon) for polygon in polygons)


async def read_evidence_days(store: Store, cameras: Sequence[str], site_days: float, now_ms: float) -> list[float]:
    """Returns the retention of each existing or deleted camera's evidence. Raises NewerFormatError.

    A deleted camera's longer `evidence_days` applies to a new camera with its ID until its own evidence has expired.
    """
    day_counts = []
    for record in await _read_records(store, cameras):
        earlier_days = record.predecessor.get("evidence_days") or 0
        is_earlier_retained = now_ms < record.created_at_ms + earlier_days * DAY_MS
        day_counts.append(max(record.settings.get("evidence_days") or site_days, earlier_days * is_earlier_retained))
    return day_counts


async def read_deleted_camera_limits(store: Store) -> list[RetentionLimit]:
    """Returns the limit of each deleted camera that had one. Raises NewerFormatError."""
    limits = []
    for camera, record in parse_hash(await store.durable.call("HGETALL", _RETAINED, timeout=30)).items():
        fields = parse_versioned_json("deleted camera's privacy settings", record, VERSION)
        if days := fields["config"].get("max_retention_days"):
            limits.append(RetentionLimit(camera, days, fields["created_at"], fields["deleted_at"]))
    return limits


def hash_masks(masks: Masks) -> list[str]:
    """Returns a short digest of each mask."""
    return [hashlib.sha256(json.dumps(polygon).encode()).hexdigest()[:12] for polygon in masks]


async def _read_records(store: Store, cameras: Sequence[str]) -> list[_PrivacyRecord]:
    reads: list[Command] = [("HMGET", key, *cameras) for key in (keys.CAMERAS, _RETAINED, keys.REVISIONS)]
    return [
        _PrivacyRecord(_parse_settings(current), _parse_settings(retained), int(revisions.split()[1]))
        if current and revisions
        else _PrivacyRecord(_parse_settings(current or retained), {}, 0)
        for current, retained, revisions in zip(*await store.durable.run(reads), strict=True)
    ]


def _parse_settings(record: bytes | None) -> dict[str, Any]:
    return parse_versioned_json("camera", record, camera_records.VERSION)["config"] if record else {}
