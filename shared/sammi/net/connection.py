"""URL credentials, TLS contexts, and the translation of connection errors into SourceError."""

import asyncio
import errno
import hashlib
import os
import socket
import ssl
from functools import cache
from http import HTTPStatus
from urllib.parse import unquote, urlsplit

from sammi.errors import SourceError

MAX_REDIRECTS = 5
DEFAULT_PORTS = {"http": 80, "https": 443, "rtsp": 554, "rtsps": 322}
# Python's defaults, followed by the RSA key exchange and SHA-1 MACs that some Reolink and Tapo firmware requires.
_TLS12_CIPHERS = (
    "@SECLEVEL=2:ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES:DHE+AES:kRSA+AESGCM:kRSA+AES:!aNULL:!aDSS:!PSK:!AESCCM"
)


class UntrustedCertificateError(SourceError):
    """The server's certificate was rejected, so no request was sent."""

    fingerprint: str | None = None  # SHA-256 of the presented certificate, if a connection test fetched it


def parse_credentials(url: str) -> tuple[str, str] | None:
    """Returns the percent-decoded user name and password of `url`, or None if it has none."""
    parts = urlsplit(url)
    return None if parts.username is None else (unquote(parts.username), unquote(parts.password or ""))


def parse_endpoint(url: str) -> tuple[str, int]:
    """Returns the host of `url`, and its port or the scheme's default."""
    parts = urlsplit(url)
    return parts.hostname or "", parts.port or DEFAULT_PORTS[parts.scheme]


@cache
def get_tls_context(verify: bool) -> ssl.SSLContext:
    """Returns a shared client context. With `verify` false, it accepts any certificate."""
    context = ssl.create_default_context()
    context.set_ciphers(_TLS12_CIPHERS)
    if not verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def get_certificate_fingerprint(writer: asyncio.StreamWriter) -> str:
    """Returns the SHA-256 of the peer's certificate, in lower-case hexadecimal."""
    return hashlib.sha256(writer.get_extra_info("ssl_object").getpeercert(binary_form=True)).hexdigest()


def translate_connection_error(error: BaseException, during_tls_connect: bool = False) -> SourceError:
    """Returns a SourceError for a socket or TLS error. It omits the host and port, since viewers can read it."""
    code = getattr(error, "errno", None)
    if isinstance(error, socket.gaierror | UnicodeError):
        return SourceError("the host name was not found; check its spelling, or use the camera's IP address")
    if isinstance(error, ssl.SSLCertVerificationError):
        reason = error.verify_message.partition(",")[0]  # the remainder of a mismatch message quotes the host
        return UntrustedCertificateError(
            f"the camera's certificate is not trusted ({reason}); "
            "if it is self-signed, set tls_fingerprint to the value that `sammi probe` prints"
        )
    if isinstance(error, ssl.SSLError) or (during_tls_connect and isinstance(error, ConnectionResetError)):
        return SourceError(
            f"the TLS handshake failed ({getattr(error, 'reason', None) or 'connection reset'}); "
            "the port may not use TLS, or the camera may lack TLS 1.2 with an AES or ChaCha20 cipher"
        )
    if code == errno.ECONNREFUSED:
        return SourceError("the camera refused the connection; check the port, and that the stream is enabled")
    if code in (errno.EHOSTUNREACH, errno.ENETUNREACH):
        return SourceError("the camera cannot be reached; check its address, power and network")
    return SourceError("the connection to the camera was lost" + (f" ({os.strerror(code)})" if code else ""))


def build_fingerprint_error() -> SourceError:
    """Returns the error for a certificate that differs from the pinned one."""
    return UntrustedCertificateError(
        "the camera's certificate does not match tls_fingerprint; if it was renewed, probe it again"
    )


def translate_status(status: int, has_credentials: bool) -> SourceError:
    """Returns a SourceError for an HTTP or RTSP status. The reason phrase is not used, since it may quote the URL."""
    if status == 401 and not has_credentials:
        return SourceError("the camera requires credentials (401); put user:password@ before the host in its URL")
    messages = {
        401: "the camera rejected the user name or password",
        403: "the camera denies this user access to the stream",
        404: "the camera has no stream at this path; check the URL against its manual",
        429: "the camera is busy; it may have too many viewers",
        453: "the camera is busy; it may have too many viewers",
        461: "the camera does not offer RTSP over TCP",
        503: "the camera is busy; it may have too many viewers",
    }
    phrase = HTTPStatus(status).phrase if status in list(HTTPStatus) else "an error"
    return SourceError(f"{messages.get(status, f'the camera responded with {phrase}')} ({status})")
