"""The subprocess that runs Apprise. It reads one JSON request from standard input, and prints a JSON response.

Apprise's plugins open their own sockets, through several libraries. An audit hook sees every connection, including
those after a redirect, and cannot be removed, so it is installed in a process that does nothing else. The process also
keeps Apprise's 50 MB out of idle services, and its log messages, which can quote secrets, out of their logs.
"""

import base64
import ipaddress
import json
import logging
import re
import smtplib
import socket
import ssl
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import apprise
from apprise.attachment.memory import AttachMemory

from sammi.errors import ConfigError
from sammi.net.address_filter import ForbiddenAddressError, check_address

# Apprise's plugin modules that use the local desktop, devices, logs, sockets or key files.
LOCAL_PLUGINS = frozenset(
    ("blink1", "cups", "dbus", "glib", "gnome", "macosx", "rsyslog", "swiftdialog", "syslog", "vapid", "windows")
)
_PROCESS_EVENTS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "syslog.syslog")
_SOCKET_EVENTS = ("socket.connect", "socket.sendto", "socket.sendmsg")
_HTTP_STATUS = re.compile(r"\b(?:error|status|code)[=: ]+([345]\d\d)\b", re.IGNORECASE)
# The first entry that matches any exception in a chain describes it.
_ERROR_MESSAGES: tuple[tuple[type[BaseException], str], ...] = (
    (ssl.SSLCertVerificationError, "the TLS certificate is not trusted; set SSL_CERT_FILE for a private authority"),
    (ssl.SSLError, "the TLS handshake failed; the port may not use TLS"),
    (socket.gaierror, "the host name could not be resolved"),
    (ConnectionRefusedError, "the connection was refused"),
    (TimeoutError, "the connection timed out"),
    (smtplib.SMTPAuthenticationError, "the mail server rejected the user name or password"),
    (smtplib.SMTPRecipientsRefused, "the mail server rejected a recipient"),
    (smtplib.SMTPSenderRefused, "the mail server rejected the sender; it may require a login"),
    (smtplib.SMTPNotSupportedError, "the mail server does not offer STARTTLS or a login; check the URL's scheme"),
    (smtplib.SMTPDataError, "the mail server rejected the message"),
)
_CONNECTION_ERROR, _REJECTION_ERROR = "the connection failed", "the service did not accept the message"
_INVALID_URL_ERROR = "Apprise cannot parse the URL; check its scheme and its required parts"

_violations: list[str] = []  # recorded here because plugins catch the exceptions of the audit hook


class _FailureClassifier(logging.Handler):
    """Derives a failure's cause from Apprise's log records, and copies none of their text."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.error: str | None = None
        self.has_response = True  # False if the failure is in the connection

    def emit(self, record: logging.LogRecord) -> None:
        errors = list(_iterate_causes(sys.exception()))  # plugins log inside their `except` blocks
        if any(isinstance(error, OSError) for error in errors):
            matches = (text for kind, text in _ERROR_MESSAGES if any(isinstance(error, kind) for error in errors))
            self.error = next(matches, _CONNECTION_ERROR)
            self.has_response = isinstance(errors[0], smtplib.SMTPDataError)
        elif status := _HTTP_STATUS.search(record.getMessage()):
            hint = "; redirects are not followed, so use the final URL" if status[1].startswith("3") else ""
            self.error = f"the service returned HTTP {status[1]}{hint}"


def main() -> None:
    """Handle `{"check": [URL]}` or `{"url", "title", "body", "picture"}`."""
    request = json.load(sys.stdin)
    sys.addaudithook(_enforce_limits)
    response = list(map(_check_url, request["check"])) if "check" in request else _send_message(**request)
    json.dump(response, sys.stdout)


def _enforce_limits(event: str, arguments: tuple[Any, ...]) -> None:
    try:
        if event in _PROCESS_EVENTS:
            raise ForbiddenAddressError("the service tried to use a local program, which is not allowed")
        if event in _SOCKET_EVENTS and (address := arguments[1]) is not None:
            try:
                check_address(str(ipaddress.ip_address(address[0])) if isinstance(address, tuple) else "")
            except ValueError:  # a Unix socket, or a host name that the C library would resolve after this check
                raise ForbiddenAddressError("the service's address cannot be checked, so it is not allowed") from None
    except ForbiddenAddressError as error:
        _violations.append(str(error))
        raise


def _load_plugin(url: str) -> Any:
    """Return Apprise's plugin for `url`. Raises ConfigError, whose message never quotes `url`."""
    asset = apprise.AppriseAsset(
        app_id="SAMMI",
        app_desc="SAMMI",
        allow_path=[],
        async_mode=False,
        http_redirects=False,  # a redirect turns a POST into a GET, which succeeds and delivers nothing
        image_url_mask="",
        image_url_logo="",
        image_path_mask=False,
        pem_autogen=False,
        pgp_autogen=False,
    )
    options: dict[str, Any] = {}
    try:
        options = apprise.plugins.url_to_dict(url) or {}
        module_name = apprise.plugins.N_MGR[options["schema"]].__module__.split(".")[2]
        names_file = any(options.get(name) for name in ("keyfile", "subfile", "pgp_key", "pgp_privkey"))
        if module_name in LOCAL_PLUGINS or names_file:
            raise ConfigError("the URL uses a device, program or file of the local machine, which is not allowed")
        plugin: Any = apprise.Apprise.instantiate(url, asset, suppress_exceptions=False)
    except ConfigError:
        raise
    except Exception:  # `allow_path` makes a plugin reject a template file
        hint = "; a template file is not allowed" if options.get("template") else ""
        raise ConfigError(_INVALID_URL_ERROR + hint) from None
    if plugin is None:
        raise ConfigError("the service needs a Python package that is not installed")
    plugin.optional, plugin.retry = False, 0  # `optional=yes` would report a failure as a success
    return plugin


def _check_url(url: str) -> dict[str, str]:
    try:
        plugin = _load_plugin(url)
        with suppress(ValueError):  # a host name is checked when it is resolved
            check_address(str(getattr(plugin, "smtp_host", None) or plugin.host).strip("[]"))
    except (ConfigError, ForbiddenAddressError) as error:
        return {"error": str(error)}
    return {"service": str(plugin.service_name)}


def _send_message(url: str, title: str, body: str, picture: str | None) -> dict[str, str | None]:
    try:
        plugin = _load_plugin(url)
    except ConfigError as error:
        return {"error": str(error)}
    notifier, classifier = apprise.Apprise(plugin, asset=plugin.asset), _FailureClassifier()
    logging.getLogger("apprise").addHandler(classifier)
    attachments: list[Any] = [None]
    if picture and plugin.attachment_support:
        # A service that rejects the picture, as one with a size limit does, still gets the text.
        attachments.insert(0, AttachMemory(base64.b64decode(picture), "alarm.jpg", "image/jpeg"))
    for attachment in attachments:
        if notifier.notify(body, title, apprise.NotifyType.WARNING, apprise.NotifyFormat.TEXT, attach=attachment):
            return {"error": None}
        if _violations or not classifier.has_response:
            break
    return {"error": next(iter(_violations), classifier.error or _REJECTION_ERROR)}


def _iterate_causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


if __name__ == "__main__":
    main()
