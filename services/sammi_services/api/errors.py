"""Error responses. Each body has `detail` and `code`, and a validation error also has `faults`."""

from collections.abc import Mapping, Sequence
from typing import Any

from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, ValidationError
from starlette.exceptions import HTTPException as BaseHTTPException

from sammi.errors import ConfigError, NewerFormatError
from sammi_services.api.openapi import ResponseDescriptions, publish_as
from sammi_services.runtime.http_responses import ERROR_CODES, REDIS_UNAVAILABLE, JsonResponse, make_error_response
from sammi_services.store.connection import RedisUnavailableError
from sammi_services.store.encryption import EncryptionKeyError
from sammi_services.store.feed.query import CursorExpiredError
from sammi_services.store.feed.subscribers import SubscriberConflictError
from sammi_services.store.tokens import TokenRejectedError

# These bound the size of a 422 response, which quotes parts of the request.
MAX_FIELD_ERRORS = 20
MAX_FIELD_PATH_LENGTH = 200  # characters
MAX_MESSAGE_LENGTH = 500  # characters

NOT_JSON_MESSAGE = "send a JSON object, with the header Content-Type: application/json"

# Starlette logs and re-raises an error that only the handler for `Exception` matches, so these are registered by type.
_EXPECTED_ERROR_TYPES = (
    EncryptionKeyError,
    BaseHTTPException,
    RequestValidationError,
    CursorExpiredError,
    SubscriberConflictError,
    TokenRejectedError,
    ConfigError,
    NewerFormatError,
    RedisUnavailableError,
)


@publish_as("Fault")
class FieldError(BaseModel):
    field: str = Field(description="A parameter's name, or a path into the body such as `zones.0.name`.")
    message: str


@publish_as("Problem")
class ErrorBody(BaseModel):
    detail: str = Field(description="A human-readable description of the cause.")
    code: str = Field(description="A stable, machine-readable error code.")
    faults: list[FieldError] | None = Field(None, description="With `invalid`: one entry for each invalid field.")
    oldest: str | None = Field(None, description="With `cursor_expired`: the cursor before the oldest retained event.")


def describe_errors(*statuses: int, **descriptions_by_code: str) -> ResponseDescriptions:
    """Return a route's `responses` for error statuses: `describe_errors(404, conflict="The ID is in use.")`."""
    descriptions = {
        status: descriptions_by_code[code] for status, code in ERROR_CODES.items() if code in descriptions_by_code
    }
    descriptions |= {status: ERROR_CODES[status].replace("_", " ").capitalize() + "." for status in statuses}
    return {status: {"model": ErrorBody, "description": description} for status, description in descriptions.items()}


def make_validation_error(field: str, message: str) -> RequestValidationError:
    """Return an exception that results in a 422 response for `field`."""
    return RequestValidationError([{"loc": ("body", field), "msg": message, "type": "invalid"}])


def make_not_found_error(resource: str) -> HTTPException:
    """Return an exception that results in a 404 response that names `resource`."""
    return HTTPException(404, f"there is no such {resource}")


def validate_body[Model: BaseModel](model: type[Model], data: Any) -> Model:
    """Return `data`, which a route has assembled from a request, as a `model`. Raises RequestValidationError."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        field_errors = [field_error | {"loc": ("body", *field_error["loc"])} for field_error in error.errors()]
        raise RequestValidationError(field_errors) from None


async def handle_error(_request: Request, error: Exception) -> JSONResponse:
    """Return the response for `error`. An unexpected type results in 500, without its message."""
    return JSONResponse(*_map_error(error))


def add_error_handlers(app: FastAPI) -> None:
    """Make `app` respond to every exception through `handle_error`."""
    for error_type in (*_EXPECTED_ERROR_TYPES, Exception):
        app.add_exception_handler(error_type, handle_error)


def _map_error(error: Exception) -> JsonResponse:
    match error:
        case BaseHTTPException():
            return make_error_response(error.status_code, error.detail, error.headers)
        case RequestValidationError():
            return _make_validation_response(error.errors()[:MAX_FIELD_ERRORS])
        case CursorExpiredError():
            return make_error_response(410, str(error), oldest=error.oldest_cursor)
        case SubscriberConflictError() | TokenRejectedError():
            return make_error_response(409, str(error))
        case ConfigError():
            return make_error_response(422, str(error))
        case NewerFormatError() | EncryptionKeyError():
            return make_error_response(503, str(error))
        case RedisUnavailableError():
            return REDIS_UNAVAILABLE
    return make_error_response(500, "an unexpected error occurred; the service's log has the cause")


def _make_validation_response(pydantic_errors: Sequence[Mapping[str, Any]]) -> JsonResponse:
    field_errors = [_convert_pydantic_error(error) for error in pydantic_errors]
    detail = "; ".join(f"{error.field}: {error.message}" for error in field_errors)
    return make_error_response(422, detail, faults=[error.model_dump() for error in field_errors])


def _convert_pydantic_error(error: Mapping[str, Any]) -> FieldError:
    """Return the field path and the message. The input is omitted because it may contain a password."""
    field, message = ".".join(map(str, error["loc"][1:] or error["loc"])), error["msg"]
    if error["type"] == "json_invalid":
        field, message = "body", f"not JSON at character {field}: {error['ctx']['error']}"
    elif error["type"] == "too_long":
        message = f"must have at most {error['ctx']['max_length']} items"
    elif isinstance(error.get("input"), bytes):
        message = NOT_JSON_MESSAGE
    elif error["type"] == "value_error":
        message = str(error["ctx"]["error"])  # the exception that a validator raised
    return FieldError(
        field=_replace_surrogates(field)[:MAX_FIELD_PATH_LENGTH],
        message=_replace_surrogates(message)[:MAX_MESSAGE_LENGTH],
    )


def _replace_surrogates(text: str) -> str:
    return text.encode(errors="replace").decode()
