"""The event filter that the API, webhooks and MQTT share."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, Field

from sammi.config.camera import CameraId, Tag
from sammi.config.rules import EventTypeName
from sammi.event_types import EVENT_TYPES

PHASES = ("start", "update", "end")
REVIEW_TYPE = "sammi.review"  # of the CloudEvent that reports a review or its withdrawal
REVIEW_PHASE = "review"  # takes the place of a phase in the feed's indexes
DETAIL_FIELDS = ("label", "zone", "line")  # of an event's data; they have no index, and its reviews repeat them

Phase = Annotated[
    Literal["start", "update", "end"], BeforeValidator(lambda name: name.lower() if isinstance(name, str) else name)
]


def get_type_phase(event: Mapping[str, Any]) -> str:
    """Returns the "type:phase" by which the CloudEvent is indexed. A review has the type that it reviews."""
    data = event["data"]
    return f"{data['type']}:{REVIEW_PHASE}" if event["type"] == REVIEW_TYPE else f"{event['type']}:{data['phase']}"


class Selection(NamedTuple):
    """A filter with its tags resolved to cameras. None matches every value."""

    cameras: frozenset[str] | None = None
    type_phases: frozenset[str] | None = None  # "sammi.motion:start"
    includes_reviews: bool = False
    details: Mapping[str, frozenset[str]] | None = None  # the allowed values of some of DETAIL_FIELDS

    def matches(self, event: Mapping[str, Any]) -> bool:
        """Returns whether the CloudEvent `event` is selected."""
        data = event["data"]
        return (
            (self.cameras is None or data["camera"] in self.cameras)
            and (self.type_phases is None or get_type_phase(event) in self.type_phases)
            and (self.includes_reviews or event["type"] != REVIEW_TYPE)
            and (not self.details or all(data.get(name) in values for name, values in self.details.items()))
        )


ALL_EVENTS = Selection()


class EventFilter(BaseModel):
    """An event must match each list that is not empty."""

    cameras: list[CameraId] = Field([], max_length=1000, description="Only these cameras.")
    tags: list[Tag] = Field([], max_length=100, description="Only cameras that now have one of these tags.")
    types: list[EventTypeName] = Field([], max_length=100, description="Only these types, with or without `sammi.`.")
    phases: list[Phase] = Field([], max_length=100, description="Only these phases.")

    def build_selection(self, tags_by_camera: Mapping[str, list[str]]) -> Selection:
        """Returns the filter with its tags resolved through `tags_by_camera`."""
        cameras = frozenset(self.cameras) or None
        if tags := set(self.tags):
            tagged = frozenset(
                camera for camera, camera_tags in tags_by_camera.items() if not tags.isdisjoint(camera_tags)
            )
            cameras = tagged & cameras if cameras else tagged
        type_phases = frozenset(
            f"sammi.{name}:{phase}" for name in self.types or EVENT_TYPES for phase in self.phases or PHASES
        )
        return Selection(cameras, type_phases if self.types or self.phases else None)


class SubscriptionFilter(EventFilter):
    """An `EventFilter` that can also select reviews."""

    reviews: bool = Field(False, description="Also send each review and withdrawal, as a `sammi.review` event.")

    def build_selection(self, tags_by_camera: Mapping[str, list[str]]) -> Selection:
        selection = super().build_selection(tags_by_camera)
        if not self.reviews:
            return selection
        review_type_phases = {f"sammi.{name}:{REVIEW_PHASE}" for name in self.types or EVENT_TYPES}
        type_phases = selection.type_phases and selection.type_phases | review_type_phases
        return selection._replace(type_phases=type_phases, includes_reviews=True)
