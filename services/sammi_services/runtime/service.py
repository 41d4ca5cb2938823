"""Runs a service as a process: signal handling, and the health and metrics routes."""

import asyncio
import gc
import signal
from collections.abc import AsyncIterator, Awaitable, Iterable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, Protocol

import structlog
from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from sammi_services.runtime.http_responses import make_health_response
from sammi_services.runtime.malloc_tuning import trim_heap_periodically

STARTUP_CHECK_SECONDS = 2  # after this the service starts, and reports the outage while the check waits for Redis

log = structlog.get_logger()


class Service(Protocol):
    """What `run_service` and the health routes need from a service."""

    async def run(self) -> None: ...

    def stop(self) -> None: ...

    def get_liveness_error(self) -> str | None:
        """Return the reason to restart the process, or None."""

    def get_readiness_error(self) -> str | None:
        """Return the reason why the service cannot work now, or None."""


async def run_service(service: Service, server: AbstractAsyncContextManager[None], check: Awaitable[None]) -> None:
    """Run `service` and its HTTP `server` until SIGTERM or SIGINT has shut the service down.

    If the start-up `check` raises, the service is not started or is stopped, and the error is raised.
    """
    asyncio.get_running_loop().set_exception_handler(_log_loop_exception)
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(signal_number, service.stop)
    check_task = asyncio.ensure_future(check)
    await asyncio.wait([check_task], timeout=STARTUP_CHECK_SECONDS)
    if check_task.done():
        check_task.result()
    check_task.add_done_callback(lambda task: service.stop() if not task.cancelled() and task.exception() else None)
    async with server:
        gc.freeze()  # excludes imported modules' objects from every later collection
        gc.set_threshold(20_000)  # a batch allocates thousands of objects, none of them in a reference cycle
        trim_heap_periodically()
        await service.run()
    if not check_task.cancel():
        check_task.result()


@asynccontextmanager
async def serve_health_routes(
    service: Service, host: str, port: int, routes: Iterable[web.RouteDef] = ()
) -> AsyncIterator[None]:
    """Serve /healthz, /readyz, /metrics and `routes` while the context is active."""

    async def get_liveness(_request: web.Request) -> web.Response:
        return _encode_health_response(service.get_liveness_error())

    async def get_readiness(_request: web.Request) -> web.Response:
        return _encode_health_response(service.get_readiness_error())

    async def get_metrics(_request: web.Request) -> web.Response:
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    app.add_routes(
        [
            web.get("/healthz", get_liveness),
            web.get("/readyz", get_readiness),
            web.get("/metrics", get_metrics),
            *routes,
        ]
    )
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.2)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port).start()
        log.info("listening", host=host, port=runner.addresses[0][1])
        yield
    finally:
        await runner.cleanup()


def _log_loop_exception(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    # A reset that coincides with a request's timeout fails an asyncio future that no task awaits any longer.
    if type(context.get("future")) is asyncio.Future and isinstance(context.get("exception"), ConnectionError):
        log.debug("a connection failed after its request had ended", error=str(context["exception"]))
    else:
        loop.default_exception_handler(context)


def _encode_health_response(error: str | None) -> web.Response:
    response = make_health_response(error)
    return web.json_response(response.body, status=response.status)
