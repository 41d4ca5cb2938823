"""The Apprise subprocess against servers on loopback. The forbidden address is a second loopback address."""

import asyncio
import base64
import socket
import sys

import pytest

from sammi.errors import ConfigError
from sammi_services.integrations import apprise_client
from testkit.fixtures.network import FORBIDDEN_ADDRESS
from testkit.http_endpoint import Endpoint
from testkit.smtp_server import get_text, list_pictures, run_smtp_server

PICTURE = b"\xff\xd8" + bytes(20_000)
# Runs the real subprocess with the filter and the resolver of the fixture `forbidden_port`.
STUBBED_PROCESS = f"""
import ipaddress, socket
from sammi.net import address_filter
from sammi_services.integrations import apprise_process
address_filter.FORBIDDEN_NETWORKS = [ipaddress.ip_network({FORBIDDEN_ADDRESS!r})]
resolve, records = socket.getaddrinfo, {{"forbidden.test": {FORBIDDEN_ADDRESS!r}}}
socket.getaddrinfo = lambda host, port, *_, **__: resolve(
    records.get(host, host), port, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST
)
apprise_process.main()
"""


def send_message(url, picture=None):
    return asyncio.run(apprise_client.send_message(url, "Title", "Bag <b>left</b>", picture))


@pytest.fixture
def filtered_port(forbidden_port, monkeypatch):
    monkeypatch.setattr(apprise_client, "COMMAND", (sys.executable, "-c", STUBBED_PROCESS))
    return forbidden_port


def test_url_check_names_service_and_rejects_local_resources(filtered_port, tmp_path):
    (path := tmp_path / "file.json").write_text("{}")
    mail_url = "mailto://127.0.0.1:9?from=a@example.com&to=b@example.com"
    errors_by_url = {
        **{
            f"{scheme}://": "local machine" for scheme in ("syslog", "dbus", "kde", "gio", "gnome", "macosx", "windows")
        },
        "SYSLOG://": "local machine",
        f"{mail_url}&pgp=yes&pgppub={path}": "local machine",
        f"discord://{'1' * 18}/{'a' * 64}?template={path}": "template",
        f"json://{FORBIDDEN_ADDRESS}/": "never contacts",
        f"{mail_url}&smtp={FORBIDDEN_ADDRESS}": "never contacts",
        "nosuchscheme://secret": "cannot parse",
        "tgram://secret": "cannot parse",
    }
    mail, discord, *errors = asyncio.run(
        apprise_client.identify_services(
            [mail_url, f"https://discord.com/api/webhooks/{'1' * 18}/{'a' * 64}", *errors_by_url]
        )
    )
    assert (mail, discord) == ("E-Mail", "Discord")
    for (url, expected), error in zip(errors_by_url.items(), errors, strict=True):
        assert isinstance(error, ConfigError) and expected in str(error) and "secret" not in str(error), (url, error)


@pytest.mark.parametrize("url", ["json://forbidden.test:{port}/", "mailto://forbidden.test:{port}?from=a@example.com"])
def test_host_name_with_forbidden_address_is_not_contacted(filtered_port, url):
    assert "never contacts" in send_message(url.format(port=filtered_port))


@pytest.mark.parametrize(
    ("query", "expected"), [("", "redirects are not followed"), ("?redirect=yes", "never contacts")]
)
def test_redirect_to_forbidden_address_is_not_followed(filtered_port, query, expected):
    with Endpoint(lambda _: 307, {"Location": f"http://forbidden.test:{filtered_port}/"}) as endpoint:
        assert expected in send_message(f"json://127.0.0.1:{endpoint.server_port}/{query}")
    assert len(endpoint.requests) == 1


def test_chat_endpoint_gets_picture_and_proxy_variable_is_ignored(monkeypatch):
    with Endpoint() as endpoint, Endpoint() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        assert send_message(f"json://127.0.0.1:{endpoint.server_port}/", PICTURE) is None
    [message] = endpoint.accepted_events
    assert (message["title"], message["message"], proxy.requests) == ("Title", "Bag <b>left</b>", [])
    assert base64.b64decode(message["attachments"][0]["base64"]) == PICTURE


def test_optional_parameter_cannot_hide_failure():
    with Endpoint(lambda _: 401) as endpoint:
        error = send_message(f"json://127.0.0.1:{endpoint.server_port}/?optional=yes")
    assert error == "the service returned HTTP 401"


def test_mail_server_that_rejects_picture_gets_text():
    with run_smtp_server(max_bytes=10_000) as mailbox:
        assert send_message(mailbox.url, PICTURE) is None
    [message] = mailbox.messages
    assert (list_pictures(message), get_text(message).strip()) == ([], "Bag <b>left</b>")


def test_wrong_smtp_password_is_named():
    with run_smtp_server() as mailbox:
        error = send_message(mailbox.url.replace("smtp-secret", "wrong"))
    assert (error, mailbox.messages) == ("the mail server rejected the user name or password", [])


def test_silent_server_is_abandoned_at_timeout(monkeypatch):
    monkeypatch.setattr(apprise_client, "SEND_TIMEOUT_SECONDS", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert send_message(f"json://127.0.0.1:{listener.getsockname()[1]}/") == "Apprise did not finish in 0.5 s"
