"""/v1/cameras/ID/history"""

from fastapi import APIRouter, Depends, HTTPException
from pydantic import BaseModel, Field

from sammi.config.camera import CameraConfig
from sammi.timestamps import format_timestamp
from sammi_services.api.auth import CurrentCaller, require_admin
from sammi_services.api.camera_editing import Settings, edit_camera
from sammi_services.api.dependencies import StoreDep
from sammi_services.api.errors import describe_errors, make_not_found_error, validate_body
from sammi_services.api.executor import run_in_executor
from sammi_services.api.lookups import get_camera_or_404
from sammi_services.store.setting_differences import SettingDifference, redact_differences
from sammi_services.store.settings_history import SettingsChange, read_history

router = APIRouter(prefix="/v1/cameras", tags=["tuning"], dependencies=[Depends(require_admin)])


class SettingsChangeView(BaseModel):
    revision: int = Field(description="The camera's revision after the change.")
    at: str
    by: str = Field(description="The name of the token that was used, or `(config file)`.")
    differences: list[SettingDifference]
    can_undo: bool = Field(
        description="False for the creation, a replaced secret, and a setting that has changed since."
    )


class SettingsHistory(BaseModel):
    changes: list[SettingsChangeView]


@router.get("/{camera}/history", operation_id="list_settings_changes", responses=describe_errors(404))
async def list_settings_changes(store: StoreDep, camera: str) -> SettingsHistory:
    """Return the last 100 changes of the camera's settings, newest first."""
    config, changes = (await get_camera_or_404(store, camera)).config, await read_history(store, camera)
    return await run_in_executor(_build_history, config, changes)


@router.post(
    "/{camera}/history/{revision}/undo",
    operation_id="undo_settings_change",
    status_code=204,
    responses=describe_errors(404, 412, conflict="The change cannot be undone."),
)
async def undo_settings_change(store: StoreDep, caller: CurrentCaller, camera: str, revision: int) -> None:
    """Revert the settings of one change, and retain all others. The reversal is a new change."""
    change = next((change for change in await read_history(store, camera) if change.revision == revision), None)
    if not change:
        raise make_not_found_error("change")
    if not change.is_reversible:
        raise HTTPException(
            409, "this change created the camera, or replaced a secret, which the history does not store"
        )

    def revert_change(settings: Settings) -> Settings:
        current = validate_body(CameraConfig, settings).dump_redacted(exclude_defaults=True)
        if (reverted := change.revert(current)) is None:
            raise HTTPException(409, "one of these settings has changed since; undo the later change first")
        return reverted

    await edit_camera(store, camera, None, revert_change, caller)


def _build_history(config: CameraConfig, changes: list[SettingsChange]) -> SettingsHistory:
    current = config.dump_redacted(exclude_defaults=True)
    return SettingsHistory(
        changes=[
            SettingsChangeView(
                revision=change.revision,
                at=format_timestamp(change.time_ms / 1000),
                by=change.author,
                differences=redact_differences(change.list_differences()),
                can_undo=change.is_reversible and change.revert(current) is not None,
            )
            for change in changes
        ]
    )
