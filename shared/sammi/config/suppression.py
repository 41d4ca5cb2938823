"""A remembered false alarm, as the rules receive it."""

from pydantic import Field

from sammi.config.base import Settings
from sammi.event_types import EventType

MAX_SUPPRESSIONS = 64  # per camera


class Suppression(Settings):
    """Until it expires, a candidate of the same type, region and appearance raises no event."""

    id: str = Field(max_length=64, description="The subject of the false alarm.")
    event_id: str = Field("", max_length=64, description="The ID of the event that was reviewed.")
    event_type: EventType
    region: tuple[float, float, float, float] = Field(description="x, y, width and height, as fractions of the frame.")
    appearance: str = Field(pattern=r"^[0-9a-f]{96}$", description="`Blob.appearance`, in hexadecimal.")
    created_by: str = Field("", max_length=200)
    created_at: float = Field(0, description="Unix seconds.")
    expires_at: float = Field(description="Unix seconds.")
