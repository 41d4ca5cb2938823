"""Exports an incident, from the feed or from its hold."""

import asyncio
import math
import tempfile
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Response
from fastapi.responses import FileResponse

from sammi.timestamps import format_timestamp
from sammi_services.api.auth import CurrentCaller
from sammi_services.api.dependencies import ContextDep
from sammi_services.api.errors import describe_errors
from sammi_services.api.lookups import get_episode_or_404
from sammi_services.api.parameters import CameraPath, SubjectPath
from sammi_services.evidence import holds, retention
from sammi_services.evidence.export import Incident, write_archive
from sammi_services.evidence.reading import read_story
from sammi_services.evidence.storage import StorageError
from sammi_services.store.evidence import index
from sammi_services.store.evidence.settings import get_evidence_settings
from sammi_services.store.feed.alarms import read_review_history
from sammi_services.store.feed.episode_events import read_episode_events
from sammi_services.store.feed.query import parse_cursor
from sammi_services.store.privacy import read_masks

router = APIRouter(prefix="/v1", tags=["evidence"])

_ARCHIVE_RESPONSES = describe_errors(404) | {200: {"description": "A ZIP archive.", "content": {"application/zip": {}}}}


async def _create_temporary_directory() -> AsyncIterator[Path]:
    """Yield a directory that is deleted after the response has been sent."""
    with tempfile.TemporaryDirectory(prefix="sammi-") as directory:
        yield Path(directory)


@router.get(
    "/events/{event}/export",
    operation_id="export_incident",
    response_class=Response,
    responses=_ARCHIVE_RESPONSES,
)
async def export_incident(
    context: ContextDep,
    caller: CurrentCaller,
    event: str,
    directory: Annotated[Path, Depends(_create_temporary_directory)],
) -> Response:
    """Return the pictures, clips, story, events and reviews of this event's subject, with their SHA-256 hashes."""
    store = context.store
    episode = await get_episode_or_404(store, event)
    alarm = episode.requested.event
    camera_id, subject = alarm["data"]["camera"], alarm["subject"]
    camera = (await context.cameras.get_cameras()).get(camera_id)
    if camera and camera.created_at_ms > parse_cursor(episode.related[0].cursor)[0]:  # a later camera reuses the ID
        camera = None
    record = await retention.find_retained_record(store, get_evidence_settings(), camera_id, subject)
    try:
        incident = Incident(
            events=await read_episode_events(store, episode),
            reviews=[entry.model_dump() for entry in await read_review_history(store, alarm)],
            story=await read_story(store, camera_id, subject) if record else None,
            record=record,
            masks=await read_masks(store, camera_id, record.time if record else math.inf),
            camera_name=(camera and camera.config.name) or camera_id,
            is_open=episode.is_open,
            exported_by=caller.name,
            exported_at=format_timestamp(time.time()),
        )
        return await _make_archive_response(incident, directory)
    except StorageError as error:
        raise HTTPException(503, str(error)) from None


@router.get(
    "/cameras/{camera}/evidence/{subject}/hold/export",
    operation_id="export_held_incident",
    response_class=Response,
    responses=_ARCHIVE_RESPONSES,
)
async def export_held_incident(
    context: ContextDep,
    caller: CurrentCaller,
    camera: CameraPath,
    subject: SubjectPath,
    directory: Annotated[Path, Depends(_create_temporary_directory)],
) -> Response:
    """Return a held incident as its event's export does, also after its events have left the feed."""
    store = context.store
    record = await index.find_record(store, camera, subject)
    try:
        if not record or not record.hold or not (held := await holds.refresh_held_incident(store, record)):
            raise HTTPException(404, "this subject has no hold")
        incident = Incident(
            events=held.events,
            reviews=held.reviews,
            story=await read_story(store, camera, subject),
            record=record,
            masks=await read_masks(store, camera, record.time),
            camera_name=camera,
            is_open=held.is_open,
            exported_by=caller.name,
            exported_at=format_timestamp(time.time()),
        )
        return await _make_archive_response(incident, directory)
    except StorageError as error:
        raise HTTPException(503, str(error)) from None


async def _make_archive_response(incident: Incident, directory: Path) -> Response:
    path = directory / "incident.zip"
    await asyncio.to_thread(write_archive, incident, path)
    return FileResponse(path, media_type="application/zip", filename=f"{incident.name}.zip")
