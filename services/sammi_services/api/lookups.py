"""Looks up the resources that request paths name."""

from sammi_services.api.errors import make_not_found_error
from sammi_services.store.cameras import Camera, get_camera
from sammi_services.store.connection import Store
from sammi_services.store.feed.alarms import Episode, find_episode

EVENT_RESOURCE = "event; it may have passed its retention"  # completes the message of a 404


async def get_camera_or_404(store: Store, camera_id: str) -> Camera:
    """Return the camera's record. Raises HTTPException with 404 if there is none."""
    if camera := await get_camera(store, camera_id):
        return camera
    raise make_not_found_error("camera")


async def get_episode_or_404(store: Store, event_id: str) -> Episode:
    """Return the episode that contains the event. Raises HTTPException with 404 if there is none."""
    if episode := await find_episode(store, event_id):
        return episode
    raise make_not_found_error(EVENT_RESOURCE)
