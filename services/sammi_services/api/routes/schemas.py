"""/v1/schemas and /v1/openapi.json"""

import json
from functools import cache
from pathlib import Path
from typing import Any, Literal

from fastapi import APIRouter, Request

from sammi.config.camera import CameraConfig
from sammi_services.api.executor import run_in_executor

SCHEMA_DIRECTORY = Path(__file__).parents[1] / "json_schemas"

router = APIRouter(prefix="/v1", tags=["descriptions"])


@router.get("/schemas/{name}.json", operation_id="schema_v1_schemas__name__json_get")
async def get_schema(name: Literal["event", "live", "camera"]) -> dict[str, Any]:
    """Return the JSON Schema of an event, of a live stream's message, or of a camera's settings."""
    return await run_in_executor(_load_schema, name)


@router.get("/openapi.json", operation_id="openapi_v1_openapi_json_get")
async def get_openapi_document(request: Request) -> dict[str, Any]:
    """Return this OpenAPI document."""
    return await run_in_executor(request.app.openapi)


@cache
def _load_schema(name: str) -> dict[str, Any]:
    if name == "camera":
        identifiers = {"$schema": "https://json-schema.org/draft/2020-12/schema", "$id": "urn:sammi:schema:camera:1"}
        return identifiers | CameraConfig.model_json_schema()
    return json.loads((SCHEMA_DIRECTORY / f"{name}.v1.json").read_bytes())
