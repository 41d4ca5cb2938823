"""A consumer's position in one camera's stream, and the config that applies there."""

from typing import Any

from sammi.config.camera import CameraConfig
from sammi.config.source import SourceSettings
from sammi.serialization import deserialize_state, serialize_state
from sammi_services.store.cameras import Camera
from sammi_services.store.streams import Entry

RECORD_TYPE, VERSION = "place", 1  # the stored envelope of a cursor


def dump_processing_config(config: CameraConfig) -> dict[str, Any]:
    """Return `config` as JSON data for streams and checkpoints, without the source settings, which have passwords."""
    return config.model_dump(mode="json", exclude_unset=True, exclude=set(SourceSettings.model_fields))


def decode_position(encoded_cursor: bytes) -> int:
    """Return the stream ID in the output of `StreamCursor.encode`. Raises CheckpointError."""
    position: int = deserialize_state(RECORD_TYPE, VERSION, encoded_cursor)[0]
    return position


class StreamCursor:
    def __init__(self, camera: Camera, encoded_cursor: bytes | None) -> None:
        """Restore `encoded_cursor`, or start at the creation of `camera` if it is None. Raises CheckpointError."""
        position, revision, settings = 0, camera.revision, dump_processing_config(camera.config)
        if encoded_cursor:
            position, revision, settings = deserialize_state(RECORD_TYPE, VERSION, encoded_cursor)
        self.position: int = max(position, camera.created_at_ms)  # the ID of the last entry processed
        self.deferred_id = 0  # of the last entry that the processor has received and retains for later
        self.revision: int = revision
        self._apply_settings(settings)

    @property
    def read_position(self) -> int:
        """The ID after which to read the stream."""
        return max(self.position, self.deferred_id)

    def update_config(self, entry: Entry, camera: Camera) -> bool:
        """Switch to the config of `entry.revision`. Return False if neither `entry` nor `camera` has that config."""
        if entry.entry_type == "config":
            settings = entry.detail
        elif entry.revision == camera.revision:  # the stream has lost the `config` entry
            settings = dump_processing_config(camera.config)
        else:
            return False
        self._apply_settings(settings)
        self.revision = entry.revision
        return True

    def encode(self) -> bytes:
        return serialize_state(RECORD_TYPE, VERSION, [self.position, self.revision, self._settings])

    def _apply_settings(self, settings: dict[str, Any]) -> None:
        self.config = CameraConfig.model_validate(settings)
        self._settings = dump_processing_config(self.config)  # once, and not for each checkpoint
