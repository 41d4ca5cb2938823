"""`sammi events`: one replica of the events service."""

import argparse

from sammi_services.cli.api import run_with_api
from sammi_services.events.observer import ObserverSettings
from sammi_services.events.worker import EventsWorker
from sammi_services.runtime import startup

add_arguments = startup.add_arguments


def run(_args: argparse.Namespace) -> int:
    settings, port = startup.initialize_process("events")
    observer_settings = ObserverSettings.from_environment(settings)
    return run_with_api(lambda store: EventsWorker(store, settings, observer_settings), settings, port)
