"""JSON responses that the aiohttp servers and the FastAPI server have in common."""

from collections.abc import Mapping
from typing import Any, NamedTuple

ERROR_CODES = {
    400: "bad_request",
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    408: "timeout",
    409: "conflict",
    410: "cursor_expired",
    412: "stale_edit",
    413: "too_large",
    422: "invalid",
    429: "busy",
    500: "internal",
    503: "unavailable",
}


class JsonResponse(NamedTuple):
    """An HTTP response that is independent of the web framework."""

    body: dict[str, Any]
    status: int
    headers: Mapping[str, str] | None = None


def make_error_response(
    status: int, detail: str, headers: Mapping[str, str] | None = None, **extra_fields: Any
) -> JsonResponse:
    """Return a response whose body has `detail`, the `code` of `status`, and `extra_fields`."""
    return JsonResponse({"detail": detail, "code": ERROR_CODES.get(status, "error"), **extra_fields}, status, headers)


def make_health_response(error: str | None) -> JsonResponse:
    """Return the response of /healthz or /readyz: 503 with `error` as its `status`, or 200 if there is no error."""
    return JsonResponse({"status": error or "ok"}, 503 if error else 200)


REDIS_UNAVAILABLE = make_error_response(503, "Redis is unavailable; try again", {"Retry-After": "1"})
