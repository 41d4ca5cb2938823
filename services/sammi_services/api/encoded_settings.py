"""Cameras' settings as the members of a JSON object, cached by revision."""

from pydantic_core import to_json

from sammi.config.urls import redact_url
from sammi.timestamps import format_timestamp
from sammi_services.store.camera_list import CameraList
from sammi_services.store.cameras import Camera

_SEPARATE_FIELDS = {"id", "name", "url", "suppressions"}  # these come first, are redacted or have their own route
_VARIANT_COUNT = 4  # of one camera: with and without its URL, and with and without its unset settings


def encode_settings(camera: Camera, includes_url: bool, omits_unset: bool) -> bytes:
    """Return the JSON members of `created_at` and of `CameraConfig.dump_redacted`, without building its dict."""
    config = camera.config
    head = {"id": config.id, "name": config.name, "created_at": format_timestamp(camera.created_at_ms / 1000)}
    url = {"url": config.url and redact_url(config.url)} if includes_url else {}
    others = to_json(config, include=config.model_fields_set if omits_unset else None, exclude=_SEPARATE_FIELDS)[1:-1]
    return to_json(head | url)[1:-1] + (others and b"," + others)


class EncodedSettingsCache:
    def __init__(self, camera_list: CameraList) -> None:
        self._camera_list = camera_list
        self._entries: dict[tuple[str, bool, bool], tuple[Camera, bytes]] = {}

    def get_members(self, camera: Camera, includes_url: bool, omits_unset: bool) -> bytes:
        """Return what `encode_settings` does."""
        key = camera.config.id, includes_url, omits_unset
        entry = self._entries.get(key)
        if not entry or entry[0] is not camera:  # the list has a new object for each revision
            if len(self._entries) > _VARIANT_COUNT * len(self._camera_list.cameras):  # some are of deleted cameras
                self._entries.clear()
            entry = self._entries[key] = camera, encode_settings(camera, includes_url, omits_unset)
        return entry[1]
