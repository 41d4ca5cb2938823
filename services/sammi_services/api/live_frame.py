"""The JSON model of one analysed frame, which the live stream and the view route extend."""

from typing import Any, Self

from pydantic import BaseModel, Field

from sammi.timestamps import format_timestamp
from sammi_services.store.live import LiveResult


class LiveFrame(BaseModel):
    time: str
    timestamp: float
    width: int = Field(description="Of the full frame, in pixels. Boxes and trails use its coordinates.")
    height: int
    tracks: list[dict[str, Any]]
    objects: list[dict[str, Any]] = Field(
        description="Stationary objects, each with the seconds `remaining` until its alarm."
    )
    rejected_objects: list[dict[str, Any]] = Field([], description="The other candidates, each with its `reason`.")
    occupancy: dict[str, int]
    line_counts: dict[str, dict[str, int]]

    @classmethod
    def from_live_result(cls, live_result: LiveResult, **subclass_fields: Any) -> Self:
        """Return the model with this class's fields taken from `live_result`."""
        result = live_result.result
        return cls(
            time=format_timestamp(result.timestamp),
            timestamp=result.timestamp,
            width=result.width,
            height=result.height,
            **live_result.scene,
            **subclass_fields,
        )
