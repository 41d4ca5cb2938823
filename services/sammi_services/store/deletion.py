"""Deletes the working state of deleted cameras. Their events, counts and evidence are retained."""

from sammi_services.store import keys
from sammi_services.store.connection import Store
from sammi_services.store.interim_checkpoints import get_interim_key
from sammi_services.store.result_archive import get_archive_key
from sammi_services.store.scripts import load_script

_DELETE_CHECKPOINT_SCRIPT = load_script("checkpoints/delete")
_MARK_REMOVED_SCRIPT = load_script("cameras/mark_removed")


async def delete_working_state(store: Store, camera: str, service: str, fencing_token: int) -> None:
    """Deletes the camera's checkpoint in `service` and its dependent keys, unless a later owner has claimed it."""
    script_keys = [keys.get_checkpoint_key(camera, service)]
    if service == "events":
        script_keys += [keys.get_outbox_key(camera), keys.get_gaps_key(camera)]
    if await store.durable.call_script(_DELETE_CHECKPOINT_SCRIPT, script_keys, fencing_token) and service == "events":
        await store.durable.call("HDEL", keys.RELAYED, camera)


async def delete_frame_streams(store: Store, camera: str) -> None:
    """Deletes the camera's frame stream and push inbox."""
    await store.volatile.call("DEL", keys.get_frames_key(camera), keys.get_inbox_key(camera))


async def delete_detector_output(store: Store, camera: str) -> None:
    """Deletes the camera's detector results and its interim checkpoint."""
    await store.volatile.call("DEL", keys.get_results_key(camera), get_archive_key(camera), get_interim_key(camera))


async def delete_live_stream(store: Store, camera: str) -> None:
    """Deletes the camera's stream of live-view results."""
    await store.volatile.call("DEL", keys.get_live_key(camera))


async def mark_leftover_cameras(store: Store) -> None:
    """Queues for cleanup the deleted cameras that the feed still has state for, as releases up to 0.2.0 left them."""
    if cameras := {camera.decode() for camera in await store.durable.call("HKEYS", keys.RELAYED)}:
        script_keys = [keys.CAMERAS, keys.LIST_REVISION, *map(keys.get_removed_key, keys.SERVICES)]
        await store.durable.call_script(_MARK_REMOVED_SCRIPT, script_keys, *cameras)
