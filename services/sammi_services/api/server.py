"""Runs Uvicorn in the worker's event loop."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import structlog
import uvicorn
from fastapi import FastAPI

from sammi_services.api.write_timeout import WriteTimeoutProtocol

# Exceeds the idle timeout of clients and proxies, so that a connection is not closed while a request is being sent.
KEEP_ALIVE_SECONDS = 75

log = structlog.get_logger()
_uvicorn_log = logging.getLogger("uvicorn.error")


class _ServerWithoutSignalHandlers(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the worker handles signals, and releases its cameras before the server stops


@asynccontextmanager
async def serve_api(app: FastAPI, host: str, port: int) -> AsyncIterator[None]:
    """Serve `app` while the context is open. Raises OSError if the address cannot be bound."""
    listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    # The access log is off because a query string could contain a credential.
    # The shutdown timeout is short because SSE streams never finish.
    config = uvicorn.Config(
        app,
        http=WriteTimeoutProtocol,
        log_config=None,
        access_log=False,
        timeout_graceful_shutdown=1,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
    )
    server = _ServerWithoutSignalHandlers(config)
    server_task = asyncio.create_task(server.serve([listener]))
    log.info("listening", host=host, port=listener.getsockname()[1])
    try:
        yield
    finally:
        # Pending requests, such as long polls, are cancelled. Uvicorn would log a traceback for each one.
        server.should_exit = _uvicorn_log.disabled = True
        await server_task
        _uvicorn_log.disabled = False
