"""Runs the jobs service in the test's process."""

import asyncio
from contextlib import contextmanager

from sammi_services.jobs.service import JobsService
from sammi_services.store.connection import Store
from testkit.camera_server import BackgroundLoop


@contextmanager
def run_jobs_service(api_server, *loops):
    """Runs a replica with only the named `loops`, and no RQ worker."""
    store = Store(api_server.store.durable.url)
    service = JobsService(store, api_server.settings)
    service.loops = {name: service.loops[name] for name in loops}
    with BackgroundLoop() as background:
        future = asyncio.run_coroutine_threadsafe(service.run(), background.loop)
        try:
            yield service
        finally:
            background.loop.call_soon_threadsafe(service.stop)
            future.result()
            background.call(store.__aexit__())
