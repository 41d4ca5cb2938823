"""The `SAMMI_EVIDENCE_*` variables."""

import re
from functools import cache
from importlib.util import find_spec
from typing import Annotated, Any

from pydantic import ByteSize, Field, field_validator
from pydantic_settings import NoDecode

from sammi.config.rules import EventTypeName
from sammi.event_types import ALARM_TYPES
from sammi_services.runtime.settings import EnvironmentSettings


class EvidenceSettings(EnvironmentSettings):
    evidence_url: str = "sammi-data/evidence"
    evidence_days: float = Field(30, gt=0, le=36500)
    evidence_size: ByteSize = Field(ByteSize(10 << 30), ge=1 << 20)
    evidence_types: Annotated[frozenset[EventTypeName], NoDecode] = ALARM_TYPES

    @field_validator("evidence_url")
    @classmethod
    def _validate_url(cls, url: str) -> str:
        if "://" in url and not re.fullmatch(r"s3://[\w.-]+(/[^?#]*)?", url):
            raise ValueError("expected a directory path, or s3://bucket/prefix with the server in AWS_ENDPOINT_URL")
        if url.startswith("s3://") and not find_spec("boto3"):
            raise ValueError("a bucket needs boto3: install SAMMI with its `s3` extra")
        return url

    @field_validator("evidence_types", mode="before")
    @classmethod
    def _parse_types(cls, types: Any) -> Any:
        if not isinstance(types, str):
            return types
        return [name for name in types.replace(",", " ").split() if name.lower() != "none"]


@cache
def get_evidence_settings() -> EvidenceSettings:
    """Returns the settings from the environment, which is read once. Raises ConfigError."""
    return EvidenceSettings.from_environment()
