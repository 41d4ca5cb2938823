"""Middleware for /v1: authentication before the body is read, body limits, and security headers.

The size limit does not use FastAPI's `max_body_size`, which replaces the JSON error body with plain text.
"""

import asyncio
import re
from contextlib import closing

from fastapi import HTTPException, Request
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException as BaseHTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sammi_services.api.auth import SAFE_METHODS, authenticate_request
from sammi_services.api.dependencies import AppContext
from sammi_services.api.errors import handle_error
from sammi_services.runtime.token_policy import delay_failed_authentication
from sammi_services.store.connection import RedisUnavailableError

# A body that exceeds one of these limits gets 413.
MAX_BODY_BYTES = 4 << 20
MAX_SIGN_IN_BODY_BYTES = 16 << 10  # below LARGE_BODY_BYTES, so that a client with no token cannot occupy a slot
MAX_JSON_VALUES = 150_000  # the largest valid camera has about 115,000
MAX_JSON_FIELDS = 5000  # the largest valid camera has about 1,000
BODY_TIMEOUT_SECONDS = 30  # a body that takes longer gets 408

# Parsing multiplies a body's memory use, so only a few requests with large bodies are processed concurrently.
LARGE_BODY_BYTES = 64 << 10
MAX_CONCURRENT_LARGE_BODIES = 4

_PUSH_PATH = re.compile(r"/v1/cameras/[^/]+/frames")  # this route has separate authentication and limits
_SIGN_IN_PATHS = ("/v1/sso", "/v1/sso/authorizations", "/v1/sso/callback", "/v1/sso/session")  # require no token
_FILE_PATHS = ("/v1/camera-imports", "/v1/config")  # for admins only; a body lists many cameras, and is limited by size
_SECURITY_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Content-Security-Policy": "default-src 'none'; img-src 'self'; media-src 'self'; frame-ancestors 'none'",
}


class RequestMiddleware:
    """Rejects an unauthenticated or oversized request under /v1 before it reaches a route."""

    def __init__(self, app: ASGIApp, context: AppContext) -> None:
        self.app = app
        self._context = context
        self._large_body_slots = asyncio.Semaphore(MAX_CONCURRENT_LARGE_BODIES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_api_request = scope["type"] == "http" and scope["path"].startswith("/v1/")
        if not is_api_request or (scope["method"] == "POST" and _PUSH_PATH.fullmatch(scope["path"])):
            await self.app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _SECURITY_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request = Request(scope)
        try:
            if scope["path"] in _SIGN_IN_PATHS:
                _check_sign_in_body(request)
            else:
                request.state.caller = await authenticate_request(self._context, request)
            _check_body_size(int(request.headers.get("content-length", 0)))
        except (BaseHTTPException, RedisUnavailableError) as error:
            if isinstance(error, BaseHTTPException) and error.status_code == 401 and "authorization" in request.headers:
                await delay_failed_authentication()
            response = await handle_error(request, error)
            await response(scope, receive, send_with_headers)
            return
        if scope["method"] in SAFE_METHODS:  # no route reads such a body, and an SSE stream must not occupy a slot
            await self.app(scope, receive, send_with_headers)
            return
        with closing(_BodyLimiter(receive, self._large_body_slots, scope["path"] in _FILE_PATHS)) as limiter:
            await self.app(scope, limiter.receive, send_with_headers)


class _BodyLimiter:
    """Enforces the limits on one request body as its chunks arrive."""

    def __init__(self, receive: Receive, large_body_slots: asyncio.Semaphore, is_file: bool) -> None:
        self._receive, self._is_file = receive, is_file
        self._large_body_slots = large_body_slots
        self._has_slot = False
        self._deadline = asyncio.get_running_loop().time() + BODY_TIMEOUT_SECONDS
        self._byte_count = self._value_count = self._field_count = 0

    async def receive(self) -> Message:
        """Return the next ASGI message. Raises HTTPException with 408 or 413."""
        try:
            async with asyncio.timeout_at(self._deadline):
                message = await self._receive()
        except TimeoutError:
            raise HTTPException(408, f"the body did not arrive in {BODY_TIMEOUT_SECONDS} s") from None
        self._count_chunk(message.get("body", b""))
        if self._byte_count > LARGE_BODY_BYTES and not self._has_slot:
            queued_at = asyncio.get_running_loop().time()
            self._has_slot = await self._large_body_slots.acquire()
            self._deadline += asyncio.get_running_loop().time() - queued_at  # the client did not cause this delay
        return message

    def close(self) -> None:
        if self._has_slot:
            self._large_body_slots.release()

    def _count_chunk(self, chunk: bytes) -> None:
        self._byte_count += len(chunk)
        # These are upper bounds, since punctuation inside strings is counted too.
        self._value_count += chunk.count(b",") + chunk.count(b"[") + chunk.count(b"{")
        self._field_count += chunk.count(b":")
        _check_body_size(self._byte_count)
        if not self._is_file and (self._value_count > MAX_JSON_VALUES or self._field_count > MAX_JSON_FIELDS):
            raise HTTPException(
                413, f"a body is limited to {MAX_JSON_VALUES:,} JSON values and {MAX_JSON_FIELDS:,} fields"
            )


def _check_sign_in_body(request: Request) -> None:
    if "transfer-encoding" in request.headers or int(request.headers.get("content-length", 0)) > MAX_SIGN_IN_BODY_BYTES:
        raise HTTPException(413, f"a sign-in requires a Content-Length of at most {MAX_SIGN_IN_BODY_BYTES >> 10} KiB")


def _check_body_size(byte_count: int) -> None:
    if byte_count > MAX_BODY_BYTES:
        raise HTTPException(413, f"a body is limited to {MAX_BODY_BYTES >> 20} MiB")
