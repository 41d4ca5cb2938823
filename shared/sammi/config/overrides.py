"""`NAME=VALUE` setting overrides from a command line."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from sammi.config.camera import CameraConfig
from sammi.config.file import DocumentValidator
from sammi.config.yaml_parser import DocumentError, YamlDocument, truncate_key
from sammi.errors import ConfigError


def split_override(override: str) -> tuple[str, str]:
    """Return the name and the value of `NAME=VALUE`, without surrounding spaces. Raises ConfigError if malformed."""
    name, separator, value = (part.strip() for part in override.partition("="))
    if not separator or not re.fullmatch(r"[\w.-]+", name):
        raise ConfigError(f"{truncate_key(override)}: write a setting as NAME=VALUE, such as abandoned_after=20")
    return name, value


def apply_overrides(camera: CameraConfig, overrides: Iterable[str]) -> CameraConfig:
    """Return `camera` with each `NAME=VALUE` of `overrides` applied. A value has the config file's syntax.

    Raises ConfigError for a malformed override or an invalid setting.
    """
    values = dict(map(split_override, overrides))
    text = "".join(f"{name}: {' '.join(value.splitlines())}\n" for name, value in values.items())
    try:
        return DocumentValidator(YamlDocument(text.encode(errors="replace")), os.environ, Path()).update_camera(camera)
    except DocumentError as error:
        raise ConfigError("\n".join(issue.message for issue in error.issues)) from None
