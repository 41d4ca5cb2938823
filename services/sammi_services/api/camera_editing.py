"""Validates camera settings from a request, and stores edits with optimistic concurrency control."""

from collections.abc import Callable
from typing import Any

from fastapi import HTTPException

from sammi.config.camera import CameraConfig
from sammi_services.api.auth import Caller
from sammi_services.api.authorization import get_camera_tags_error
from sammi_services.api.errors import make_not_found_error, make_validation_error, validate_body
from sammi_services.api.lookups import get_camera_or_404
from sammi_services.api.url_validation import validate_outbound_url
from sammi_services.store.cameras import Camera, StaleEditError, put_camera
from sammi_services.store.connection import Store
from sammi_services.store.settings_history import encode_change

MAX_EDIT_ATTEMPTS = 20  # an edit without a precondition gets 412 after conflicting with this many concurrent edits

type Settings = dict[str, Any]  # the fields of a CameraConfig, as JSON data


async def edit_camera(
    store: Store, camera_id: str, if_match: str | None, update_settings: Callable[[Settings], Settings], caller: Caller
) -> Camera:
    """Store the result of `update_settings` on the camera's redacted settings, and return the new record.

    The history attributes it to `caller`. An edit that changes nothing keeps the revision. Raises
    RequestValidationError, or HTTPException with 403, 404 or 412.
    """
    for _ in range(MAX_EDIT_ATTEMPTS):
        camera = await get_camera_or_404(store, camera_id)
        if get_camera_tags_error(caller, camera.config):  # retagged since the request was authorized
            raise make_not_found_error("camera")
        check_precondition(camera, if_match)
        settings = {"id": camera_id} | update_settings(camera.config.dump_redacted(exclude_unset=True))
        config = validate_camera_settings(settings, camera.config)
        if config.id != camera_id:
            raise make_validation_error("id", "a camera's ID cannot change; set `name`, or add another camera")
        if tags_error := get_camera_tags_error(caller, config):
            raise HTTPException(403, tags_error)
        if config.model_dump() == camera.config.model_dump():
            return camera
        try:
            return await put_camera(store, config, camera.revision, encode_change(camera.config, config, caller.name))
        except StaleEditError:
            continue
    raise make_stale_edit_error()


def validate_camera_settings(settings: Settings, previous: CameraConfig | None) -> CameraConfig:
    """Return the config to store, with the secrets and the suppressions of `previous`.

    A null value selects the default. Raises RequestValidationError.
    """
    fields = CameraConfig.model_fields
    provided = {name: value for name, value in settings.items() if value is not None or name not in fields}
    config = validate_body(CameraConfig, provided | {"suppressions": previous.suppressions if previous else ()})
    # Values that equal the defaults are not stored, so that the camera gets a later release's defaults.
    overrides = {
        name: value
        for name, value in config
        if name == "id" or value != fields[name].get_default(call_default_factory=True)
    }
    if config.url:
        overrides["url"] = validate_outbound_url(config.url, previous.url if previous else None)
    return validate_body(CameraConfig, overrides)


def check_precondition(camera: Camera, if_match: str | None) -> None:
    """Raise HTTPException with 412 if the If-Match value `if_match` excludes the camera's revision."""
    # A proxy that compresses responses converts their ETags to weak ones.
    etags = {etag.strip().removeprefix("W/").strip('"') for etag in (if_match or "*").split(",")}
    if etags.isdisjoint({"*", str(camera.revision)}):
        raise make_stale_edit_error()


def make_stale_edit_error() -> HTTPException:
    """Return an exception that results in a 412 response."""
    return HTTPException(412, "the camera has changed since you read it; read it again and repeat the edit")
