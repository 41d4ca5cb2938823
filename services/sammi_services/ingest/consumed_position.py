"""How far a camera's consumers have read, for an ingest worker that finds the frame stream empty."""

from contextlib import suppress

from sammi.errors import CheckpointError
from sammi_services.coordination.stream_cursor import decode_position
from sammi_services.store import keys
from sammi_services.store.checkpoints import read_positions
from sammi_services.store.connection import Store
from sammi_services.store.streams import read_last_id

MAX_CHECKPOINT_LAG_MS = 360_000  # of a checkpoint behind its consumer: six times the longest checkpoint interval


async def read_consumed_position(store: Store, camera: str) -> int:
    """Return the highest stream ID in the camera's results and checkpoints, or 0. Raises RedisUnavailableError."""
    positions = [await read_last_id(store.volatile, keys.get_results_key(camera))]
    for encoded_cursor in await read_positions(store.durable, camera):
        with suppress(CheckpointError):  # the checkpoint's owner reports the error
            positions.append(decode_position(encoded_cursor))
    return max(positions)
