"""The application factory and the list of routers."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import Depends, FastAPI

from sammi_services.api.auditing import audit_request
from sammi_services.api.authorization import authorize_request
from sammi_services.api.camera_retention import enforce_limits_periodically
from sammi_services.api.dashboard import mount_dashboard
from sammi_services.api.dependencies import ApiWorker, AppContext
from sammi_services.api.errors import add_error_handlers, describe_errors
from sammi_services.api.middleware import RequestMiddleware
from sammi_services.api.replication import replicate_writes
from sammi_services.api.routes import (
    audit,
    camera_files,
    camera_tests,
    camera_updates,
    cameras,
    erasures,
    event_types,
    events,
    evidence,
    exports,
    false_alarms,
    health,
    images,
    jobs,
    live,
    notifications,
    onvif,
    push,
    reviews,
    schemas,
    settings_history,
    sso,
    sso_sessions,
    system,
    tokens,
    tuning,
    webhooks,
)
from sammi_services.api.routes.analytics import spatial, time_series
from sammi_services.evidence.holds import refresh_holds_periodically
from sammi_services.runtime.retry import run_with_restart
from sammi_services.runtime.settings import ServiceSettings
from sammi_services.store.analytics.expiry import sweep_periodically
from sammi_services.store.audit import trim_audit_log
from sammi_services.store.connection import Store
from sammi_services.store.feed.retention import trim_feed

type Task = Callable[[], Awaitable[object]]

# These require a token. Each route has an entry in `route_policies`, and adds `Depends(require_admin)` if for admins.
_AUTHENTICATED_ROUTERS = (
    cameras.router,
    camera_updates.router,
    camera_tests.router,
    camera_files.router,
    onvif.router,
    tuning.router,
    false_alarms.router,
    settings_history.router,
    live.router,
    events.router,
    event_types.router,
    webhooks.router,
    notifications.router,
    jobs.router,
    system.router,
    tokens.router,
    sso_sessions.router,
    audit.router,
    schemas.router,
    reviews.router,
    images.router,
    evidence.router,
    exports.router,
    erasures.router,
    time_series.router,
    spatial.router,
)


def create_app(store: Store, settings: ServiceSettings, worker: ApiWorker) -> FastAPI:
    """Return the API and the dashboard. Raises ConfigError if a retention or single sign-on variable is invalid."""
    context = AppContext(store, settings, worker)

    def as_site_task(task: Task) -> Task:
        return lambda: task() if worker.runs_site_tasks else asyncio.sleep(0)

    @asynccontextmanager
    async def run_background_tasks(_app: FastAPI) -> AsyncIterator[None]:
        loops: dict[str, Task] = {
            "event broadcaster": context.broadcaster.run,
            "tags": as_site_task(context.tags.get_tags),
            "analytics expiry": as_site_task(lambda: sweep_periodically(store)),
            "camera retention": as_site_task(lambda: enforce_limits_periodically(context.cameras)),
            "holds": as_site_task(lambda: refresh_holds_periodically(store)),
            "audit retention": lambda: trim_audit_log(store, context.audit_settings),
            "retention": lambda: trim_feed(store, context.retention),
        }
        tasks = [asyncio.create_task(run_with_restart(name, loop)) for name, loop in loops.items()]
        yield
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    app = FastAPI(title="SAMMI", version=version("sammi-vision"), openapi_url=None, lifespan=run_background_tasks)
    app.state.context = context
    app.add_middleware(RequestMiddleware, context=context)
    add_error_handlers(app)
    app.include_router(health.router)  # requires no token
    app.include_router(sso.router)  # requires no token
    app.include_router(push.router)  # requires a camera's push token
    dependencies = [
        Depends(authorize_request),
        Depends(replicate_writes, scope="function"),
        Depends(audit_request, scope="function"),
    ]
    for router in _AUTHENTICATED_ROUTERS:
        app.include_router(router, dependencies=dependencies, responses=describe_errors(400, 401, 403, 413, 422, 503))
    mount_dashboard(app)
    return app
