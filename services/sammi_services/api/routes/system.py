"""/v1/scaling, /v1/workers and /v1/cameras/ID/gaps"""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from sammi_services.api.dependencies import ContextDep, StoreDep
from sammi_services.api.lookups import get_camera_or_404
from sammi_services.api.openapi import publish_as
from sammi_services.coordination.autoscaling import compute_scaling
from sammi_services.coordination.status import WorkerStatus
from sammi_services.store.gaps import Gap, read_gaps

router = APIRouter(prefix="/v1", tags=["system"])


@publish_as("ServiceNeed")
class ServiceScaling(BaseModel):
    replicas: int = Field(description="Required replicas, each using at most SAMMI_TARGET_LOAD cores.")
    workers: int = Field(description="Running replicas.")
    cores: float = Field(description="The offered frame rate times the measured CPU seconds per frame.")
    frames_per_second: float = Field(description="The offered frame rate, before frames are dropped for overload.")


class Scaling(BaseModel):
    ingest: ServiceScaling
    detector: ServiceScaling
    events: ServiceScaling


class Workers(BaseModel):
    workers: list[WorkerStatus]


class Gaps(BaseModel):
    gaps: list[Gap]


@router.get("/scaling", operation_id="scaling_v1_scaling_get")
async def get_scaling(context: ContextDep) -> Scaling:
    """Return the number of replicas that each service requires."""
    recommendations = await compute_scaling(context.store, context.settings.target_load)
    return Scaling.model_validate(recommendations, from_attributes=True)


@router.get("/workers", operation_id="workers_v1_workers_get")
async def list_workers(context: ContextDep) -> Workers:
    """Return the running workers, with their cameras and load."""
    return Workers(workers=(await context.stats.read_index()).list_worker_statuses())


@router.get(
    "/cameras/{camera}/gaps",
    operation_id="gaps_v1_cameras__camera__gaps_get",
    responses={404: {"description": "There is no such camera."}},
)
async def list_gaps(store: StoreDep, camera: str) -> Gaps:
    """Return the last 100 gaps in a camera's frames, newest first."""
    await get_camera_or_404(store, camera)
    return Gaps(gaps=await read_gaps(store, camera))
