"""Configures logging to standard error, as JSON lines or as plain text."""

import logging
from typing import Any

import structlog

from sammi_services.runtime.settings import ServiceSettings


def configure_logs(service: str, settings: ServiceSettings) -> None:
    """Route structlog's records and those of libraries through one formatter, with a `service` field."""
    shared_processors: list[Any] = [
        lambda _logger, _level, record: {"service": service} | record,
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    is_json = settings.log_format == "json"
    renderer: Any = structlog.processors.JSONRenderer() if is_json else structlog.dev.ConsoleRenderer(colors=False)
    handler = logging.StreamHandler()
    handler.setLevel(settings.log_level.upper())  # some libraries lower their own loggers' levels
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processor=renderer, foreign_pre_chain=shared_processors))
    logging.basicConfig(handlers=[handler], level=settings.log_level.upper(), force=True)
    structlog.configure(
        processors=[
            structlog.stdlib.filter_by_level,
            *shared_processors,
            structlog.stdlib.ProcessorFormatter.wrap_for_formatter,
        ],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
