"""Server-sent event responses, with a limit on their number and periodic re-authentication."""

import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from fastapi import HTTPException, Request
from fastapi.sse import EventSourceResponse, format_sse_event
from prometheus_client import Gauge
from starlette.types import Send

from sammi_services.api.auth import authenticate_request
from sammi_services.api.authorization import authorize_request, resolve_scope
from sammi_services.api.dependencies import AppContext
from sammi_services.api.errors import describe_errors
from sammi_services.api.openapi import ResponseDescriptions
from sammi_services.store.connection import RedisUnavailableError

MAX_STREAMS = 500  # per replica; a further request gets 429
REAUTHENTICATION_INTERVAL_SECONDS = 2  # how long a stream can continue after its caller loses access
KEEP_ALIVE_INTERVAL_SECONDS = 10  # a comment is sent after this idle time, so that proxies keep the connection open
RECONNECT_DELAY_MS = 1000  # how long EventSource waits before it reconnects

OPEN_STREAMS = Gauge("sammi_api_streams", "Open streams of server-sent events")

STREAM_RESPONSES: ResponseDescriptions = {
    200: {"content": {"text/event-stream": {"schema": {"type": "string"}}}},
    **describe_errors(busy=f"The replica already serves {MAX_STREAMS} streams."),
}

_KEEP_ALIVE_COMMENT = b":\n\n"


def encode_event(cursor: str, event_json: bytes) -> bytes:
    """Return the SSE message of a feed event.

    The documented field order is `id`, `data`. `format_sse_event` would write `id` last.
    """
    return f"id: {cursor}\n".encode() + format_sse_event(data_str=event_json.decode())


class EventStreamResponse(EventSourceResponse):
    """Sends `chunks` until the client disconnects, its access ends or the replica shuts down.

    `chunks` must yield encoded messages, or empty bytes, about once a second. It is advanced only as fast as the client
    reads. The constructor raises HTTPException with 429 if MAX_STREAMS streams are open.
    """

    def __init__(self, context: AppContext, request: Request, chunks: AsyncGenerator[bytes]) -> None:
        if len(context.open_streams) >= MAX_STREAMS:
            raise HTTPException(429, f"a replica serves at most {MAX_STREAMS} streams", {"Retry-After": "5"})
        super().__init__(chunks, headers={"X-Accel-Buffering": "no"})
        self._context, self._request, self._chunks = context, request, chunks
        context.open_streams.add(self)

    async def stream_response(self, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        OPEN_STREAMS.inc()
        try:
            # The client reconnects, and the status of that request reports the cause.
            with suppress(HTTPException, RedisUnavailableError):
                await self._send_chunks(send)
            await _send_body(send, b"", more_body=False)
        finally:
            OPEN_STREAMS.dec()
            self._context.open_streams.discard(self)

    async def _send_chunks(self, send: Send) -> None:
        await _send_body(send, format_sse_event(retry=RECONNECT_DELAY_MS))
        authenticated_at = sent_at = time.monotonic()
        async with aclosing(self._chunks):
            async for chunk in self._chunks:
                if self._context.worker.is_leaving:
                    return
                if time.monotonic() - authenticated_at > REAUTHENTICATION_INTERVAL_SECONDS:
                    caller = await authenticate_request(self._context, self._request)
                    if caller != self._request.state.caller:  # `chunks` applies the earlier role and tags
                        return
                    scope = await resolve_scope(self._context, caller)
                    await authorize_request(self._request, self._context, caller, scope)
                    authenticated_at = time.monotonic()
                if chunk or time.monotonic() - sent_at > KEEP_ALIVE_INTERVAL_SECONDS:
                    await _send_body(send, chunk or _KEEP_ALIVE_COMMENT)
                    sent_at = time.monotonic()


async def _send_body(send: Send, body: bytes, more_body: bool = True) -> None:
    """Blocks while the client is not reading, until WriteTimeoutProtocol resets the connection."""
    await send({"type": "http.response.body", "body": body, "more_body": more_body})
