"""Path and query parameters that several groups of routes accept."""

from collections.abc import Container
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from fastapi import Path, Query, Request
from pydantic import BeforeValidator

from sammi.config.camera import ID_PATTERN
from sammi_services.api.auth import SESSION_KEY_PARAMETER

MAX_FRAME_ID = 1 << 48  # milliseconds; Redis rejects a stream ID that exceeds 64 bits
GENERATION_WITHOUT_CAMERA_MESSAGE = "requires the `camera` parameter"


def _restore_offset_sign(value: Any) -> Any:
    """Restore the + of a UTC offset, which is decoded as a space unless the client encoded it as %2B."""
    if isinstance(value, str) and len(value) > 20 and value[-6] == " ":
        return f"{value[:-6]}+{value[-5:]}"
    return value


QueryDatetime = Annotated[datetime, BeforeValidator(_restore_offset_sign)]
CameraPath = Annotated[str, Path(pattern=ID_PATTERN)]
SubjectPath = Annotated[str, Path(pattern=r"^[A-Za-z0-9_-]{1,128}$", description="The event's `subject`.")]
GenerationNumber = Annotated[
    int | None,
    Query(ge=1, le=1_000_000, description="Which of the cameras that have had the ID, from 1. By default, the latest."),
]
ImageWidth = Annotated[
    int | None,
    Query(ge=16, le=16384, description="Downscales the image by 2, 4 or 8, but not below this width in pixels."),
]


def to_epoch_ms(value: datetime) -> int:
    """Return milliseconds since 1970, rounded up because event times are integers. A naive `value` is in UTC."""
    elapsed = value.replace(tzinfo=value.tzinfo or UTC) - datetime.fromtimestamp(0, UTC)
    return -(-elapsed // timedelta(milliseconds=1))


def find_unknown_parameters(request: Request, allowed_names: Container[str]) -> list[str]:
    """Return the names of query parameters that are not in `allowed_names`.

    The session key and names that start with `_` are allowed on every route.
    """
    return [
        name
        for name in request.query_params
        if name not in allowed_names and name != SESSION_KEY_PARAMETER and not name.startswith("_")
    ]
