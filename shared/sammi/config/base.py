"""The base class of the settings models, and the formatting of their validation errors."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from sammi.errors import ConfigError


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, populate_by_name=True, serialize_by_alias=True
    )

    @classmethod
    def from_settings(cls, source: Settings | None = None, **overrides: Any) -> Self:
        """Return this model with the fields that it shares with `source`, and with `overrides` applied.

        Raises ConfigError if a value is invalid.
        """
        inherited = {name: value for name, value in source or () if name in cls.model_fields}
        try:
            return cls.model_validate(inherited | overrides)
        except ValidationError as error:
            raise ConfigError(format_validation_error(error)) from None


def format_validation_error(error: ValidationError) -> str:
    """Return each invalid field and its message. Input values are omitted, since one may be a password."""
    messages = []
    for details in error.errors():
        location, message = ".".join(map(str, details["loc"])), get_error_message(details)
        messages.append(f"{location}: {message}" if location else message)
    return "; ".join(messages)


def get_error_message(details: Mapping[str, Any]) -> str:
    """Return the message of one item of `ValidationError.errors()`. A validator's own message has no prefix."""
    return str(details["ctx"]["error"] if details["type"] == "value_error" else details["msg"])
