"""`sammi detector`: one replica of the detector service."""

import argparse

import uvloop

from sammi_services.detector.worker import DetectorWorker
from sammi_services.runtime import startup
from sammi_services.runtime.service import run_service, serve_health_routes
from sammi_services.store.config_check import check_redis_config
from sammi_services.store.connection import Store

add_arguments = startup.add_arguments


def run(_args: argparse.Namespace) -> int:
    settings, port = startup.initialize_process("detector")

    async def serve() -> None:
        async with Store.from_settings(settings) as store:
            worker = DetectorWorker(store, settings)
            await run_service(
                worker, serve_health_routes(worker, settings.host, port), check_redis_config(store, settings)
            )

    uvloop.run(serve())
    return 0
