"""Generated clients depend on the OpenAPI names. Add a new one to openapi_names.json; never change or remove one."""

import json
from pathlib import Path

PUBLISHED_NAMES = json.loads(Path(__file__).with_name("openapi_names.json").read_text())


def test_operation_ids_equal_published_ones(api_server):
    paths = api_server.viewer.get("/v1/openapi.json").json()["paths"]
    operation_ids = {
        f"{method.upper()} {path}": operation["operationId"]
        for path, operations in paths.items()
        for method, operation in operations.items()
    }
    assert operation_ids == PUBLISHED_NAMES["operations"]


def test_schema_names_and_titles_equal_published_ones(api_server):
    schemas = api_server.viewer.get("/v1/openapi.json").json()["components"]["schemas"]
    assert {name: schema["title"] for name, schema in schemas.items()} == PUBLISHED_NAMES["schemas"]
