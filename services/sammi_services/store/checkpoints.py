"""A camera's checkpoint in one service, and the fenced commit that replaces it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgpack

from sammi_services.store import keys
from sammi_services.store.connection import Command, Database, build_script_command
from sammi_services.store.scripts import load_script

_CLAIM_SCRIPT = load_script("checkpoints/claim")
_COMMIT_SCRIPT = load_script("checkpoints/commit")


class Checkpoint(NamedTuple):
    serial: int  # the number of the camera's commits
    position: bytes | None  # serialized: the stream position and the config at which `state` was captured
    state: bytes | None


def build_claim_command(camera: str, service: str, fencing_token: int) -> Command:
    """Returns the command that fences out earlier owners.

    Its reply is the fields of a `Checkpoint`, or nil if an owner with a higher token has claimed the camera.
    """
    return build_script_command(_CLAIM_SCRIPT, [keys.get_checkpoint_key(camera, service)], fencing_token)


def build_commit_command(
    camera: str,
    service: str,
    fencing_token: int,
    checkpoint: Checkpoint,
    events: Sequence[bytes] = (),
    writes: Sequence[Command] = (),
    relayed_number: int = 0,
    trim_number: int = 0,
    contiguous: bool = False,
) -> Command:
    """Returns the atomic, idempotent command that stores `checkpoint`, adds `events` to the outbox and runs `writes`.

    Each write has one key, from `keys.build_camera_key`. Outbox entries up to `trim_number` are deleted.
    The reply is the errors of any rejected writes, and the outbox entries after `relayed_number`. It is nil for a
    stale `fencing_token`, and 0 if the stored serial is too high or, with `contiguous`, is not the previous one.
    """
    script_keys = [keys.get_checkpoint_key(camera, service), keys.get_outbox_key(camera)]
    script_keys += {write[1] for write in writes}
    commands = [[argument if isinstance(argument, bytes) else str(argument) for argument in write] for write in writes]
    payloads = (_pack_for_lua(events), _pack_for_lua(commands))
    options = (trim_number + 1, relayed_number + 1, int(contiguous))
    return build_script_command(_COMMIT_SCRIPT, script_keys, fencing_token, *checkpoint, *payloads, *options)


async def read_state(database: Database, camera: str, service: str) -> bytes | None:
    """Returns the last committed state, or None, without claiming the camera."""
    return await database.call("HGET", keys.get_checkpoint_key(camera, service), "state") or None


async def read_serials(database: Database, cameras: Sequence[str], service: str) -> list[int | None]:
    """Returns each camera's stored serial, or None where the read failed. It also waits for replicas."""
    reads = [("HGET", keys.get_checkpoint_key(camera, service), "serial") for camera in cameras]
    replies = await database.try_run(reads, replicate=True)
    return [None if isinstance(reply, Exception) else int(reply or 0) for reply in replies]


async def read_event_count(database: Database, camera: str) -> int:
    """Returns the number of events that have been committed to the camera's outbox."""
    return int(await database.call("HGET", keys.get_checkpoint_key(camera, "events"), "events") or 0)


async def read_positions(database: Database, camera: str) -> list[bytes]:
    """Returns `Checkpoint.position` of the detector and events services, where it exists."""
    reads = [("HGET", keys.get_checkpoint_key(camera, service), "place") for service in ("detector", "events")]
    return [position for position in await database.run(reads) if position]


def _pack_for_lua(value: Any) -> bytes:
    return msgpack.packb(value, use_bin_type=False)  # Redis's cmsgpack does not support the bin type
