"""A detector's frequent checkpoint in the volatile Redis, beside the frames that a replay from it needs.

It costs no disk write, and it is lost only together with those frames. Its `serial` is that of the camera's last
durable commit.
"""

from sammi_services.store import keys
from sammi_services.store.checkpoints import Checkpoint
from sammi_services.store.connection import Command, Database, build_script_command
from sammi_services.store.scripts import load_script
from sammi_services.store.streams import IDLE_SECONDS

_CLAIM_SCRIPT = load_script("checkpoints/claim_interim", TTL_SECONDS=IDLE_SECONDS)
_WRITE_SCRIPT = load_script("checkpoints/write_interim", TTL_SECONDS=IDLE_SECONDS)


def get_interim_key(camera: str) -> str:
    """Returns the key of a hash: the fencing token and the fields of a `Checkpoint`."""
    return keys.build_camera_key(camera, "detector:interim")


async def claim_interim_checkpoint(volatile: Database, camera: str, fencing_token: int) -> Checkpoint | None:
    """Fences out earlier owners, and returns the interim checkpoint or None. Raises RedisUnavailableError."""
    serial, position, state = await volatile.call_script(_CLAIM_SCRIPT, [get_interim_key(camera)], fencing_token)
    return Checkpoint(int(serial), position, state) if state else None


def build_interim_write(camera: str, fencing_token: int, checkpoint: Checkpoint) -> Command:
    """Returns the command that stores `checkpoint`. Its reply is 1, or nil for a stale `fencing_token`."""
    return build_script_command(_WRITE_SCRIPT, [get_interim_key(camera)], fencing_token, *checkpoint)
