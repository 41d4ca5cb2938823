"""GET requests to a camera, with redirects, authentication and TLS."""

import ssl
from typing import Self
from urllib.parse import urljoin

import aiohttp
from yarl import URL

from sammi.config.source import SourceSettings
from sammi.errors import SourceError
from sammi.net.address_filter import create_filtered_socket
from sammi.net.connection import (
    MAX_REDIRECTS,
    build_fingerprint_error,
    get_tls_context,
    parse_credentials,
    translate_connection_error,
)
from sammi.net.http_auth import Challenge, select_challenge
from sammi.net.urls import build_request_url
from sammi.sources.stream_info import StreamInfo

_REDIRECT_STATUSES = (301, 302, 303, 307, 308)
_READ_BUFFER_BYTES = 2**18
_MALFORMED_HOST = "the URL's host is malformed"


class CameraHttpClient:
    """An HTTP session for one camera's URL. Raises SourceError if that URL is malformed."""

    def __init__(self, settings: SourceSettings, info: StreamInfo, filter_addresses: bool) -> None:
        assert settings.url
        self._settings, self._info, self._filter_addresses = settings, info, filter_addresses
        try:
            self._url = build_request_url(settings.url)
            self._host = self._url.host
        except ValueError:
            raise SourceError(_MALFORMED_HOST) from None
        self.credentials = parse_credentials(settings.url)
        self._challenges: dict[URL, Challenge] = {}  # the latest of each origin, reused to save a round trip

    async def __aenter__(self) -> Self:
        fingerprint = self._settings.tls_fingerprint
        # aiohttp takes the fingerprint from the connector, and the TLS context from the request.
        connector = aiohttp.TCPConnector(
            ssl=aiohttp.Fingerprint(bytes.fromhex(fingerprint.replace(":", ""))) if fingerprint else True,
            socket_factory=create_filtered_socket if self._filter_addresses else None,
        )
        self._session = aiohttp.ClientSession(
            connector=connector,
            timeout=aiohttp.ClientTimeout(total=None),  # the caller applies the frame timeout
            headers={"User-Agent": "SAMMI", "Accept-Encoding": "identity", "Cache-Control": "no-cache"},
            cookie_jar=aiohttp.CookieJar(unsafe=True),  # accepts cookies from hosts that are IP addresses
            read_bufsize=_READ_BUFFER_BYTES,
        )
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._session.close()

    async def get_response(self) -> aiohttp.ClientResponse:
        """Returns the final response, of any status, which the caller must close.

        Raises SourceError, or an aiohttp or socket error for `translate_error`.
        """
        url = self._url
        for _ in range(MAX_REDIRECTS + 1):
            response = await self._send_request(url)
            if self._should_authenticate(url, response):
                response.close()
                self._store_challenge(url, response)
                response = await self._send_request(url)
            if response.status not in _REDIRECT_STATUSES or "Location" not in response.headers:
                return response
            response.close()
            url = _resolve_redirect(url, response.headers["Location"])
        raise SourceError(f"the camera redirects more than {MAX_REDIRECTS} times")

    def _should_authenticate(self, url: URL, response: aiohttp.ClientResponse) -> bool:
        # Credentials follow a redirect to another port or to HTTPS, but not to another host or from HTTPS to HTTP.
        is_trusted = url.host == self._host and url.scheme in (self._url.scheme, "https")
        is_challenged = response.status == 401 or (response.status == 403 and "WWW-Authenticate" in response.headers)
        return self.credentials is not None and is_trusted and is_challenged

    def _store_challenge(self, url: URL, response: aiohttp.ClientResponse) -> None:
        if self.credentials and ":" in self.credentials[0]:
            raise SourceError("the user name must not contain a colon")
        challenge = self._challenges[url.origin()] = select_challenge(response.headers.getall("WWW-Authenticate", ()))
        self._info.authentication = challenge.scheme

    async def _send_request(self, url: URL) -> aiohttp.ClientResponse:
        headers = {}
        if self.credentials and (challenge := self._challenges.get(url.origin())):
            headers["Authorization"] = challenge.build_authorization(*self.credentials, url.raw_path_qs)
        tls: ssl.SSLContext | bool = True
        if url.scheme == "https":  # creating a context loads the CA certificates, which plain HTTP does not need
            tls = get_tls_context(self._settings.verify_tls and not self._settings.tls_fingerprint)
        return await self._session.get(url, allow_redirects=False, headers=headers, ssl=tls)


def translate_error(error: Exception) -> SourceError:
    """Returns a SourceError for a failed request. aiohttp's own messages are not used, since they quote the URL."""
    match error:
        case SourceError():
            return error
        case aiohttp.ServerFingerprintMismatch():
            return build_fingerprint_error()
        case aiohttp.ClientConnectorCertificateError():
            return translate_connection_error(error.certificate_error)
        case aiohttp.ClientConnectorError():
            return translate_connection_error(error.os_error, during_tls_connect=isinstance(error.ssl, ssl.SSLContext))
        case aiohttp.ClientResponseError():
            return SourceError("the response is not HTTP; this port may use RTSP or HTTPS")
        case aiohttp.InvalidURL():
            return SourceError(_MALFORMED_HOST)
    return translate_connection_error(error)


def _resolve_redirect(url: URL, location: str) -> URL:
    try:
        target = build_request_url(urljoin(str(url), location))
        if target.scheme in ("http", "https") and target.host:
            return target
    except ValueError:
        pass
    raise SourceError("the camera redirects to a location that is not an HTTP address")
