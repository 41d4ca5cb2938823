"""Checks Apprise URLs and sends messages, each in a subprocess that enforces the address filter."""

import asyncio
import base64
import json
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from sammi.errors import ConfigError, SammiError

COMMAND = (sys.executable, "-P", "-m", "sammi_services.integrations.apprise_process")
# Of the whole subprocess, with a start-up that is slow on a loaded machine. Apprise has shorter socket timeouts.
SEND_TIMEOUT_SECONDS, CHECK_TIMEOUT_SECONDS = 60, 120
# Other variables are withheld. They include secrets, and a proxy, which would bypass the address filter.
_INHERITED_VARIABLES = ("PYTHON", "SSL_CERT_", "LD_LIBRARY_PATH", "LANG", "LC_", "TZ", "TMPDIR")


class AppriseProcessError(SammiError):
    """The subprocess timed out or exited without a response."""


async def identify_services(urls: Sequence[str]) -> list[str | ConfigError]:
    """Return each URL's service name, or the error that makes it unusable. Raises AppriseProcessError."""
    results = await _run_process({"check": list(urls)}, CHECK_TIMEOUT_SECONDS) if urls else []
    return [result.get("service") or ConfigError(result["error"]) for result in results]


async def send_message(url: str, title: str, body: str, picture: bytes | None = None) -> str | None:
    """Return None if the service accepted the message, and otherwise the cause, which contains no part of `url`."""
    request = {"url": url, "title": title, "body": body, "picture": picture and base64.b64encode(picture).decode()}
    try:
        return (await _run_process(request, SEND_TIMEOUT_SECONDS))["error"]
    except AppriseProcessError as error:
        return str(error)


async def _run_process(request: dict[str, Any], timeout: float) -> Any:
    variables = {name: value for name, value in os.environ.items() if name.startswith(_INHERITED_VARIABLES)}
    variables["NETRC"] = os.devnull  # requests would send the passwords in ~/.netrc
    if authority_file := variables.get("SSL_CERT_FILE"):
        variables["REQUESTS_CA_BUNDLE"] = authority_file
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *COMMAND, stdin=pipe, stdout=pipe, stderr=asyncio.subprocess.DEVNULL, env=variables
    )
    try:
        output, _ = await asyncio.wait_for(process.communicate(json.dumps(request).encode()), timeout)
        return json.loads(output)
    except TimeoutError:
        raise AppriseProcessError(f"Apprise did not finish in {timeout} s") from None
    except ValueError:
        raise AppriseProcessError(f"Apprise exited with status {process.returncode}") from None
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
