"""The file format of the fitted model that decides whether a stationary candidate is an abandoned or removed object."""

import json
import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, ValidationError, model_validator

from sammi.config.base import Settings, format_validation_error
from sammi.errors import ConfigError

ALARM_MODEL_VERSION = 1
MAX_TERMS = 64
MAX_MODEL_BYTES = 1 << 16

# Stored models name "large_blob_coverage" and "unexplained_coverage". No candidate has them, so they add no penalty.
Feature = Literal[
    "area_ratio", "aspect", "background", "background_age", "background_ratio", "block_count", "border_contact",
    "contact", "contrast", "departed", "edge_score", "fill", "has_owner", "height_ratio", "large_blob_coverage",
    "light", "motion", "object", "overlay", "pedestrian_stopped", "person", "removed_object", "retained_texture",
    "scene_change", "scores_pending", "separation", "small_object_score", "still", "thickness", "track_originated",
    "unexplained_block_count", "unexplained_coverage", "vehicle",
]  # fmt: skip
TermName = Annotated[str, StringConstraints(pattern=r"^[a-z_]{1,32}$")]
Number = Annotated[float, Field(ge=-1000, le=1000)]


class Term(Settings):
    """A penalty that rises linearly with one feature."""

    feature: Feature = Field(description="The feature that it reads.")
    start: Number = Field(description="The feature's value at which the penalty is 0.")
    end: Number = Field(description="The feature's value at which the penalty equals `weight`.")
    weight: Number = Field(description="The penalty at `end`, in log odds.")

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.start == self.end:
            raise ValueError(f"start and end are both {self.start:g}; they must differ")
        return self


class LogisticModel(Settings):
    """Log odds that equal `bias` less each term's penalty."""

    bias: Number = Field(description="The log odds of a candidate with no penalty.")
    terms: dict[TermName, Term] = Field(max_length=MAX_TERMS, description="By the name that a rejection reports.")


class AlarmModel(Settings):
    """The output of `sammi train --model alarms`."""

    version: int = Field(ge=1, description="The format's version.")
    left: LogisticModel = Field(description="The model of abandoned objects.")
    removed: LogisticModel = Field(description="The model of removed objects.")
    left_unclassified: LogisticModel = Field(description="Replaces `left` for a candidate that has no class scores.")
    removed_unclassified: LogisticModel = Field(description="Likewise for `removed`.")

    @model_validator(mode="before")
    @classmethod
    def _check_version(cls, data: Any) -> Any:
        if isinstance(data, dict) and isinstance(data.get("version"), int) and data["version"] > ALARM_MODEL_VERSION:
            raise ValueError(f"this release reads alarm models up to version {ALARM_MODEL_VERSION}; upgrade SAMMI")
        return data

    def save(self, path: Path) -> None:
        """Write the model to `path` as JSON, with one term on each line."""
        text = json.dumps(self.model_dump(), indent=2)
        path.write_text(text.replace("\n        ", " ").replace("\n      }", " }") + "\n")


def load_alarm_model(path: str | os.PathLike[str]) -> AlarmModel:
    """Return the model in the file at `path`. Raises `ConfigError` if it is unreadable or invalid."""
    try:
        with Path(path).open("rb") as file:
            return AlarmModel.model_validate_json(file.read(MAX_MODEL_BYTES))
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except ValidationError as error:
        raise ConfigError(f"{path} is not an alarm model: {format_validation_error(error).lstrip(': ')}") from None


def _load_if_path(value: Any) -> Any:
    # Only a path object opens a file. JSON cannot produce one, so an API client cannot read files.
    return load_alarm_model(value) if isinstance(value, os.PathLike) else value


AlarmModelOrPath = Annotated[AlarmModel, BeforeValidator(_load_if_path)]
