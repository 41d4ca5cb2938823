"""A cache of the camera list, or of one worker's part of it."""

import asyncio
from collections.abc import Collection

import structlog

from sammi.errors import SammiError
from sammi_services.store import keys
from sammi_services.store.cameras import Camera, iterate_records, parse_camera
from sammi_services.store.connection import Store, parse_hash
from sammi_services.store.scripts import load_script

_READ_REVISIONS_SCRIPT = load_script("cameras/read_revisions")
_READ_SELECTED_REVISIONS_SCRIPT = load_script("cameras/read_selected_revisions")
_MARK_CLEARED_SCRIPT = load_script("cameras/mark_cleared")

log = structlog.get_logger()


class CameraList:
    """Reads only the cameras that have changed. Coroutines raise RedisUnavailableError."""

    def __init__(self, store: Store, service: str = "events") -> None:
        self.store, self.service = store, service
        self.revision = -1
        self.cameras: dict[str, Camera] = {}  # sorted by ID
        self.unreadable: dict[str, str] = {}  # camera -> error message
        self.removed: Collection[str] = ()  # deleted cameras that `service` has not cleaned up yet
        self.site_camera_count = 0  # includes the cameras that `refresh` did not select
        self._revisions: dict[str, bytes] = {}
        self._lock = asyncio.Lock()  # concurrent requests share one refresh

    async def get_cameras(self) -> dict[str, Camera]:
        """Returns the readable cameras by ID. It costs one GET if the list has not changed."""
        revision = int(await self.store.durable.call("GET", keys.LIST_REVISION) or 0)
        if revision != self.revision:
            stale_revision = self.revision
            async with self._lock:
                if not stale_revision < revision <= self.revision:
                    await self.refresh()
        return self.cameras

    async def refresh(self, camera_ids: Collection[str] | None = None) -> None:
        """Reads the cameras whose revision has changed. With `camera_ids`, all others are omitted."""
        script = _READ_REVISIONS_SCRIPT if camera_ids is None else _READ_SELECTED_REVISIONS_SCRIPT
        script_keys = [keys.LIST_REVISION, keys.REVISIONS, keys.get_removed_key(self.service)]
        reply = await self.store.durable.call_script(script, script_keys, *camera_ids or ())
        list_revision, revision_fields, removed, site_camera_count = reply
        revisions = parse_hash(revision_fields)
        changed = [camera for camera, revision in revisions.items() if revision != self._revisions.get(camera)]
        unchanged = revisions.keys() - changed
        cameras = {camera: record for camera, record in self.cameras.items() if camera in unchanged}
        unreadable = {camera: error for camera, error in self.unreadable.items() if camera in unchanged}
        async for camera, record, revision in iterate_records(self.store, changed):
            revisions[camera] = revision
            try:
                if record:
                    cameras[camera] = parse_camera(record, revision)
            except SammiError as error:
                unreadable[camera] = str(error)
                log.error("camera cannot be read", camera=camera, error=str(error))
        self.cameras, self.unreadable = {camera: cameras[camera] for camera in sorted(cameras)}, unreadable
        self.revision, self._revisions, self.site_camera_count = int(list_revision), revisions, site_camera_count
        self.removed = {camera.decode() for camera in removed}

    async def mark_cleared(self, camera: str) -> None:
        """Records that `service` has finished the cleanup of the deleted `camera`."""
        script_keys = [keys.get_removed_key(self.service), keys.LIST_REVISION]
        await self.store.durable.call_script(_MARK_CLEARED_SCRIPT, script_keys, camera)
