"""/v1/event-types"""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from sammi.event_types import EVENT_TYPE_PROPERTIES

router = APIRouter(prefix="/v1", tags=["events"])


class EventTypeDescription(BaseModel):
    type: str = Field(description="The type without the `sammi.` prefix, as in filters and settings.")
    label: str = Field(description="The display name.")
    alarm: bool = Field(description="Whether events of this type require an operator's attention.")
    instant: bool = Field(description="Whether this type has a `start` event and no `end` event.")


class EventTypes(BaseModel):
    event_types: list[EventTypeDescription]


@router.get("/event-types", operation_id="list_event_types_v1_event_types_get")
async def list_event_types() -> EventTypes:
    """Return every event type with its properties, in display order: alarms first."""
    return EventTypes(
        event_types=[
            EventTypeDescription(
                type=event_type, label=properties.label, alarm=properties.is_alarm, instant=properties.is_instant
            )
            for event_type, properties in EVENT_TYPE_PROPERTIES.items()
        ]
    )
