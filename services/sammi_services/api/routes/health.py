"""/healthz, /readyz and /metrics, which require no token."""

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from sammi_services.api.dependencies import ContextDep
from sammi_services.api.openapi import ResponseDescriptions
from sammi_services.runtime.http_responses import make_health_response

router = APIRouter(tags=["health"])

_UNHEALTHY_RESPONSES: ResponseDescriptions = {503: {"description": "The check failed. `status` has the cause."}}


@router.get("/healthz", operation_id="healthz_healthz_get", responses=_UNHEALTHY_RESPONSES)
async def check_liveness(context: ContextDep) -> JSONResponse:
    """Return whether the process is functioning. A Redis outage does not fail this check."""
    return JSONResponse(*make_health_response(context.worker.get_liveness_error()))


@router.get("/readyz", operation_id="readyz_readyz_get", responses=_UNHEALTHY_RESPONSES)
async def check_readiness(context: ContextDep) -> JSONResponse:
    """Return whether the replica has its lease and can reach the durable Redis."""
    return JSONResponse(*make_health_response(context.worker.get_readiness_error()))


@router.get("/metrics", operation_id="metrics_metrics_get", response_class=Response)
async def get_metrics() -> Response:
    """Return the Prometheus metrics."""
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)
