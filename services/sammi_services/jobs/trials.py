"""The job that tries settings on a camera's stored results."""

from typing import Any

from sammi.config.camera import CameraConfig
from sammi.result import FrameResult
from sammi.tuning.trial import Trial
from sammi_services.store.connection import Store
from sammi_services.store.result_archive import iterate_results


async def run_trial(store: Store, current: dict[str, Any], proposed: dict[str, Any], after_id: int) -> str:
    """Return a TrialReport, as JSON, for the results above `after_id`. Both configs are of the same camera."""
    trial = Trial(CameraConfig.model_validate(current), CameraConfig.model_validate(proposed))
    async for entries in iterate_results(store, current["id"], after_id):
        for entry in entries:
            if entry.previous_id != after_id or entry.entry_type in ("gap", "offline"):
                trial.gap(entry.timestamp)
            if entry.entry_type == "result":
                trial.update(FrameResult.unpack(entry.detail), entry.offset / 1000)
            after_id = entry.id
    return trial.build_report().model_dump_json()
