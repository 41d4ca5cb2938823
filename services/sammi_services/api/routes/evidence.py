"""An alarm's images, clips and story, addressed by camera and subject."""

import asyncio
import pathlib
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel, ConfigDict, Field

from sammi.config.camera import Name
from sammi.result import Box
from sammi.stories.story import Action, Role
from sammi.timestamps import format_timestamp
from sammi_services.api.auditing import AuditDep
from sammi_services.api.auth import CurrentCaller, require_admin
from sammi_services.api.dependencies import ContextDep, StoreDep
from sammi_services.api.errors import describe_errors
from sammi_services.api.media import describe_media_responses, resize_jpeg
from sammi_services.api.parameters import MAX_FRAME_ID, CameraPath, GenerationNumber, ImageWidth, SubjectPath
from sammi_services.evidence import holds, retention
from sammi_services.evidence.masking import needs_blanking, read_blanked_file
from sammi_services.evidence.reading import read_story
from sammi_services.evidence.storage import StorageError, open_storage
from sammi_services.store.connection import Store
from sammi_services.store.evidence import index
from sammi_services.store.evidence.record import EvidenceRecord, FileName, Hold, State, get_file_name, get_media_type
from sammi_services.store.evidence.settings import get_evidence_settings
from sammi_services.store.generations import select_generations
from sammi_services.store.privacy import hash_masks, read_masks

router = APIRouter(prefix="/v1", tags=["evidence"])


_NOT_FOUND_RESPONSES = describe_errors(not_found="The subject has no evidence.")


class EvidenceFile(BaseModel):
    url: str
    type: str
    bytes: int
    time: str = Field(description="The time of the image, or of the clip's first frame.")


class Evidence(BaseModel):
    camera: str
    subject: str
    type: str
    time: str
    box: Box | None
    state: State = Field(description="While it is `pending`, more files will be added.")
    problem: str | None = Field(description="Why a file is missing or delayed.")
    files: dict[FileName, EvidenceFile]
    hold: Hold | None


class HoldRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    reason: Name = Field("", description="Such as a case number.")


class StoryStep(BaseModel):
    time: str
    action: Action
    role: Role | None = Field(description="Null for the alarm itself.")
    track: int | None = Field(description="Null if nobody was seen.")
    text: str


class StoryPoint(BaseModel):
    time: str
    box: Box


class StoryPath(BaseModel):
    role: Role
    track: int
    points: list[StoryPoint]


class Story(BaseModel):
    version: int
    camera: str
    subject: str
    type: str
    width: int
    height: int
    box: Box | None
    steps: list[StoryStep]
    paths: list[StoryPath]


class EvidencePage(BaseModel):
    evidence: list[Evidence]
    next: int | None = Field(description="The `cursor` of the next page, if there may be one.")


class EvidenceUsage(BaseModel):
    cases: int
    pending: int
    bytes: int
    oldest: str | None
    max_bytes: int
    max_days: float
    types: list[str]


@router.get("/evidence", operation_id="evidence_usage_v1_evidence_get")
async def get_evidence_usage(store: StoreDep) -> EvidenceUsage:
    """Return the number and size of the stored evidence records, and the retention limits."""
    settings, usage = get_evidence_settings(), await index.read_usage(store)
    return EvidenceUsage(
        cases=usage.record_count,
        pending=usage.pending_count,
        bytes=usage.total_bytes,
        oldest=format_timestamp(usage.oldest_time / 1000) if usage.oldest_time else None,
        max_bytes=settings.evidence_size,
        max_days=settings.evidence_days,
        types=sorted(f"sammi.{name}" for name in settings.evidence_types),
    )


@router.get("/cameras/{camera}/evidence", operation_id="list_evidence_v1_cameras__camera__evidence_get")
async def list_evidence(
    context: ContextDep,
    camera: CameraPath,
    limit: Annotated[int, Query(ge=1, le=500)] = 100,
    cursor: Annotated[int | None, Query(ge=0, le=MAX_FRAME_ID)] = None,
    generation: GenerationNumber = None,
) -> EvidencePage:
    """Return a camera's evidence, newest first. Deleting the camera or trimming its events does not delete it."""
    selected = (await select_generations(context.cameras, [camera], generation))[camera]
    before_ms = selected.end.time + 1 if cursor is None else min(cursor, selected.end.time + 1)
    records = await index.list_records(context.store, camera, before_ms, limit)
    cutoff_ms = await retention.read_cutoff(context.store, get_evidence_settings(), camera)
    records = [record for record in records if record.time > selected.start.time]
    retained = [_describe_record(record) for record in records if record.hold or record.time >= cutoff_ms]
    return EvidencePage(evidence=retained, next=records[-1].time if len(records) >= limit else None)


@router.get("/cameras/{camera}/holds", operation_id="list_holds")
async def list_holds(store: StoreDep, camera: CameraPath) -> EvidencePage:
    """Return all of a camera's held evidence, newest first."""
    return EvidencePage(evidence=list(map(_describe_record, await index.list_held_records(store, camera))), next=None)


@router.put(
    "/cameras/{camera}/evidence/{subject}/hold",
    operation_id="place_hold",
    dependencies=[Depends(require_admin)],
    responses=_NOT_FOUND_RESPONSES,
)
async def place_hold(
    store: StoreDep, audit: AuditDep, caller: CurrentCaller, camera: CameraPath, subject: SubjectPath, body: HoldRequest
) -> Evidence:
    """Keep an alarm's evidence, events and reviews regardless of retention, the size limit and erasure."""
    record = await _get_record_or_404(store, camera, subject)
    with _convert_storage_errors():
        held = await holds.place_hold(
            store, record, Hold(reason=body.reason, by=caller.name, at=format_timestamp(time.time()))
        )
    if held is None:
        raise HTTPException(404, "the evidence was deleted before it could be held")
    audit.set_values(record.hold and record.hold.model_dump(), held.hold and held.hold.model_dump())
    return _describe_record(held)


@router.delete(
    "/cameras/{camera}/evidence/{subject}/hold",
    operation_id="release_hold",
    status_code=204,
    dependencies=[Depends(require_admin)],
    responses=_NOT_FOUND_RESPONSES,
)
async def release_hold(store: StoreDep, audit: AuditDep, camera: CameraPath, subject: SubjectPath) -> None:
    """Release a hold. Evidence that is past its retention is then deleted."""
    record = await _get_record_or_404(store, camera, subject)
    with _convert_storage_errors():
        await holds.release_hold(store, record)
    audit.set_values(record.hold and record.hold.model_dump(), None)


@router.get(
    "/cameras/{camera}/evidence/{subject}",
    operation_id="get_evidence_v1_cameras__camera__evidence__subject__get",
    responses=_NOT_FOUND_RESPONSES,
)
async def get_evidence(store: StoreDep, camera: CameraPath, subject: SubjectPath) -> Evidence:
    """Return the files of one alarm. Images are added within about a second, and the clip after its last frame."""
    return _describe_record(await _get_record_or_404(store, camera, subject))


@router.delete(
    "/cameras/{camera}/evidence/{subject}",
    operation_id="delete_evidence_v1_cameras__camera__evidence__subject__delete",
    status_code=204,
    dependencies=[Depends(require_admin)],
    responses=_NOT_FOUND_RESPONSES | describe_errors(409),
)
async def delete_evidence(store: StoreDep, camera: CameraPath, subject: SubjectPath) -> None:
    """Delete an alarm's images and clip permanently. Its events are retained."""
    record = await _get_record_or_404(store, camera, subject)
    if record.hold:
        raise HTTPException(409, "this evidence is held; release the hold first")
    await index.index_records(store, camera)
    with _convert_storage_errors():
        storage = await asyncio.to_thread(open_storage, get_evidence_settings().evidence_url)
        await retention.delete_evidence(store, storage, await index.read_record(store, record.id))


@router.get(
    "/cameras/{camera}/evidence/{subject}/story",
    operation_id="get_story",
    responses=describe_errors(not_found="The subject has no story."),
)
async def get_story(store: StoreDep, camera: CameraPath, subject: SubjectPath) -> Story:
    """Return who was involved in an alarm, their paths and its steps. It grows while they are in view."""
    await _get_record_or_404(store, camera, subject)
    with _convert_storage_errors():
        if story := await read_story(store, camera, subject):
            return Story(**story)
    raise HTTPException(404, "this alarm has no story")


async def _open_exit_stack() -> AsyncIterator[ExitStack]:
    """Yield a stack that is closed after the response has been sent."""
    with ExitStack() as exit_stack:
        yield exit_stack


@router.get(
    "/cameras/{camera}/evidence/{subject}/{name}",
    operation_id="get_evidence_file_v1_cameras__camera__evidence__subject___name__get",
    response_class=Response,
    responses=describe_media_responses("image/jpeg", "video/mp4") | {206: {"description": "The requested `Range`."}},
)
async def get_evidence_file(
    store: StoreDep,
    camera: CameraPath,
    subject: SubjectPath,
    name: FileName,
    exit_stack: Annotated[ExitStack, Depends(_open_exit_stack)],
    width: ImageWidth = None,
) -> Response:
    """Return a JPEG image, or the H.264 MP4 clip."""
    record = await _get_record_or_404(store, camera, subject)
    if name not in record.files:
        raise HTTPException(404, f"there is no {name}" + (" yet" if record.state == "pending" else ""))
    storage_url, file, media_type = get_evidence_settings().evidence_url, record.files[name], get_media_type(name)
    with _convert_storage_errors():
        path = await asyncio.to_thread(
            lambda: open_storage(storage_url).fetch_file(record.directory, record.get_stored_name(name), exit_stack)
        )
    if path is None:
        raise HTTPException(404, "the file is missing; every events and jobs replica needs the same SAMMI_EVIDENCE_URL")
    etag, masks = f"{file.frame}-{file.bytes}", await read_masks(store, camera, record.time)
    if needs_blanking(record, name, masks):
        with _convert_storage_errors():
            data = await asyncio.to_thread(read_blanked_file, record, name, masks)
        if data is None:
            raise HTTPException(404, "the file is withheld, because the camera's privacy masks cannot be applied to it")
        etag = "-".join([etag, *hash_masks(masks)])
        path = pathlib.Path(exit_stack.enter_context(tempfile.TemporaryDirectory(prefix="sammi-")), name)
        await asyncio.to_thread(path.write_bytes, data)
    headers = {"Cache-Control": "private, max-age=300", "ETag": f'"{etag}"'}
    if width and media_type == "image/jpeg":
        jpeg = await resize_jpeg(await asyncio.to_thread(path.read_bytes), width, masks=())
        return Response(jpeg, headers=headers, media_type=media_type)
    file_time = datetime.fromtimestamp((file.frame + record.clock_offset) / 1000, UTC)
    download_name = f"{camera}-{file_time:%Y%m%dT%H%M%SZ}-{subject}-{get_file_name(name)}"
    return FileResponse(path, 200, headers, media_type, filename=download_name, content_disposition_type="inline")


async def _get_record_or_404(store: Store, camera_id: str, subject: str) -> EvidenceRecord:
    record = await retention.find_retained_record(store, get_evidence_settings(), camera_id, subject)
    if record is None:
        raise HTTPException(404, "there is no evidence for this subject: its type records none, or it has expired")
    return record


@contextmanager
def _convert_storage_errors() -> Iterator[None]:
    try:
        yield
    except StorageError as error:
        raise HTTPException(503, str(error)) from None


def _describe_record(record: EvidenceRecord) -> Evidence:
    files = {
        name: EvidenceFile(
            url=f"/v1/cameras/{record.camera}/evidence/{record.subject}/{name}",
            type=get_media_type(name),
            bytes=file.bytes,
            time=format_timestamp((file.frame + record.clock_offset) / 1000),
        )
        for name, file in record.files.items()
        if name != "story"  # it has its own route, which also serves versions that are not stored yet
    }
    fields = record.model_dump(include={"camera", "subject", "type", "box", "state", "problem", "hold"})
    return Evidence(**fields, time=format_timestamp(record.time / 1000), files=files)
