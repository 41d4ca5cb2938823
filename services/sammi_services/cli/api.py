"""`sammi api`: one replica of the API and the dashboard, without the rules."""

import argparse
from collections.abc import Callable

import uvloop

from sammi.errors import ConfigError
from sammi_services.api.app import create_app
from sammi_services.api.dependencies import ApiWorker
from sammi_services.api.server import serve_api
from sammi_services.api.service import ApiService
from sammi_services.runtime import startup
from sammi_services.runtime.service import run_service
from sammi_services.runtime.settings import ServiceSettings
from sammi_services.store.config_check import check_redis_config
from sammi_services.store.connection import Store

add_arguments = startup.add_arguments


def run(_args: argparse.Namespace) -> int:
    return run_with_api(ApiService, *startup.initialize_process("api"))


def run_with_api(create_worker: Callable[[Store], ApiWorker], settings: ServiceSettings, port: int) -> int:
    """Run a worker and serve the API until a signal stops them. Raises ConfigError if there is no admin token."""
    if settings.admin_token is None:
        raise ConfigError("set SAMMI_ADMIN_TOKEN to a long random secret, such as `openssl rand -hex 24` prints")

    async def serve() -> None:
        async with Store.from_settings(settings) as store:
            worker = create_worker(store)
            server = serve_api(create_app(store, settings, worker), settings.host, port)
            await run_service(worker, server, check_redis_config(store, settings))

    uvloop.run(serve())
    return 0
