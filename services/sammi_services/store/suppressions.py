"""A camera's remembered false alarms.

They are part of its config, so each change reaches the rules as a stream entry, and a replay applies it at the same
position.
"""

import time
from collections.abc import Callable, Container, Sequence

from sammi.config.camera import CameraConfig
from sammi.config.suppression import MAX_SUPPRESSIONS, Suppression
from sammi_services.store.cameras import MAX_APPLY_ATTEMPTS, StaleEditError, get_camera, put_camera
from sammi_services.store.connection import Store
from sammi_services.store.feed.alarms import find_episode
from sammi_services.store.feed.append import parse_event_time


def list_suppressions(config: CameraConfig) -> list[Suppression]:
    """Returns those that have not expired, oldest first."""
    return [suppression for suppression in config.suppressions if suppression.expires_at > time.time()]


async def replace_suppression(store: Store, camera_id: str, suppression_id: str, new: Suppression | None) -> bool:
    """Replaces the suppression with this ID by `new`, or deletes it. Returns whether it existed.

    It also deletes expired ones, and the oldest above MAX_SUPPRESSIONS. Raises StaleEditError.
    """

    def replace(stored: Sequence[Suppression]) -> list[Suppression] | None:
        current = [suppression for suppression in stored if suppression.expires_at > time.time()]
        others = [suppression for suppression in current if suppression.id != suppression_id]
        if new:
            return [*others, new][-MAX_SUPPRESSIONS:]
        return others if len(others) < len(current) else None

    previous = await _edit_suppressions(store, camera_id, replace)
    return any(suppression.id == suppression_id and suppression.expires_at > time.time() for suppression in previous)


async def erase_suppressions(store: Store, camera_id: str, since: int, until: int, held_ids: Container[str]) -> int:
    """Deletes those whose alarm is from `since` to before `until`, in milliseconds, and returns their number.

    It includes expired ones, and skips `held_ids`. Raises StaleEditError.
    """
    camera, erased_ids = await get_camera(store, camera_id), set()
    for suppression in camera.config.suppressions if camera else ():
        if episode := await find_episode(store, suppression.event_id):
            is_in_period = since <= parse_event_time(episode.related[0].event) < until
        else:  # the alarm has left the feed, so only the time of its review is known
            is_in_period = since <= 1000 * suppression.created_at < until
        if is_in_period and suppression.id not in held_ids:
            erased_ids.add(suppression.id)
    if erased_ids:
        await _edit_suppressions(
            store, camera_id, lambda stored: [item for item in stored if item.id not in erased_ids]
        )
    return len(erased_ids)


async def _edit_suppressions(
    store: Store, camera_id: str, edit: Callable[[Sequence[Suppression]], list[Suppression] | None]
) -> Sequence[Suppression]:
    """Stores the result of `edit` unless it is None, and returns the suppressions that were passed to it."""
    for _ in range(MAX_APPLY_ATTEMPTS):
        if not (camera := await get_camera(store, camera_id)):
            return ()
        if (suppressions := edit(camera.config.suppressions)) is not None:
            settings = {name: value for name, value in camera.config if name in camera.config.model_fields_set}
            settings.pop("suppressions", None)
            if suppressions:
                settings["suppressions"] = suppressions
            try:
                await put_camera(store, CameraConfig.model_validate(settings), camera.revision)
            except StaleEditError:
                continue
        return camera.config.suppressions
    raise StaleEditError(f"camera {camera_id} was edited during each of {MAX_APPLY_ATTEMPTS} attempts; try again")
