"""Method-specific settings: the trained parameters of `sammi` and `refined`, and the thresholds of `zhu`."""

import json
import os
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError, model_validator

from sammi.config.base import Settings, format_validation_error
from sammi.config.rules import RuleSettings
from sammi.errors import ConfigError

PARAMETERS_VERSION = 1
NETWORK_WEIGHT_COUNT = 8624
MAX_PARAMETER_BYTES = 1 << 20
NO_STATIONARY_OBJECTS_MESSAGE = (
    "method zhu absorbs every stationary object, so it cannot find abandoned or removed objects"
)

_Weight = Annotated[float, Field(ge=0, le=1000)]
_Offset = Annotated[float, Field(ge=-1e6, le=1e6)]
_Offsets = Annotated[tuple[_Offset, ...], Field(min_length=5, max_length=5)]


class _TrainedParameters(Settings):
    """The contents of a file from `sammi train`. They are stored in a camera's config, so no service reads a file."""

    version: int = Field(ge=1, description="The format's version.")

    def save(self, path: Path) -> None:
        """Write the parameters to `path` as JSON, one field on each line. Raises OSError if that fails."""
        lines = (f'  "{name}": {json.dumps(value)}' for name, value in self)
        path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


class SammiParameters(_TrainedParameters):
    method: Literal["sammi"]
    weights: tuple[_Weight, ...] = Field(min_length=8, max_length=8, description="The weight of each feature.")
    threshold: float = Field(gt=0, le=1e6, description="The match cost above which a block gets a new mode.")
    spatial: tuple[_Offsets, ...] = Field(
        min_length=3,
        max_length=3,
        description="Added to a mode's cost, by iteration and count of similar-age neighbours.",
    )


class RefinedParameters(_TrainedParameters):
    method: Literal["refined"]
    weights: tuple[_Offset, ...] = Field(
        min_length=NETWORK_WEIGHT_COUNT,
        max_length=NETWORK_WEIGHT_COUNT,
        fail_fast=True,
        description="The network's weights.",
    )


def _resolve_parameters(value: Any) -> Any:
    # Only a PathLike opens a file. JSON cannot produce one, so an API client cannot read the server's files.
    if isinstance(value, os.PathLike):
        return load_parameters(value)
    if isinstance(value, str):
        raise ValueError("give the file's contents; only a config file, or a pathlib.Path in Python, can name one")
    if (
        isinstance(value, dict)
        and (version := str(value.get("version"))).isdecimal()
        and int(version) > PARAMETERS_VERSION
    ):
        raise ValueError(f"this release reads parameters up to version {PARAMETERS_VERSION}; upgrade SAMMI")
    return value


Parameters = Annotated[
    SammiParameters | RefinedParameters, Field(discriminator="method"), BeforeValidator(_resolve_parameters)
]


def load_parameters(path: str | os.PathLike[str]) -> Parameters:
    """Return the parameters in the file at `path`. Raises ConfigError if it is unreadable, too large or invalid."""
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_PARAMETER_BYTES + 1)
        if len(data) > MAX_PARAMETER_BYTES:
            raise ValueError(f"it exceeds the limit of {MAX_PARAMETER_BYTES >> 20} MiB")
        return TypeAdapter(Parameters).validate_python(json.loads(data))
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        cause = format_validation_error(error) if isinstance(error, ValidationError) else error
        raise ConfigError(f"{path} cannot be read as a parameter file: {cause}") from None


class ZhuSettings(Settings):
    deviations: float = Field(3, ge=0, le=100, description="κ: the foreground threshold, in standard deviations.")
    margin: float = Field(
        0.1, ge=0, le=10, description="λ: the fraction of a feature's mean that is added to that threshold."
    )
    min_blocks: int = Field(2, ge=1, le=10_000, description="Smaller blobs are dropped; 1 keeps all.")
    fill: bool = Field(True, description="Whether holes in a blob are filled.")
    history: int = Field(3, ge=0, le=25, description="k: previous frames searched for each blob; 0 keeps all blobs.")
    still_after: float = Field(4, gt=0, le=3600, description="Seconds after which a stationary blob is absorbed.")


class MethodSettings(Settings):
    parameters: Parameters | None = Field(
        None, description="The output of `sammi train`, which replaces the default parameters."
    )
    zhu: ZhuSettings = Field(ZhuSettings(), description="Method zhu: its thresholds and filters.")

    @model_validator(mode="after")
    def _check_parameters_method(self) -> Self:
        if self.parameters and self.parameters.method != getattr(self, "method", self.parameters.method):
            raise ValueError(f"the parameters are for another method; set `method: {self.parameters.method}`")
        return self


def supports_stationary_objects(method: str) -> bool:
    """Return whether `method` keeps stationary objects as foreground, as the abandoned and removed rules require."""
    return method != "zhu"


def check_stationary_object_support(method: str, settings: RuleSettings, explicit_names: Collection[str] = ()) -> None:
    """Raise ConfigError if `settings` request abandoned or removed objects and `method` cannot detect them.

    An enabled type is requested if its delay differs from the default or is named in `explicit_names`.
    """
    for setting, event_type in (("abandoned_after", "object.abandoned"), ("removed_after", "object.removed")):
        is_requested = (
            setting in explicit_names or getattr(settings, setting) != RuleSettings.model_fields[setting].default
        )
        if not supports_stationary_objects(method) and is_requested and event_type not in settings.disabled:
            raise ConfigError(
                f"{NO_STATIONARY_OBJECTS_MESSAGE}: use another method, omit {setting}, or disable {event_type}"
            )
