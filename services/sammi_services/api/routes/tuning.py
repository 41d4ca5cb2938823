"""/v1/cameras/ID/explanations, /v1/events/ID/explanations and /v1/cameras/ID/trials"""

from typing import Any

from fastapi import APIRouter, Depends, HTTPException
from pydantic import BaseModel, Field

from sammi.config.rules import RuleSettings
from sammi.timestamps import format_timestamp
from sammi.tuning.explanations import Explanation, explain_frame
from sammi.tuning.trial import Trial, TrialReport
from sammi_services.api.auth import require_admin
from sammi_services.api.camera_editing import validate_camera_settings
from sammi_services.api.dependencies import ContextDep, StoreDep
from sammi_services.api.errors import describe_errors, make_not_found_error, make_validation_error
from sammi_services.api.lookups import get_camera_or_404, get_episode_or_404
from sammi_services.coordination.stream_cursor import dump_processing_config
from sammi_services.store import keys
from sammi_services.store.explanations import read_explanations
from sammi_services.store.live import wait_for_live_result
from sammi_services.store.queues import RETRY_QUEUE, count_replicas, run_delivery_job
from sammi_services.store.streams import read_last_id

LIVE_TIMEOUT_SECONDS = 5
TRIAL_JOB = "sammi_services.jobs.trials.run_trial"
_TRIAL_SETTINGS = RuleSettings.model_fields.keys() - {"suppressions", "snoozed_until"}

router = APIRouter(prefix="/v1", tags=["tuning"], responses=describe_errors(404))


class Explanations(BaseModel):
    time: str
    width: int
    height: int
    explanations: list[Explanation] = Field(description="One for each stationary thing in view; at most 48.")


@router.get("/cameras/{camera}/explanations", operation_id="explain_camera")
async def explain_camera(store: StoreDep, camera: str) -> Explanations:
    """Say why each stationary thing in the current frame is or is not reported. 404 if no frame is analysed in 5 s."""
    config = (await get_camera_or_404(store, camera)).config
    if not (live := await wait_for_live_result(store, camera, 0, LIVE_TIMEOUT_SECONDS)):
        raise HTTPException(404, f"no frame of this camera was analysed within {LIVE_TIMEOUT_SECONDS} s")
    result, candidates = live.result, [*live.scene["objects"], *live.scene["rejected_objects"]]
    return Explanations(
        time=format_timestamp(result.timestamp),
        width=result.width,
        height=result.height,
        explanations=explain_frame(candidates, result, config),
    )


@router.get("/events/{event}/explanations", operation_id="explain_alarm")
async def explain_alarm(store: StoreDep, event: str) -> Explanations:
    """Say why each stationary thing was or was not reported when this alarm started, with the settings it had."""
    alarm = (await get_episode_or_404(store, event)).related[0].event
    if not (record := await read_explanations(store, alarm["data"]["camera"], alarm["subject"])):
        raise make_not_found_error("explanation; they are stored for each camera's last 500 alarms that have a frame")
    explanations = [Explanation.model_validate(entry) for entry in record.explanations]
    return Explanations(time=alarm["time"], width=record.width, height=record.height, explanations=explanations)


@router.post(
    "/cameras/{camera}/trials",
    operation_id="try_settings",
    dependencies=[Depends(require_admin)],
    responses=describe_errors(busy="This replica is running another trial."),
)
async def try_settings(context: ContextDep, camera: str, body: dict[str, Any]) -> TrialReport:
    """Compare the alarms of the retained results with and without the changes in the body, and store nothing.

    The body is as for PATCH, and is limited to the rules' settings.
    """
    record = await get_camera_or_404(context.store, camera)
    for name in body.keys() - _TRIAL_SETTINGS:
        raise make_validation_error(name, "only the rules' settings can be tried, since frames are not stored for long")
    current = dump_processing_config(record.config)
    proposed = dump_processing_config(validate_camera_settings(current | body, record.config))
    if not await read_last_id(context.store.volatile, keys.get_results_key(camera)):
        return Trial(record.config, record.config).build_report()
    if context.trial_lock.locked():
        raise HTTPException(429, "another trial is running; try again", {"Retry-After": "2"})
    async with context.trial_lock:
        if not await count_replicas(context.store):
            raise HTTPException(503, "trials run in the jobs service, which has no replica")
        reply = await run_delivery_job(context.store, RETRY_QUEUE, TRIAL_JOB, current, proposed, record.created_at_ms)
    if not (reply and reply.startswith("{")):
        raise HTTPException(503, f"the trial failed: {reply}")
    return TrialReport.model_validate_json(reply)
