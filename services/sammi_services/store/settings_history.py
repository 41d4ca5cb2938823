"""The recent changes of each camera's settings. A record has only what changed, and no secret."""

import json
from typing import Any, NamedTuple

from sammi.config.camera import CameraConfig
from sammi.config.urls import redact_url, restore_secrets
from sammi.errors import ConfigError
from sammi_services.store import config_merge, keys
from sammi_services.store.config_merge import Difference, Settings
from sammi_services.store.connection import Store
from sammi_services.store.versioning import parse_versioned_json

VERSION = 1
MAX_CHANGES = 100  # per camera; older ones are deleted


class SettingsChange(NamedTuple):
    revision: int  # of the camera after it
    time_ms: int
    author: str
    before: Settings  # of a list or a map, only the items that differ
    after: Settings
    is_reversible: bool  # false for the camera's creation, and if a secret in its URL was replaced

    def list_differences(self) -> list[Difference]:
        """Returns each changed setting. A URL whose secret alone changed has equal values."""
        differences = config_merge.list_differences(self.before, self.after)
        if (url := self.after.get("url")) and url == self.before.get("url"):
            differences.append(Difference("url", url, url))
        return differences

    def revert(self, current: Settings) -> Settings | None:
        """Returns the redacted non-default settings `current` without this change, or None if a later one overlaps."""
        reverted = config_merge.merge_settings(current, self.before, config_merge.create_baseline(self.after))
        actual, expected = (
            sorted(json.dumps(difference, sort_keys=True) for difference in config_merge.list_differences(*pair))
            for pair in ((reverted, current), (self.before, self.after))
        )
        return reverted if actual == expected else None


def get_history_key(camera: str) -> str:
    """Returns the key of a list: "revision time_ms record" for each change, newest first."""
    return keys.build_site_key(f"history:{camera}")


def encode_change(previous: CameraConfig | None, config: CameraConfig, author: str) -> bytes:
    """Returns the record of an edit, or empty bytes if it changes no setting. `previous` is None for a new camera."""
    before, after = config_merge.select_differences(dump_comparable(previous), dump_comparable(config))
    if previous and not (before or after):
        return b""
    is_reversible = previous is not None and (not previous.url or _is_restorable(previous.url, config.url))
    return _encode_record(author, before, after, is_reversible)


def encode_deletion(config: CameraConfig | None, author: str) -> bytes:
    """Returns the record of a camera's deletion, for the audit log. `config` is None if it is unreadable."""
    return _encode_record(author, dump_comparable(config), {}, False)


def _encode_record(author: str, before: Settings, after: Settings, is_reversible: bool) -> bytes:
    for settings in (before, after):
        if "url" in settings:
            settings["url"] = redact_url(settings["url"])
    record = {"author": author, "before": before, "after": after, "is_reversible": is_reversible}
    return json.dumps({"version": VERSION, **record}).encode()


def dump_comparable(config: CameraConfig | None) -> dict[str, Any]:
    """Returns the settings that users edit and that differ from their defaults, with the URL's secrets."""
    return config.model_dump(mode="json", exclude_defaults=True, exclude={"id", "suppressions"}) if config else {}


async def read_history(store: Store, camera: str) -> list[SettingsChange]:
    """Returns the camera's changes, newest first. Raises NewerFormatError."""
    changes = []
    for entry in await store.durable.call("LRANGE", get_history_key(camera), 0, -1):
        revision, time_ms, record = entry.split(b" ", 2)
        changes.append(parse_change(int(revision), int(time_ms), record))
    return changes


def parse_change(revision: int, time_ms: int, record: bytes) -> SettingsChange:
    """Returns the change that `record` encodes. Raises NewerFormatError."""
    fields = parse_versioned_json("settings change", record, VERSION)
    return SettingsChange(revision, time_ms, *(fields[name] for name in SettingsChange._fields[2:]))


def _is_restorable(previous_url: str, url: str | None) -> bool:
    try:
        return restore_secrets(redact_url(previous_url), url) == previous_url
    except ConfigError:
        return False
