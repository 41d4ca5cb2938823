"""Runs `sammi up` and `sammi demo` as a user does."""

import subprocess
from contextlib import contextmanager

import httpx

from sammi_services.local.supervisor import build_sammi_command
from testkit.service_stack import make_bearer_headers


@contextmanager
def run_sammi_command(*arguments, program=None, **popen_options):
    """Yield (the process, an admin client of its API). `program` is the `sammi` of another installation."""
    command_line = [*([program] if program else build_sammi_command()), *map(str, arguments), "--port", "0"]
    with subprocess.Popen(command_line, stdout=subprocess.PIPE, text=True, **popen_options) as process:
        try:
            dashboard_url = next(line for line in process.stdout if line.startswith("Dashboard")).split()[1]
            url, token = dashboard_url.split("/#token=")
            with httpx.Client(base_url=url, headers=make_bearer_headers(token), timeout=60) as api:
                yield process, api
        finally:
            process.kill()
