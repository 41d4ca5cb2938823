"""Applies a whole config file. `sammi apply` calls this directly, or through the API."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pydantic import BaseModel, Field

from sammi.config.camera import CameraConfig
from sammi_services.integrations.declarations import apply_declarations
from sammi_services.store import keys
from sammi_services.store.cameras import CONFIG_FILE_AUTHOR, apply_cameras, list_unlisted_cameras, plan_edits
from sammi_services.store.connection import Store
from sammi_services.store.setting_differences import SettingDifference, redact_differences


class AppliedCamera(BaseModel):
    id: str
    action: Literal["added", "changed", "unchanged", "removed"]
    differences: list[SettingDifference] = Field([], description="Only in a dry run.")


class ApplyReport(BaseModel):
    cameras: list[AppliedCamera]
    declarations: list[str] = Field(description="A line for each changed token, webhook and notification.")


async def apply_config(
    store: Store,
    cameras: Sequence[CameraConfig],
    sections: Mapping[str, Sequence[Any]],
    dashboard_url: str | None,
    *,
    prune: bool,
    dry_run: bool,
    author: str = CONFIG_FILE_AUTHOR,
) -> ApplyReport:
    """Write what has changed in the file since it was last applied, unless `dry_run`, and return the changes.

    Raises ConfigError before any write if an entry is unusable, and SammiError.
    """
    edits = await plan_edits(store, cameras) if dry_run or sections else []
    changes = (
        await apply_declarations(store, sections, dashboard_url, prune=prune, dry_run=dry_run, author=author)
        if sections
        else []
    )
    if dry_run:
        rows = [(edit.camera, edit.action, redact_differences(edit.differences)) for edit in edits]
        rows += [(camera, "removed", []) for camera in (await list_unlisted_cameras(store, cameras) if prune else ())]
    else:
        result = await apply_cameras(store, cameras, prune, author)
        await store.durable.wait_for_replicas([keys.CAMERAS])
        rows = [(camera, action, []) for action, camera_ids in result._asdict().items() for camera in camera_ids]
    return ApplyReport(
        cameras=[
            AppliedCamera(id=camera, action=action, differences=differences) for camera, action, differences in rows
        ],
        declarations=[change.describe(dry_run) for change in changes],
    )
