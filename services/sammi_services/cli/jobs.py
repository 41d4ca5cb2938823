"""`sammi jobs`: one replica of the jobs service."""

import argparse
import importlib
from contextlib import closing

import uvloop

from sammi_services.jobs.service import JobsService
from sammi_services.jobs.workers import WorkerProcesses
from sammi_services.runtime import startup
from sammi_services.runtime.service import run_service, serve_health_routes
from sammi_services.store.config_check import check_redis_config
from sammi_services.store.connection import Store
from sammi_services.store.evidence.settings import get_evidence_settings

add_arguments = startup.add_arguments


def run(_args: argparse.Namespace) -> int:
    settings, port = startup.initialize_process("jobs")
    if get_evidence_settings().evidence_url.startswith("s3://"):
        importlib.import_module("boto3")  # before the fork, so that no job has to import it
    workers = WorkerProcesses(settings)

    async def serve() -> None:
        async with Store.from_settings(settings) as store:
            service = JobsService(store, settings, workers)
            server = serve_health_routes(service, settings.host, port)
            await run_service(service, server, check_redis_config(store, settings))

    with closing(workers):
        uvloop.run(serve())
    return 0
