"""/v1/cameras/ID/erasures: deletes a camera's data for a period."""

from typing import Self

from fastapi import APIRouter, Depends, HTTPException
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, model_validator

from sammi_services.api.auditing import AuditDep
from sammi_services.api.auth import require_admin
from sammi_services.api.dependencies import StoreDep
from sammi_services.api.erasure import CameraPeriod, ErasureResult, erase_camera_data, erase_failed_deliveries
from sammi_services.api.errors import describe_errors
from sammi_services.api.parameters import CameraPath, to_epoch_ms
from sammi_services.evidence.storage import StorageError
from sammi_services.store.cameras import StaleEditError

router = APIRouter(prefix="/v1/cameras", tags=["evidence"])


class ErasureRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    since: AwareDatetime
    until: AwareDatetime = Field(description="The period ends just before this time.")

    @model_validator(mode="after")
    def _check_period(self) -> Self:
        if not 0 <= to_epoch_ms(self.since) < to_epoch_ms(self.until):
            raise ValueError("`since` must be in 1970 or later, and before `until`")
        return self


@router.post(
    "/{camera}/erasures",
    operation_id="erase_period",
    dependencies=[Depends(require_admin)],
    responses=describe_errors(404),
)
async def erase_period(store: StoreDep, audit: AuditDep, camera: CameraPath, period: ErasureRequest) -> ErasureResult:
    """Permanently delete the camera's personal data in a period. Holds and open episodes are kept."""
    audit.set_values(None, period)
    camera_period = CameraPeriod(camera, to_epoch_ms(period.since), to_epoch_ms(period.until))
    await erase_failed_deliveries(store, [camera_period])
    try:
        result = await erase_camera_data(store, camera_period)
    except (StorageError, StaleEditError) as error:
        raise HTTPException(503, str(error)) from None
    audit.set_values(None, dict(period) | dict(result))
    return result
