"""Types and helpers for the OpenAPI document.

Generated clients depend on its operation IDs and schema names, so a published name never changes. Every route sets
`operation_id`. A model is published under its class name unless it has `@publish_as`.
"""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BaseModel, Field

type ResponseDescriptions = dict[int | str, dict[str, Any]]  # a route's `responses`, by HTTP status

CloudEvent = Annotated[dict[str, Any], Field(description="A CloudEvent, as /v1/schemas/event.json describes.")]

BINARY_CONTENT = {"schema": {"type": "string", "format": "binary"}}


def publish_as[Model: BaseModel](schema_name: str) -> Callable[[type[Model]], type[Model]]:
    """Return a class decorator that sets a model's name and title in the OpenAPI document to `schema_name`."""

    def set_schema_name(model: type[Model]) -> type[Model]:
        model.__name__ = model.__qualname__ = schema_name  # pydantic has no setting for a schema's name
        model.model_rebuild(force=True)
        return model

    return set_schema_name
