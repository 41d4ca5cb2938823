"""Carries the ONVIF library's SOAP requests. Its own transport filters no address and verifies no certificate."""

from typing import Any, NamedTuple

import aiohttp
from yarl import URL
from zeep.wsdl.utils import etree_to_string

from sammi.errors import SourceError
from sammi.net.address_filter import create_filtered_socket
from sammi.net.connection import get_tls_context
from sammi.net.http_auth import Challenge, select_challenge
from sammi.sources.http_client import translate_error

MAX_RESPONSE_BYTES = 4 << 20
REQUEST_TIMEOUT_SECONDS = 10


class AuthenticationError(SourceError):
    """The device requires a login, or has rejected the one that was sent."""

    def __init__(self, has_credentials: bool) -> None:
        super().__init__(
            "the device rejected the user name or password; some makes need a separate ONVIF user"
            if has_credentials
            else "the device requires a user name and password"
        )


class SoapResponse(NamedTuple):
    """The attributes of a response that zeep reads."""

    status_code: int
    headers: Any
    content: bytes
    encoding: str = "utf-8"


class FilteredTransport:
    """A zeep transport with the address filter, HTTP authentication and a size limit. It follows no redirect."""

    def __init__(self, credentials: tuple[str, str] | None, verify_tls: bool, tls_fingerprint: str | None) -> None:
        self._credentials = credentials
        self._challenge: Challenge | None = None
        self._verify_tls = verify_tls and not tls_fingerprint
        connector = aiohttp.TCPConnector(
            ssl=aiohttp.Fingerprint(bytes.fromhex(tls_fingerprint.replace(":", ""))) if tls_fingerprint else True,
            socket_factory=create_filtered_socket,
            force_close=True,  # many devices drop a kept-alive connection without notice
        )
        self._session = aiohttp.ClientSession(
            connector=connector, timeout=aiohttp.ClientTimeout(REQUEST_TIMEOUT_SECONDS)
        )

    async def post_xml(self, address: str, envelope: Any, headers: dict[str, str]) -> SoapResponse:
        """Return the response to `envelope`. Raises SourceError."""
        url, body = URL(address), etree_to_string(envelope)
        try:
            response = await self._post(url, body, headers)
            if response.status_code == 401 and self._credentials and "WWW-Authenticate" in response.headers:
                self._challenge = select_challenge(response.headers.getall("WWW-Authenticate"))
                response = await self._post(url, body, headers)
        except TimeoutError:
            raise SourceError(f"the device did not respond within {REQUEST_TIMEOUT_SECONDS} s") from None
        except (aiohttp.ClientError, OSError, UnicodeError) as error:
            raise translate_error(error) from None
        if response.status_code in (401, 403):
            raise AuthenticationError(self._credentials is not None)
        if response.status_code not in (200, 400, 500):  # SOAP faults have the latter two
            raise SourceError(
                f"there is no ONVIF service at this address ({response.status_code}); "
                "enable ONVIF in the device, and check its port and whether it requires https://"
            )
        return response

    async def aclose(self) -> None:
        await self._session.close()

    async def _post(self, url: URL, body: bytes, headers: dict[str, str]) -> SoapResponse:
        if self._challenge and self._credentials:
            authorization = self._challenge.build_authorization(*self._credentials, url.raw_path_qs, "POST", body)
            headers = headers | {"Authorization": authorization}
        tls = get_tls_context(self._verify_tls) if url.scheme == "https" else True
        async with self._session.post(url, data=body, headers=headers, allow_redirects=False, ssl=tls) as response:
            content = bytearray()
            async for chunk in response.content.iter_any():
                content += chunk
                if len(content) > MAX_RESPONSE_BYTES:
                    raise SourceError(f"the device's response exceeds the limit of {MAX_RESPONSE_BYTES >> 20} MiB")
            return SoapResponse(response.status, response.headers, bytes(content))
