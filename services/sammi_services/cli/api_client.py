"""Requests from a command to a running stack's API."""

import argparse
import asyncio
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import aiohttp

from sammi.config.urls import check_url
from sammi.errors import ConfigError, SammiError
from sammi_services.local.data_directory import DEFAULT_DATA_DIR, DataDirectory

TIMEOUT_SECONDS = 300


class ApiClient(NamedTuple):
    url: str
    token: str

    def send_request(self, method: str, path: str, body: bytes | None = None, **parameters: str | bool | None) -> bytes:
        """Return the response's body. Raises SammiError with the API's message, or if it cannot be reached."""
        query = {name: "true" if value is True else value for name, value in parameters.items() if value}
        return asyncio.run(self._send_request(method, path, body, query))

    async def _send_request(self, method: str, path: str, body: bytes | None, query: Mapping[str, str]) -> bytes:
        headers = {"Authorization": f"Bearer {self.token}"}
        try:
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(TIMEOUT_SECONDS), headers=headers) as session,
                session.request(method, self.url + path, params=query, data=body, allow_redirects=False) as response,
            ):
                content = await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise SammiError(f"the API at {self.url} cannot be reached: {str(error) or 'timeout'}") from None
        if response.status == 200:
            return content
        if response.content_type == "application/json" and "detail" in (problem := json.loads(content)):
            raise SammiError(f"{problem['detail']} ({response.status})")
        raise SammiError(f"{self.url} responded with {response.status}; check that it is SAMMI's address")


def add_stack_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options that `find_api` reads."""
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--url", help="the API's address, with its token in SAMMI_ADMIN_TOKEN (default: SAMMI_URL)")
    group.add_argument("--data-dir", type=Path, metavar="DIR", help=f"that of `sammi up` (default: {DEFAULT_DATA_DIR})")


def find_api(args: argparse.Namespace) -> ApiClient:
    """Return a client for `--url`, `--data-dir`, SAMMI_URL or the default data directory. Raises SammiError."""
    if url := args.url or (not args.data_dir and os.environ.get("SAMMI_URL")):
        if not (token := os.environ.get("SAMMI_ADMIN_TOKEN", "").strip()):
            raise ConfigError("set SAMMI_ADMIN_TOKEN to an admin token")
        if "@" in url:
            raise ConfigError("the API's address takes no login; set SAMMI_ADMIN_TOKEN")
        return ApiClient(check_url(url, ("http", "https")).rstrip("/"), token)
    data_directory = DataDirectory(args.data_dir or DEFAULT_DATA_DIR)
    variables = data_directory.read_variables()
    if not variables.get("SAMMI_URL"):
        raise SammiError(f"no stack is running in {data_directory.path}; give the --data-dir of `sammi up`, or --url")
    return ApiClient(variables["SAMMI_URL"] or "", variables["SAMMI_ADMIN_TOKEN"] or "")
