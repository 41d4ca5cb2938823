"""`sammi ingest`: one replica of the ingest service."""

import argparse

import uvloop

from sammi_services.ingest.routes import create_push_routes
from sammi_services.ingest.worker import IngestWorker
from sammi_services.runtime import startup
from sammi_services.runtime.service import run_service, serve_health_routes
from sammi_services.store.config_check import check_redis_config
from sammi_services.store.connection import Store

add_arguments = startup.add_arguments


def run(_args: argparse.Namespace) -> int:
    settings, port = startup.initialize_process("ingest")

    async def serve() -> None:
        async with Store.from_settings(settings) as store:
            worker = IngestWorker(store, settings)
            server = serve_health_routes(worker, settings.host, port, create_push_routes(store, worker.upload_limiter))
            await run_service(worker, server, check_redis_config(store, settings))

    uvloop.run(serve())
    return 0
