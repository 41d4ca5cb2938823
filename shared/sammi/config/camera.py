"""The complete settings of one camera."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, StringConstraints, field_validator, model_validator

from sammi.config.detection import DetectorSettings
from sammi.config.methods import check_stationary_object_support, supports_stationary_objects
from sammi.config.rules import MAX_SHAPES, Polygon, RuleSettings
from sammi.config.source import SourceSettings
from sammi.config.urls import redact_url

# An ID is used unescaped in Redis keys, MQTT topics, URLs and file names.
ID_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$"


def _check_id(text: str) -> str:
    if not re.fullmatch(ID_PATTERN, text):
        raise ValueError("an id is 1 to 64 of A-Z, a-z, 0-9, - and _, starting with a letter or digit; see also `name`")
    return text


def _check_label(text: str) -> str:
    if re.search(r"[\x00-\x1f\x7f-\x9f]", text):
        raise ValueError("remove the line break or other control character")
    return text


CameraId = Annotated[str, AfterValidator(_check_id), Field(json_schema_extra={"pattern": ID_PATTERN})]
Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=200), AfterValidator(_check_label)]
Tag = Annotated[
    str,
    StringConstraints(strip_whitespace=True, to_lower=True, min_length=1, max_length=64),
    AfterValidator(_check_label),
]


class CameraSettings(DetectorSettings, RuleSettings, SourceSettings):
    """A camera's settings without `id` and `name`, as under `defaults` in a config file."""

    tags: tuple[Tag, ...] = Field((), max_length=32, description="Labels to filter cameras by. Stored in lower case.")
    enabled: bool = Field(
        True, description="A disabled camera is not read and raises no events. Its settings and history are retained."
    )
    suppress_for: float = Field(
        7 * 86400,
        ge=0,
        le=365 * 86400,
        description="Seconds for which an object marked as a false alarm raises no alarm in the same place. 0: never.",
    )
    privacy_masks: tuple[Polygon, ...] = Field(
        (),
        max_length=MAX_SHAPES,
        description="Areas that are black in every picture, clip and export. They are still analysed unless ignored.",
    )
    evidence_days: float | None = Field(
        None, gt=0, le=36500, description="Days for which pictures and clips are kept. Empty: as for the whole site."
    )
    max_retention_days: float | None = Field(
        None,
        gt=0,
        le=36500,
        description="Days after which its events, tracks, pictures and clips are erased, even if another setting keeps "
        "them longer. Held incidents and counts are kept. Empty: no such limit.",
    )

    @field_validator("tags")
    @classmethod
    def _deduplicate_tags(cls, tags: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(tags))

    @model_validator(mode="after")
    def _check_object_alarms(self) -> Self:
        check_stationary_object_support(self.method, self)
        if self.abandoned_after >= self.absorb_after and "object.abandoned" not in self.disabled:
            raise ValueError(
                f"an abandoned object would be absorbed into the background before its alarm; "
                f"raise absorb_after ({self.absorb_after:g}) "
                f"above abandoned_after ({self.abandoned_after:g}), or disable object.abandoned"
            )
        for zone in self.zones:
            if (zone.abandoned_after or 0) >= self.absorb_after:
                raise ValueError(
                    f"abandoned_after of zone {zone.name!r} must be less than absorb_after ({self.absorb_after:g})"
                )
        return self

    @model_validator(mode="after")
    def _check_classified_events(self) -> Self:
        for name in ("vehicle_stopped_after", "person_down_after"):
            delays = [delay for scope in (self, *self.zones) if (delay := getattr(scope, name))]
            if delays and (self.classifier == "none" or not supports_stationary_objects(self.method)):
                raise ValueError(f"{name} needs class scores, which `classifier: none` and `method: zhu` do not give")
            if delays and max(delays) >= self.absorb_after:
                raise ValueError(f"{name} ({max(delays):g}) must be less than absorb_after ({self.absorb_after:g})")
        return self


class CameraConfig(CameraSettings):
    id: CameraId = Field(description="The camera's identifier in URLs, events and topics.")
    name: Name = Field("", description="The camera's display name.")

    @property
    def is_push_source(self) -> bool:
        """Whether the camera pushes its frames, which is so when it has no `url`."""
        return self.url is None

    def dump_redacted(self, **dump_options: Any) -> dict[str, Any]:
        """Return the settings as JSON data, with the secrets in `url` redacted and without `suppressions`."""
        data = self.model_dump(mode="json", **dump_options)
        data.pop("suppressions", None)
        if data.get("url"):
            data["url"] = redact_url(data["url"])
        return data
