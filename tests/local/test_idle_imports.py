"""Libraries that an idle service must not load, since each costs megabytes in every replica."""

import subprocess
import sys

import pytest

ON_DEMAND = {"apprise", "authlib", "av", "boto3", "httpx2", "jinja2", "jax", "lxml", "onvif", "requests", "zeep"}
OTHER_SERVICES = {
    "detector": {"fastapi", "paho", "rq"},
    "events": {"numba", "paho"},
    "ingest": {"fastapi", "numba", "paho", "rq"},
    "jobs": {"fastapi", "numba"},
    "up": {"fastapi", "numba", "paho"},
}


@pytest.mark.parametrize("command", OTHER_SERVICES)
def test_command_imports_no_unused_library(command):
    script = f"import sys, sammi_services.cli.{command}; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert (ON_DEMAND | OTHER_SERVICES[command]) & set(modules) == set()
