"""The form in which the API and the commands report a changed setting."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, Field

from sammi.config.urls import redact_url
from sammi_services.store.config_merge import Difference


class SettingDifference(BaseModel):
    setting: str = Field(description="Such as `abandoned_after`, or `zones[door]` for one item.")
    old: Any = Field(description="Null if it was not set. The secrets in a URL are redacted.")
    new: Any


def redact_differences(differences: Iterable[Difference]) -> list[SettingDifference]:
    """Returns `differences` without the camera's ID, and without the secrets in its URL."""
    return [
        SettingDifference(setting=path, old=old and redact_url(old), new=new and redact_url(new))
        if path == "url"
        else SettingDifference(setting=path, old=old, new=new)
        for path, old, new in differences
        if path != "id"
    ]
