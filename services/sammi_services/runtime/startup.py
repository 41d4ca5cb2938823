"""Process set-up that the service commands share."""

import argparse
import resource

from sammi_services.runtime.logs import configure_logs
from sammi_services.runtime.malloc_tuning import retain_freed_memory
from sammi_services.runtime.settings import ServiceSettings

DEFAULT_PORTS = {"api": 8080, "events": 8080, "ingest": 8081, "detector": 8082, "jobs": 8083}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the help text. A service command has no options."""
    parser.epilog = (
        "It is configured by environment variables: SAMMI_REDIS_URL, SAMMI_FRAMES_URL, SAMMI_HOST, SAMMI_PORT "
        "and others that docs/operations.md lists."
    )


def initialize_process(service: str) -> tuple[ServiceSettings, int]:
    """Configure logging, limits and the allocator, and return the settings and the port to listen on.

    Raises ConfigError if a variable is invalid.
    """
    settings = ServiceSettings.from_environment()
    configure_logs(service, settings)
    raise_open_file_limit()
    retain_freed_memory()
    return settings, DEFAULT_PORTS[service] if settings.port is None else settings.port


def raise_open_file_limit() -> None:
    """Raise the soft limit on open files, usually 1,024, because each camera and each viewer needs a socket."""
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard_limit, 1 << 20) if hard_limit > 0 else 10240, hard_limit))
