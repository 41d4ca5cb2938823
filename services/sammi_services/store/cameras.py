"""The camera list: its records and revisions, and applying a config file to it."""

from collections.abc import AsyncIterator, Collection, Iterable, Sequence
from contextlib import suppress
from itertools import batched
from typing import Any, NamedTuple

from pydantic import ValidationError

from sammi.config.base import format_validation_error
from sammi.config.camera import CameraConfig
from sammi.errors import ConfigError, SammiError
from sammi_services.store import config_merge, keys
from sammi_services.store.camera_records import decode_record, encode_record
from sammi_services.store.connection import Command, Store, build_script_command, parse_hash
from sammi_services.store.privacy import build_retain_command
from sammi_services.store.scripts import load_script
from sammi_services.store.settings_history import MAX_CHANGES, encode_change, encode_deletion, get_history_key

NEW_CAMERA_REVISION = 0  # as `expected_revision`: the camera must not exist yet
BATCH_SIZE = 200  # cameras per exchange with Redis; the event loop runs other tasks between batches
MAX_APPLY_ATTEMPTS = 20  # for cameras that are edited while a file is applied
CONFIG_FILE_AUTHOR = "(config file)"  # in the settings history; not a valid token name

_PUT_SCRIPT = load_script("cameras/put", MAX_CHANGES=MAX_CHANGES)
_DELETE_SCRIPT = load_script("cameras/delete")
_READ_SCRIPT = load_script("cameras/read")


class StaleEditError(SammiError):
    """The camera is not at the revision that the edit was based on."""


class Camera(NamedTuple):
    config: CameraConfig
    revision: int  # increases with each edit
    created_at_ms: int  # Unix time; it distinguishes a camera from a deleted one with the same ID


class CameraEdit(NamedTuple):
    previous: Camera | None  # the record that the edit is based on, or None to add the camera
    config: CameraConfig


class ApplyResult(NamedTuple):
    added: list[str]
    changed: list[str]
    unchanged: list[str]
    removed: list[str]


class PlannedEdit(NamedTuple):
    """The effect of applying one entry of a config file."""

    camera: str
    action: str  # "added", "changed" or "unchanged"
    differences: list[config_merge.Difference]  # may contain the URL with its password
    command: Command | None  # replies nil if the camera was edited after the plan was made


async def get_camera(store: Store, camera: str) -> Camera | None:
    """Returns the camera, or None if it does not exist. Raises ConfigError or NewerFormatError if it is unreadable."""
    [record], [revisions] = await store.durable.call_script(_READ_SCRIPT, [keys.CAMERAS, keys.REVISIONS], camera)
    return parse_camera(record, revisions) if record else None


async def iterate_records(store: Store, cameras: Sequence[str]) -> AsyncIterator[tuple[str, bytes | None, bytes]]:
    """Yields each of `cameras` with the arguments of `parse_camera`. The record is None if it does not exist."""
    for batch in batched(cameras, BATCH_SIZE, strict=False):
        reply = await store.durable.call_script(_READ_SCRIPT, [keys.CAMERAS, keys.REVISIONS], *batch)
        for row in zip(batch, *reply, strict=True):
            yield row


async def put_camera(
    store: Store, config: CameraConfig, expected_revision: int | None = None, change: bytes = b""
) -> Camera:
    """Adds or replaces a camera, and returns it. `change`, from `encode_change`, is added to its history.

    Raises StaleEditError if `expected_revision` is given and stale.
    """
    reply = await store.durable.call(*_build_put_command(config, expected_revision, change=change))
    if reply is None:
        raise StaleEditError(
            f"camera {config.id} "
            + ("already exists" if expected_revision == NEW_CAMERA_REVISION else "was edited concurrently")
        )
    return Camera(config, int(reply[0]), int(reply[1]))


async def put_cameras(store: Store, edits: Sequence[CameraEdit], author: str) -> set[str]:
    """Stores `edits`, and returns the IDs of those that were not stored because their camera has changed since."""
    replies = await _run_in_batches(store, (_build_edit_command(edit, author) for edit in edits))
    return {edit.config.id for edit, reply in zip(edits, replies, strict=True) if reply is None}


async def delete_camera(store: Store, camera: str, expected_revision: int | None = None, change: bytes = b"") -> bool:
    """Deletes a camera, and returns whether it existed. Raises StaleEditError if `expected_revision` is stale.

    Its workers then end its alarms, and delete its streams and checkpoints. `change`, from `encode_deletion`, is added
    to the audit log.
    """
    await store.durable.call(*build_retain_command(camera))
    reply = await store.durable.call_script(
        _DELETE_SCRIPT, _get_edit_keys(camera), camera, "" if expected_revision is None else expected_revision, change
    )
    if reply is None:
        raise StaleEditError(f"camera {camera} was edited concurrently")
    return bool(reply)


async def plan_edits(
    store: Store, configs: Sequence[CameraConfig], author: str = CONFIG_FILE_AUTHOR
) -> list[PlannedEdit]:
    """Returns what `apply_cameras` would do to each camera, and writes nothing.

    Raises ConfigError if a merged config is invalid, and NewerFormatError.
    """
    baselines = parse_hash(await store.durable.call("HGETALL", keys.APPLIED, timeout=60))
    configs_by_id, edits = {config.id: config for config in configs}, []
    async for camera, record, revisions in iterate_records(store, list(configs_by_id)):
        try:
            current = parse_camera(record, revisions) if record else None
        except ConfigError:  # the file is the only way to repair settings that cannot be read
            current = Camera(CameraConfig(id=camera), *map(int, revisions.split()))
            baselines.pop(camera, None)
        edits.append(_plan_edit(configs_by_id[camera], current, baselines.get(camera), author))
    return edits


async def list_camera_ids(store: Store) -> list[str]:
    """Returns the IDs of all cameras, in no particular order."""
    return [camera.decode() for camera in await store.durable.call("HKEYS", keys.REVISIONS)]


async def find_missing_cameras(store: Store, cameras: Collection[str]) -> set[str]:
    """Returns those of `cameras` that do not exist."""
    revisions = await store.durable.call("HMGET", keys.REVISIONS, *cameras) if cameras else []
    return {camera for camera, revision in zip(cameras, revisions, strict=True) if not revision}


async def count_cameras(store: Store) -> int:
    """Returns the number of cameras."""
    return int(await store.durable.call("HLEN", keys.REVISIONS))


async def list_unlisted_cameras(store: Store, configs: Sequence[CameraConfig]) -> list[str]:
    """Returns the IDs of the stored cameras that are not in `configs`, sorted."""
    return sorted(set(await list_camera_ids(store)) - {config.id for config in configs})


async def apply_cameras(
    store: Store, configs: Sequence[CameraConfig], prune: bool = False, author: str = CONFIG_FILE_AUTHOR
) -> ApplyResult:
    """Writes the settings that changed in a config file since it was last applied, preserving other edits.

    Returns the camera IDs by outcome. With `prune`, cameras that are not in the file are deleted.
    Raises ConfigError, NewerFormatError or StaleEditError.
    """
    actions: dict[str, str] = {}
    for _ in range(MAX_APPLY_ATTEMPTS):
        edits = await plan_edits(store, [config for config in configs if config.id not in actions], author)
        replies = iter(await _run_in_batches(store, (edit.command for edit in edits if edit.command)))
        actions |= {edit.camera: edit.action for edit in edits if not edit.command or next(replies) is not None}
        if not (pending := [config.id for config in configs if config.id not in actions]):
            break
    else:
        raise StaleEditError(
            f"camera {pending[0]} was edited during each of {MAX_APPLY_ATTEMPTS} attempts; apply again"
        )
    result = ApplyResult([], [], [], await list_unlisted_cameras(store, configs) if prune else [])
    for config in configs:
        getattr(result, actions[config.id]).append(config.id)
    if prune:
        await _run_in_batches(store, map(build_retain_command, result.removed))
        unlisted = {camera.decode() for camera in await store.durable.call("HKEYS", keys.APPLIED)} - actions.keys()
        commands = []
        async for camera, record, revisions in iterate_records(store, result.removed):
            stored_config = None
            with suppress(SammiError):  # an unreadable camera can be deleted
                stored_config = parse_camera(record, revisions).config if record else None
            change = encode_deletion(stored_config, author)
            commands.append(build_script_command(_DELETE_SCRIPT, _get_edit_keys(camera), camera, "", change))
        await _run_in_batches(store, commands + [("HDEL", keys.APPLIED, camera) for camera in unlisted])
    return result


async def _run_in_batches(store: Store, commands: Iterable[Command]) -> list[Any]:
    replies = []
    for batch in batched(commands, BATCH_SIZE, strict=False):
        replies += await store.durable.run(batch, timeout=60)
    return replies


def _plan_edit(config: CameraConfig, current: Camera | None, stored_baseline: bytes | None, author: str) -> PlannedEdit:
    desired, stored = _dump_settings(config), _dump_settings(current.config) if current else {}
    if stored_baseline and config_merge.is_baseline_of(stored_baseline, desired):
        return PlannedEdit(config.id, "unchanged", [], None)
    new_baseline = config_merge.encode_baseline(desired)
    baseline = config_merge.decode_baseline(stored_baseline, stored, desired) if stored_baseline else None
    merged = stored
    if baseline is None:
        merged = stored | desired
    elif baseline != config_merge.create_baseline(desired):
        merged = config_merge.merge_settings(stored, desired, baseline) if current else desired
    differences = config_merge.list_differences(stored, merged)
    if not differences:
        return PlannedEdit(config.id, "unchanged", [], ("HSET", keys.APPLIED, config.id, new_baseline))
    try:
        merged_config = CameraConfig.model_validate(merged)
    except ValidationError as error:
        raise ConfigError(
            f"camera {config.id}: the file's changes conflict with edits made through the API: "
            f"{format_validation_error(error)}"
        ) from None
    command = _build_edit_command(CameraEdit(current, merged_config), author, new_baseline)
    return PlannedEdit(config.id, "changed" if current else "added", differences, command)


def _dump_settings(config: CameraConfig) -> dict[str, Any]:
    # Defaults are omitted, so that the previous release can read the record after a setting is added.
    return config.model_dump(mode="json", exclude_unset=True)


def _get_edit_keys(camera: str) -> list[str]:
    site_keys = [keys.CAMERAS, keys.REVISIONS, keys.LIST_REVISION, keys.APPLIED, keys.PUSH_TOKENS]
    return [*site_keys, get_history_key(camera), keys.AUDIT, *map(keys.get_removed_key, keys.SERVICES)]


def _build_edit_command(edit: CameraEdit, author: str, baseline: bytes = b"") -> Command:
    previous, config = edit
    change = encode_change(previous.config if previous else None, config, author)
    return _build_put_command(config, previous.revision if previous else NEW_CAMERA_REVISION, baseline, change)


def _build_put_command(
    config: CameraConfig, expected_revision: int | None, baseline: bytes = b"", change: bytes = b""
) -> Command:
    return build_script_command(
        _PUT_SCRIPT,
        _get_edit_keys(config.id),
        config.id,
        "" if expected_revision is None else expected_revision,
        encode_record(_dump_settings(config)),
        baseline,
        change,
    )


def parse_camera(record: bytes, revisions: bytes) -> Camera:
    """Returns the camera in a stored `record`. Raises ConfigError, NewerFormatError or EncryptionKeyError."""
    settings = decode_record(record)
    try:
        return Camera(CameraConfig.model_validate(settings), *map(int, revisions.split()))
    except ValidationError as error:
        raise ConfigError(f"this release cannot read the camera's settings: {format_validation_error(error)}") from None
