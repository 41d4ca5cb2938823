"""/v1/cameras.csv, /v1/camera-imports and POST /v1/config: many cameras at once."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic_core import from_json

from sammi.config.camera import CameraConfig
from sammi.errors import ConfigError
from sammi_services.api.auth import CurrentCaller, require_admin
from sammi_services.api.authorization import (
    RESERVED_ID_MESSAGE,
    ScopeDep,
    find_reserved_ids,
    get_camera_tags_error,
    require_delegable_grant,
)
from sammi_services.api.csv_export import CSV_RESPONSES, make_download_headers
from sammi_services.api.dependencies import ContextDep, StoreDep
from sammi_services.api.errors import NOT_JSON_MESSAGE, describe_errors, make_validation_error, validate_body
from sammi_services.api.executor import run_in_executor
from sammi_services.api.openapi import BINARY_CONTENT
from sammi_services.integrations.config_apply import ApplyReport, apply_config
from sammi_services.integrations.declarations import SECTION_MODELS, DeclaredChannel, DeclaredToken, DeclaredWebhook
from sammi_services.store.cameras import Camera, CameraEdit, StaleEditError, put_cameras
from sammi_services.store.config_merge import list_differences
from sammi_services.store.setting_differences import SettingDifference, redact_differences
from sammi_services.store.settings_history import dump_comparable
lazy from sammi.camera_csv.exporting import export_cameras
lazy from sammi.camera_csv.importing import import_cameras
lazy from sammi.camera_csv.table import parse_table

MAX_CONFIG_CAMERAS = 20_000

router = APIRouter(prefix="/v1", tags=["cameras"], dependencies=[Depends(require_admin)])

DryRun = Annotated[bool, Query(description="Report what would change, and write nothing.")]


class ImportRow(BaseModel):
    row: int = Field(description="Its number in a spreadsheet, from 1.")
    id: str | None = Field(description="Null if the cell is not a valid ID.")
    action: Literal["added", "changed", "unchanged", "invalid"]
    differences: list[SettingDifference] = []
    error: str | None = None


class ImportReport(BaseModel):
    written: bool = Field(description="False in a dry run, and if the file has an invalid row.")
    rows: list[ImportRow]
    ignored_columns: list[str]
    encoding: str


class _ConfigBody(BaseModel):
    model_config = ConfigDict(extra="forbid")

    cameras: list[CameraConfig] = Field(max_length=MAX_CONFIG_CAMERAS, fail_fast=True)
    tokens: list[DeclaredToken] = Field([], fail_fast=True)
    webhooks: list[DeclaredWebhook] = Field([], fail_fast=True)
    notifications: list[DeclaredChannel] = Field([], fail_fast=True)

    @model_validator(mode="after")
    def _check_unique_names(self) -> _ConfigBody:
        for section, entries in self:
            if len({(entry.id if section == "cameras" else entry.name).lower() for entry in entries}) < len(entries):
                raise ValueError(f"two {section} have the same {'id' if section == 'cameras' else 'name'}")
        return self


@router.get("/cameras.csv", operation_id="export_cameras_csv", response_class=Response, responses=CSV_RESPONSES)
async def export_cameras_csv(context: ContextDep, scope: ScopeDep) -> Response:
    """Return a row for each camera, without secrets."""
    configs = [camera.config for camera in scope.filter_cameras(await context.cameras.get_cameras()).values()]
    body = await run_in_executor(export_cameras, configs)
    return Response(body, headers=make_download_headers("cameras"), media_type="text/csv")


@router.post(
    "/camera-imports",
    operation_id="import_cameras_csv",
    openapi_extra={"requestBody": {"content": {"text/csv": BINARY_CONTENT}}},
)
async def import_cameras_csv(
    request: Request,
    context: ContextDep,
    caller: CurrentCaller,
    scope: ScopeDep,
    dry_run: DryRun = False,
    encoding: Annotated[
        str | None, Query(pattern=r"^[A-Za-z0-9_-]{1,32}$", description="If not UTF-8, UTF-16 or Windows-1252.")
    ] = None,
) -> ImportReport:
    """Add or update a camera for each row. If any row is invalid, nothing is written; the status is still 200."""
    cameras = scope.filter_cameras(await context.cameras.get_cameras())
    report, edits = await run_in_executor(_plan_import, await request.body(), encoding, cameras)
    scope_errors = {edit.config.id: get_camera_tags_error(caller, edit.config) for edit in edits}
    scope_errors |= dict.fromkeys(await find_reserved_ids(context, scope, scope_errors), RESERVED_ID_MESSAGE)
    for row in report.rows:
        if row.id and (scope_error := scope_errors.get(row.id)):
            row.action, row.error, row.differences = "invalid", scope_error, []
    if not dry_run and all(row.action != "invalid" for row in report.rows):
        stale_ids, report.written = await put_cameras(context.store, edits, caller.name), True
        for row in report.rows:
            if row.id in stale_ids:
                row.action, row.error = "invalid", "the camera was edited during the import; import this row again"
    return report


@router.post(
    "/config",
    operation_id="apply_config",
    responses=describe_errors(conflict="A camera is being edited continually, or a limit has been reached."),
    openapi_extra={"requestBody": {"content": {"application/json": {"schema": {"type": "object"}}}}},
)
async def apply_config_file(
    request: Request,
    store: StoreDep,
    caller: CurrentCaller,
    dry_run: DryRun = False,
    prune: Annotated[bool, Query(description="Also delete the cameras and declared entries that it lacks.")] = False,
    dashboard_url: Annotated[
        str | None, Query(pattern=r"^https?://[!-~]{1,2000}$", description="The default for notifications.")
    ] = None,
) -> ApplyReport:
    """Do what `sammi apply` does. The body is a config file as JSON, with its defaults and variables resolved."""
    body = await run_in_executor(_parse_config, await request.body())
    for token in body.tokens:
        require_delegable_grant(caller, token)
    sections = {name: getattr(body, name) for name in SECTION_MODELS if name in body.model_fields_set}
    try:
        return await apply_config(
            store, body.cameras, sections, dashboard_url, prune=prune, dry_run=dry_run, author=caller.name
        )
    except StaleEditError as error:
        raise HTTPException(409, str(error)) from None


def _parse_config(body: bytes) -> _ConfigBody:
    try:
        document: Any = from_json(body)
    except ValueError:
        raise make_validation_error("body", NOT_JSON_MESSAGE) from None
    return validate_body(_ConfigBody, document)


def _plan_import(
    data: bytes, encoding: str | None, cameras: Mapping[str, Camera]
) -> tuple[ImportReport, list[CameraEdit]]:
    """Raises ConfigError if the file as a whole is unusable."""
    table = parse_table(data, encoding)
    if not table.rows:
        raise ConfigError("the file has no camera below its header")
    rows, edits = [], []
    for row in import_cameras(table, {camera_id: camera.config for camera_id, camera in cameras.items()}):
        if not row.config:
            rows.append(ImportRow(row=row.number, id=row.id, action="invalid", error=row.error))
            continue
        current = cameras.get(row.config.id)
        differences = list_differences(
            dump_comparable(current.config if current else None), dump_comparable(row.config)
        )
        action = "added" if not current else "changed" if differences else "unchanged"
        rows.append(ImportRow(row=row.number, id=row.id, action=action, differences=redact_differences(differences)))
        if action != "unchanged":
            edits.append(CameraEdit(current, row.config))
    return ImportReport(written=False, rows=rows, ignored_columns=table.ignored_columns, encoding=table.encoding), edits
