"""Cameras as the API returns them: their settings, read-only fields and status."""

import asyncio
import time
from collections.abc import Callable, Sequence
from itertools import batched
from typing import Any

from pydantic import Field
from pydantic_core import to_json

from sammi.config.camera import CameraConfig
from sammi_services.api.arming import list_disarmed_alarms
from sammi_services.api.auth import Caller
from sammi_services.api.dependencies import AppContext
from sammi_services.coordination.status import CameraStatus, StatusIndex
from sammi_services.store.cameras import Camera
from sammi_services.store.connection import RedisUnavailableError
from sammi_services.store.push_tokens import list_push_token_cameras

BATCH_SIZE = 500  # cameras that are encoded between two iterations of the event loop, which may also run the rules

_DISABLED_STATUS = CameraStatus(state="disabled").model_dump()
_UNAVAILABLE_STATUS = CameraStatus(state="unserved", error="the Redis for frames is unavailable").model_dump()


class CameraView(CameraConfig):
    revision: int = Field(description="Increases with each edit. In quotes, it is the ETag.")
    created_at: str
    has_push_token: bool
    status: CameraStatus


class CameraSerializer:
    """Serializes cameras for one request. Use `create`."""

    def __init__(
        self, context: AppContext, caller: Caller, statuses: StatusIndex | None, push_token_camera_ids: set[str]
    ) -> None:
        """`statuses` is None while the volatile Redis is unavailable."""
        self._settings = context.encoded_settings
        self._statuses, self._push_token_camera_ids = statuses, push_token_camera_ids
        self.includes_url = caller.role == "admin"  # any part of a URL can be a credential, so viewers get none of it

    @classmethod
    async def create(cls, context: AppContext, caller: Caller) -> CameraSerializer:
        """Return a serializer with the current statuses. Raises RedisUnavailableError for the durable Redis."""
        push_token_camera_ids = await list_push_token_cameras(context.store)
        try:
            return cls(context, caller, await context.stats.read_index(), push_token_camera_ids)
        except RedisUnavailableError:  # settings are in the durable Redis, and a stored edit must be reported as such
            return cls(context, caller, None, push_token_camera_ids)

    def encode_camera(self, camera: Camera) -> bytes:
        """Return a `CameraView` as JSON."""
        settings = self._settings.get_members(camera, self.includes_url, omits_unset=False)
        return b"{%b,%b" % (settings, to_json(self._build_state(camera))[1:])

    def encode_update(self, camera: Camera, includes_settings: bool) -> bytes:
        """Return a `CameraUpdate` as JSON."""
        state = to_json({"id": camera.config.id} | self._build_state(camera))
        if not includes_settings:
            return state
        settings = self._settings.get_members(camera, self.includes_url, omits_unset=True)
        return b'{"settings":{%b},%b' % (settings, state[1:])

    def _build_state(self, camera: Camera) -> dict[str, Any]:
        config = camera.config
        if not config.enabled:
            status = _DISABLED_STATUS
        else:
            status = self._statuses.build_status_fields(config.id) if self._statuses else _UNAVAILABLE_STATUS
        if disarmed := list_disarmed_alarms(config, time.time()):
            status = status | {"disarmed": disarmed}
        has_push_token = config.id in self._push_token_camera_ids
        return {"revision": camera.revision, "has_push_token": has_push_token, "status": status}


async def encode_camera_list(cameras: Sequence[Camera], encode: Callable[[Camera], bytes], **fields: object) -> bytes:
    """Return a JSON object with `encode` of each camera in its list `cameras`, and with `fields`, at least one."""
    items: list[bytes] = []
    for batch in batched(cameras, BATCH_SIZE, strict=False):
        items += map(encode, batch)
        await asyncio.sleep(0)
    return b'{"cameras":[%b],%b' % (b",".join(items), to_json(fields)[1:])
