"""Compares two states of a token, a subscriber or another record for the audit log, and redacts their secrets."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from sammi.config.urls import REDACTED
from sammi_services.store.config_merge import list_differences
from sammi_services.store.feed.webhooks import WebhookSettings
from sammi_services.store.setting_differences import SettingDifference

_OMITTED_FIELDS = {"id", "version", "created_at", "created_by", "declared", "retired_secrets"}

type RecordState = BaseModel | Mapping[str, Any] | None  # None if the record does not exist


def compare_states(before: RecordState, after: RecordState) -> list[SettingDifference]:
    """Returns the fields that differ. A replaced secret is listed, with redacted values that may be equal."""
    shows_host = isinstance(before or after, WebhookSettings)  # the host of an Apprise URL can be a credential
    return [
        SettingDifference(setting=name, old=_redact(name, old, shows_host), new=_redact(name, new, shows_host))
        for name, old, new in list_differences(_dump_state(before), _dump_state(after))
        if old or new
    ]


def _dump_state(state: RecordState) -> dict[str, Any]:
    return {name: to_jsonable_python(value) for name, value in dict(state or {}).items() if name not in _OMITTED_FIELDS}


def _redact(name: str, value: Any, shows_host: bool) -> Any:
    match name:
        case _ if not value:
            return value
        case "url":
            host = f"{urlsplit(value).netloc.rpartition('@')[2]}/" if shows_host else ""
            return f"{value.partition('://')[0]}://{host}{REDACTED}"
        case "headers":
            return dict.fromkeys(value, REDACTED)
        case "secret" | "token":
            return REDACTED
    return value
