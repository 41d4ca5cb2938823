"""The format version check of stored records."""

import json
from typing import Any

from sammi.errors import NewerFormatError


def check_version(record_name: str, version: int, supported_version: int) -> None:
    """Raises NewerFormatError, which names `record_name`, if `version` is above `supported_version`."""
    if version > supported_version:
        raise NewerFormatError(
            f"the {record_name} has format {version} and this release reads {supported_version}: upgrade SAMMI"
        )


def parse_versioned_json(record_name: str, encoded: bytes | str, supported_version: int) -> dict[str, Any]:
    """Returns the fields of a JSON record, including `version`. Raises NewerFormatError."""
    fields: dict[str, Any] = json.loads(encoded)
    check_version(record_name, fields["version"], supported_version)
    return fields
